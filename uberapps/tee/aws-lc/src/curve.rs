//! Multiplication on P-256, by s2n-bignum. It takes constant time, and uses no vector register.

use alloc::boxed::Box;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

use p256::elliptic_curve::ff::PrimeField;
use p256::elliptic_curve::group::Group;
use p256::elliptic_curve::point::{AffineCoordinates, BatchNormalize};
use p256::{AffinePoint, FieldBytes, ProjectivePoint, Scalar};

/// With its least significant word first.
type Number = [u64; 4];
/// The point at infinity is all zeros.
type Point = [Number; 2];

unsafe extern "C" {
    fn p256_scalarmul_alt(product: &mut Point, scalar: &Number, point: &Point);
    fn p256_scalarmulbase_alt(product: &mut Point, scalar: &Number, bits: usize, table: *const u64);
    fn bignum_tomont_p256(montgomery: &mut Number, plain: &Number);
}

/// The bits of a scalar that each row of the table serves.
const WINDOW: usize = 5;
const ROWS: usize = 256 / WINDOW + 1;
const COLUMNS: usize = 1 << (WINDOW - 1);
const ROW_WORDS: usize = COLUMNS * size_of::<Point>() / size_of::<u64>();

/// Multiples of the generator. They are computed at the first use, which keeps 52 KiB out of the
/// image. Threads that race to do so store the same values, so none has to wait.
static TABLE: spin::once::Once<Box<[AtomicU64]>> = spin::once::Once::new();
static IS_FILLED: AtomicBool = AtomicBool::new(false);

pub(crate) fn allocate_table() {
    TABLE.call_once(|| (0..ROWS * ROW_WORDS).map(|_| AtomicU64::new(0)).collect());
}

/// Row `i` holds 1 to `COLUMNS` times 2^(`WINDOW` `i`) G, in Montgomery form.
#[cold]
fn fill(table: &[AtomicU64]) {
    let mut base = ProjectivePoint::GENERATOR;
    for row in table.chunks(ROW_WORDS) {
        let mut multiples = [base; COLUMNS];
        for column in 1..COLUMNS {
            multiples[column] = multiples[column - 1] + base;
        }
        base = Group::double(&multiples[COLUMNS - 1]);
        let affine: [AffinePoint; COLUMNS] = ProjectivePoint::batch_normalize(&multiples);
        let words = affine.iter().flat_map(encode).flat_map(|plain| {
            let mut montgomery = [0; _];
            // SAFETY: it touches only these two numbers.
            unsafe { bignum_tomont_p256(&mut montgomery, &plain) };
            montgomery
        });
        for (entry, word) in row.iter().zip(words) {
            entry.store(word, Relaxed);
        }
    }
    IS_FILLED.store(true, Release);
}

fn number(bytes: FieldBytes) -> Number {
    core::array::from_fn(|index| u64::from_be_bytes(bytes.as_chunks().0[3 - index]))
}

fn encode(point: &AffinePoint) -> Point {
    [point.x(), point.y()].map(number)
}

fn decode(point: Point) -> AffinePoint {
    let [x, y] =
        point.map(|words| FieldBytes::from_fn(|at| words[3 - at / 8].to_be_bytes()[at % 8]));
    AffinePoint::from_coordinates(&x, &y).unwrap_or(AffinePoint::IDENTITY)
}

/// A multiple of the generator.
pub fn p256_multiply_base(scalar: &Scalar) -> AffinePoint {
    let table = TABLE.get().expect("`start` has run");
    if !IS_FILLED.load(Acquire) {
        fill(table);
    }
    let (mut product, scalar) = (Point::default(), number(scalar.to_repr()));
    // SAFETY: the table has every row for this window, and it is only read.
    unsafe { p256_scalarmulbase_alt(&mut product, &scalar, WINDOW, table.as_ptr().cast()) };
    decode(product)
}

/// A multiple of a point other than the identity.
pub fn p256_multiply(point: &AffinePoint, scalar: &Scalar) -> AffinePoint {
    let mut product = Point::default();
    // SAFETY: it touches only its three arguments.
    unsafe { p256_scalarmul_alt(&mut product, &number(scalar.to_repr()), &encode(point)) };
    decode(product)
}
