//! A TA for the scenarios and the benchmarks. Each command takes two numbers in value 0, and gives
//! two back. tests/guests/tee/probe.h names the commands for its clients.

#![no_std]
#![no_main]

mod vectors;

use core::time::Duration;

use ravelin_optee_abi::{object, syscall as number, system as service, ta};
use ravelin_ta::runtime::{RawParameters, syscall};
use ravelin_ta::storage::{self, Object};
use ravelin_ta::{Error, Parameters, Result, TrustedApp, Uuid, system};

const CHUNK: usize = 1024;
const PIECE: usize = 16 * CHUNK;
/// Where the TEE's kernel lies in every address space.
const KERNEL: usize = 0xd000_0000;
const PROBE: &str = "7e57c0de-0001-4a11-8b0b-e5e1f7a90001";
/// examples/c-ta, which doubles a number.
const DOUBLER: Uuid = Uuid::from_text("5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37");

struct Probe {
    /// The session that `relay` keeps open.
    doubler: Option<Link>,
}

impl TrustedApp for Probe {
    /// The object that a benchmark or `grab` has open.
    type Session = Option<Object>;
    const STACK_SIZE: u32 = 192 << 10;

    fn create() -> Result<Self> {
        Ok(Self { doubler: None })
    }

    fn open_session(&mut self, _: &mut Parameters) -> Result<Self::Session> {
        Ok(None)
    }

    fn invoke(
        &mut self,
        open: &mut Self::Session,
        command: u32,
        parameters: &mut Parameters,
    ) -> Result {
        if command == 0 {
            return Ok(());
        }
        let (a, b) = parameters.value(0)?;
        let name = a.to_le_bytes();
        let answer = match command {
            1 => fill(a, b)?,
            2 => check(a)?,
            3 => storage::remove(&name).map(|()| 0)?,
            4 => (a..b)
                .try_for_each(|name| storage::put(&name.to_le_bytes(), b"small"))
                .map(|()| 0)?,
            5 => {
                let mut count = 0;
                storage::list(|_| count += 1).map(|()| count)?
            }
            6 => compute(Duration::from_millis(a.into()))?,
            7 => panic!("as asked, with {a}"),
            8 => read_word(a as usize),
            9 => misuse(a, b),
            10 => u32::from_le_bytes(
                *system::unique_key(&name)?
                    .first_chunk()
                    .ok_or(Error::NO_DATA)?,
            ),
            11 => system::boot_manifest()?.len() as u32,
            12 => system::client()?.login,
            13 => hoard(),
            14 => {
                open.take().map_or(Ok(()), Object::remove)?;
                *open = Some(Object::create(b"benchmark", &[])?);
                0
            }
            15 => stream(open.as_mut().ok_or(Error::BAD_STATE)?, a, b)?,
            16 => starve(a, b)?,
            17 => cram(a)?,
            18 => {
                fill(a, 100)?;
                compute(Duration::from_millis(b.into()))?;
                check(a)?
            }
            // `a` instances, each called by the one before. The last goes deepest into the kernel.
            19 if a > 1 => Link::open(Uuid::from_text(PROBE))?.ask(command, a - 1)? + 1,
            19 => fill(8, 100_000).and_then(|_| check(8)).map(|_| 1)?,
            20 => Link::open(DOUBLER)?.ask(0, a)?,
            21 => load_library(DOUBLER).map(|()| 0)?,
            22 => {
                let mut bytes = [0; 4];
                system::random(&mut bytes).map(|()| u32::from_le_bytes(bytes))?
            }
            23 => match &self.doubler {
                Some(link) => link.ask(0, a)?,
                None => self.doubler.insert(Link::open(DOUBLER)?).ask(0, a)?,
            },
            24 => system::storage()? as u32,
            25 => open.insert(Object::open(&name)?).size()?,
            26 => survey_vectors(command, a)?,
            _ => return Err(Error::NOT_SUPPORTED),
        };
        parameters.set_value(0, answer, 0)
    }
}

/// Takes the steps whose bits are set, surveys the vector registers, and leaves them marked.
fn survey_vectors(command: u32, steps: u32) -> Result<u32> {
    const MARK: u32 = 1;
    const ENCRYPT: u32 = 2;
    const CALL: u32 = 4;
    if steps & MARK != 0 {
        vectors::mark();
    }
    if steps & ENCRYPT != 0 {
        vectors::use_cryptography()?;
    }
    // Another instance's survey is worth 10,000 times this one's.
    let callee = match steps & CALL {
        0 => 0,
        _ => {
            let link = Link::open(Uuid::from_text(PROBE))?;
            let survey = link.ask(command, ENCRYPT)?;
            // SAFETY: the argument is no address.
            unsafe { syscall(number::CLOSE_TA_SESSION, [link.0]) }?;
            survey
        }
    };
    let own = vectors::survey();
    vectors::mark();
    Ok(10_000 * callee + own)
}

fn pattern(name: u32, offset: usize) -> u8 {
    (offset % 251) as u8 ^ name as u8
}

/// Replaces the object `name` with `size` bytes of its pattern. The first 16 KiB are one change.
fn fill(name: u32, size: u32) -> Result<u32> {
    let mut pieces = (0..size as usize).step_by(PIECE).map(|start| {
        let piece: [u8; PIECE] = core::array::from_fn(|index| pattern(name, start + index));
        (piece, PIECE.min(size as usize - start))
    });
    let (first, length) = pieces.next().ok_or(Error::BAD_PARAMETERS)?;
    storage::put(&name.to_le_bytes(), &first[..length])?;
    let mut object = Object::open(&name.to_le_bytes())?;
    object.seek(length as u32)?;
    pieces.try_for_each(|(piece, length)| object.write(&piece[..length]))?;
    object.size()
}

/// The size of the object `name`, if all of it is its pattern.
fn check(name: u32) -> Result<u32> {
    let (mut object, mut piece, mut size) = (Object::open(&name.to_le_bytes())?, [0; PIECE], 0);
    loop {
        let length = object.read(&mut piece)?;
        if !piece[..length]
            .iter()
            .copied()
            .eq((size..size + length).map(|at| pattern(name, at)))
        {
            return Err(Error::BAD_FORMAT);
        }
        size += length;
        if length == 0 {
            return Ok(size as u32);
        }
    }
}

fn compute(duration: Duration) -> Result<u32> {
    let end = system::uptime()? + duration;
    while system::uptime()? < end {
        (0..100_000).for_each(|step| _ = core::hint::black_box(step));
    }
    Ok(0)
}

/// Reads `address`, or with 0 a word of its own.
fn read_word(address: usize) -> u32 {
    let own = 7_u32;
    let word = if address == 0 {
        &raw const own
    } else {
        core::ptr::with_exposed_provenance(address)
    };
    // SAFETY: not for another address, where the scenario expects the TEE to end this TA.
    unsafe { word.read_volatile() }
}

/// Makes `count` system calls with seeded, mostly wrong arguments. Returns how many succeeded.
fn misuse(seed: u32, count: u32) -> u32 {
    let mut state = u64::from(seed) | 1 << 32;
    let mut next = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state as usize
    };
    let mut scratch = [0_u8; 8 << 10];
    let own = scratch.as_mut_ptr().expose_provenance();
    let mut succeeded = 0;
    for _ in 0..count {
        let call = next() as u64 % 72;
        let known = [
            0,
            1,
            2,
            7,
            16,
            128,
            own,
            own,
            own + 64,
            KERNEL,
            usize::MAX,
            1 << 35,
            0x5000_0004,
            0xa000_0010,
        ];
        let arguments: [usize; 8] = core::array::from_fn(|_| known[next() % known.len()]);
        // These would end or stall the TA, flood the log, or write as far as the length reaches.
        let is_unbounded =
            matches!(call, number::CRYP_RANDOM_NUMBER_GENERATE) && arguments[1] > 128;
        if !matches!(
            call,
            number::RETURN | number::PANIC | number::WAIT | number::LOG
        ) && !is_unbounded
        {
            // SAFETY: of this TA's memory the arguments name only the scratch space.
            succeeded += u32::from(unsafe { syscall(call, arguments) }.is_ok());
        }
    }
    succeeded
}

/// Allocates objects until the TEE refuses, and never frees them. Returns how many.
fn hoard() -> u32 {
    let mut handle = 0_u32;
    let arguments = [
        object::TYPE_AES as usize,
        128,
        (&raw mut handle).expose_provenance(),
    ];
    // SAFETY: the TEE writes only `handle`.
    (0..)
        .find(|_| unsafe { syscall(number::CRYP_OBJ_ALLOC, arguments) }.is_err())
        .unwrap_or(0)
}

/// Makes `count` empty keys, takes all the memory that is left, and then tries to fill the keys and
/// misuses the TEE. Returns how many of the keys were refused for want of memory.
fn starve(seed: u32, count: u32) -> Result<u32> {
    const BITS: usize = 4096;
    let service = Link::open(service::UUID)?;
    // The TEE must close these when no memory is left.
    (0..3).try_for_each(|_| Link::open(DOUBLER).map(drop))?;
    let mut handle = 0_u32;
    for _ in 0..count {
        let kind = object::TYPE_GENERIC_SECRET as usize;
        // SAFETY: the TEE writes only `handle`.
        unsafe { syscall(number::CRYP_OBJ_ALLOC, [kind, BITS, address(&mut handle)]) }?;
    }
    let map_page = || {
        let kinds = [ta::VALUE_INPUT, ta::VALUE_INOUT, ta::VALUE_INPUT, ta::NONE];
        service.invoke(service::MAP_ZI, kinds, [4096, 0])
    };
    while map_page().is_ok() {}
    // SAFETY: with no attributes, no argument is an address.
    let generate = |key| unsafe { syscall(number::CRYP_OBJ_GENERATE_KEY, [key as usize, BITS]) };
    let refused = (1..=handle)
        .filter(|&key| generate(key) == Err(Error::OUT_OF_MEMORY))
        .count();
    misuse(seed, 20_000);
    Ok(refused as u32)
}

/// Grows the object `name` a block at a time, until the store has no room for one more.
fn cram(name: u32) -> Result<u32> {
    let mut object = Object::create(&name.to_le_bytes(), &[])?;
    loop {
        object.write(&[0; CHUNK])?;
    }
}

fn address<T>(value: &mut T) -> usize {
    core::ptr::from_mut(value).expose_provenance()
}

/// A session with another TA. It is left for the TEE to close when this instance ends.
struct Link(usize);

impl Link {
    const FOREVER: usize = ta::TIMEOUT_INFINITE as usize;

    fn open(uuid: Uuid) -> Result<Self> {
        let (mut uuid, mut handle) = (uuid.to_native(), 0_u32);
        let arguments = [address(&mut uuid), Self::FOREVER, 0, address(&mut handle)];
        // SAFETY: the TEE reads `uuid` and writes `handle`.
        unsafe { syscall(number::OPEN_TA_SESSION, arguments) }?;
        Ok(Self(handle as usize))
    }

    /// Passes `first`, which is no output buffer, and zeros. Returns its first number.
    fn invoke(&self, command: u32, kinds: [u8; 4], first: [u64; 2]) -> Result<u32> {
        let mut raw = RawParameters {
            types: RawParameters::pack(kinds),
            values: [first, [0; 2], [0; 2], [0; 2]],
        };
        let arguments = [self.0, Self::FOREVER, command as usize, address(&mut raw)];
        // SAFETY: the TEE writes only `raw`.
        unsafe { syscall(number::INVOKE_TA_COMMAND, arguments) }?;
        Ok(raw.values[0][0] as u32)
    }

    fn ask(&self, command: u32, a: u32) -> Result<u32> {
        let kinds = [ta::VALUE_INOUT, ta::NONE, ta::NONE, ta::NONE];
        self.invoke(command, kinds, [a.into(), 0])
    }
}

fn load_library(uuid: Uuid) -> Result {
    let mut uuid = uuid.to_native();
    let kinds = [ta::MEMREF_INPUT, ta::VALUE_INPUT, ta::NONE, ta::NONE];
    let name = [address(&mut uuid), size_of::<Uuid>()].map(|word| word as u64);
    Link::open(service::UUID)?
        .invoke(service::DLOPEN, kinds, name)
        .map(drop)
}

/// Goes through `size` bytes in chunks: reading them if bit 0 of `what` is set, and writing them if
/// bit 1 is.
fn stream(object: &mut Object, size: u32, what: u32) -> Result<u32> {
    let mut chunk = [0x5a; CHUNK];
    for start in (0..size).step_by(CHUNK) {
        let chunk = &mut chunk[..CHUNK.min((size - start) as usize)];
        if what & 1 != 0 {
            object.seek(start)?;
            if object.read(chunk)? != chunk.len() {
                return Err(Error::NO_DATA);
            }
        }
        if what & 2 != 0 {
            object.seek(start)?;
            object.write(chunk)?;
        }
    }
    Ok(size)
}

ravelin_ta::trusted_app!(Probe, PROBE);
