//! The provided cryptography, beside another library's.

use ravelin_tpm::{Crypto, Curve, RsaKey};
use ravelin_tpm_fake::Host;
use rsa::BigUint;

fn number(bytes: &[u8]) -> BigUint {
    BigUint::from_bytes_be(bytes)
}

#[test]
fn is_prime_is_exact_on_exponents() {
    let mut host = Host::new(0, &[]);
    // The last three are strong pseudoprimes to the first two, three and four bases.
    let pseudoprimes = [1_373_653, 25_326_001, 3_215_031_751];
    let numbers = (0..4000).chain(u32::MAX - 500..=u32::MAX);
    for n in numbers.chain(pseudoprimes) {
        let expected = n > 1 && (2..=n.isqrt()).all(|by| n % by != 0);
        assert_eq!(host.is_prime(&n.to_be_bytes()), Ok(expected), "{n}");
    }
}

#[test]
fn private_parts_are_right_or_the_key_is_rejected() {
    let mut random = fastrand::Rng::with_seed(1);
    let (one, mut accepted) = (BigUint::from(1u8), 0);
    for _ in 0..3000 {
        let mut factor = || {
            let length = random.choice([0, 1, 1, 8, 9, 64, 65]).unwrap();
            let byte = random.choice([0..=1, 0..=255, 0..=255, 255..=255]).unwrap();
            Vec::from_iter((0..length).map(|_| random.u8(byte.clone())))
        };
        let (prime, other) = (factor(), factor());
        let (p, q) = (number(&prime), number(&other));
        let modulus = &p * &q + random.choice([0u8, 0, 0, 2]).unwrap();
        let exponent = random.choice([0, 1, 2, 3, 65537, 65537, u32::MAX]).unwrap();
        let key = RsaKey {
            modulus: &modulus.to_bytes_be(),
            exponent,
            prime: &prime,
        };
        let Ok(parts) = key.private() else { continue };
        let q = number(&parts.q);
        assert!(number(&parts.p) == p && &p * &q == modulus && exponent > 2);
        for (factor, part) in [(&p, &parts.dp), (&q, &parts.dq)] {
            assert_eq!(number(&parts.d) % (factor - &one), number(part));
            assert_eq!(number(part) * exponent % (factor - &one), one);
        }
        assert_eq!(number(&parts.q_inverse) * &q % &p, one);
        accepted += 1;
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn table_of_the_generator_gives_what_plain_multiplication_does() {
    let (mut host, mut random) = (Host::new(0, &[]), fastrand::Rng::with_seed(1));
    let one = std::array::from_fn(|at| u8::from(at == 31));
    let generator = host.ecc_multiply(Curve::P256, &one, None).unwrap();
    // The order less one, and digits that all carry.
    let highest =
        hex_literal::hex!("ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632550");
    let others = (0..20).map(|_| std::array::from_fn(|_| random.u8(..)));
    for scalar in [one, highest, [0x88; 32]].into_iter().chain(others) {
        let mut multiply = |base| host.ecc_multiply(Curve::P256, &scalar, base).unwrap();
        assert!(multiply(None) == multiply(Some(&generator)));
    }
}
