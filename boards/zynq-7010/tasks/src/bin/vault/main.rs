//! Keeps each client's secrets apart, encrypted and authenticated. guests/vault.h is its protocol.
//!
//! With the device `qspi` they outlast a reset. Without it they are kept in the task's own memory.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod flash;

use flash::{Flash, SECTOR};
use ravelin_secure_storage::{
    self as storage, FlashMedium, Medium, NoAnchor, Owner, RamMedium, Store,
};
use ravelin_tz_sdk::abi::MAX_NAME;
use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE, task};
use ravelin_zynq_tasks::Registers;
use sha2::{Digest, Sha256};

task!(start);

const PUT: u8 = 1;
const GET: u8 = 2;
const REMOVE: u8 = 3;

const MEMORY_SIZE: usize = 32 << 10;
const MEMORY_BLOCK: usize = 512;
const TIMING_SAMPLES: usize = 256;

#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    NotFound = 1,
    BadRequest = 2,
    Full = 3,
    Damaged = 4,
    FlashFailed = 5,
}

impl From<storage::Error> for Status {
    fn from(error: storage::Error) -> Self {
        match error {
            storage::Error::NotFound => Self::NotFound,
            storage::Error::NameTooLong => Self::BadRequest,
            storage::Error::NoSpace => Self::Full,
            storage::Error::Io => Self::FlashFailed,
            _ => Self::Damaged,
        }
    }
}

fn start() -> Result<(), Error> {
    let own = Capability::look_up("self")?;
    let secret = own.secret()?;
    let mut seed = Sha256::new().chain_update(secret);
    match Registers::map("qspi") {
        Ok(registers) => {
            let mut flash = Flash::new(registers);
            // The Zynq has no random number generator. The store's roots differ after every
            // change, and the flash's clock drifts against the processor's.
            for sample in 0..TIMING_SAMPLES {
                seed.update(flash.sample(sample).unwrap_or([0; _]));
                seed.update(own.time()?.ticks.to_le_bytes());
            }
            serve::<_, SECTOR>(FlashMedium(flash), &secret, seed)
        }
        Err(_) => {
            seed.update(own.time()?.ticks.to_le_bytes());
            serve::<_, MEMORY_BLOCK>(RamMedium(&mut [0; MEMORY_SIZE]), &secret, seed)
        }
    }
}

fn serve<M: Medium, const BLOCK: usize>(
    medium: M,
    secret: &[u8; 32],
    seed: Sha256,
) -> Result<(), Error> {
    let seed = seed.finalize();
    let entropy = |bytes: &mut [u8]| bytes.copy_from_slice(&seed[..bytes.len()]);
    // A store that will not open is left as it is, and every client is told so.
    let mut store = Store::<_, _, BLOCK>::open(medium, NoAnchor, secret, entropy);

    let inbox = Capability::look_up("inbox")?;
    let (mut request, mut answer) = ([0; MAX_MESSAGE], [0; MAX_MESSAGE]);
    let (mut reply, mut answer_length) = (None, 0);
    loop {
        let message = inbox.reply_receive(reply, &answer[..answer_length], &mut request)?;
        reply = message.reply;
        message.granted.map(Capability::close);
        let client = Sha256::digest(inbox.sender_name(message.sender, &mut [0; MAX_NAME])?);
        let owner = Owner(core::array::from_fn(|index| client[index]));
        let result = match &mut store {
            Ok(store) => handle(store, owner, &request[..message.length], &mut answer[1..]),
            Err(error) => Err(Status::from(*error)),
        };
        answer[0] = result.err().unwrap_or(Status::Done) as u8;
        answer_length = 1 + result.unwrap_or(0);
    }
}

/// Returns how much of `value` it filled.
fn handle<M: Medium, const BLOCK: usize>(
    store: &mut Store<M, NoAnchor, BLOCK>,
    owner: Owner,
    request: &[u8],
    value: &mut [u8],
) -> Result<usize, Status> {
    let [operation, name_length, rest @ ..] = request else {
        return Err(Status::BadRequest);
    };
    let fields = rest.split_at_checked(usize::from(*name_length));
    match (*operation, fields.ok_or(Status::BadRequest)?) {
        (PUT, (name, data)) => Ok(store.put(owner, name, data).map(|()| 0)?),
        (GET, (name, [])) => Ok(store.read(owner, name, 0, value)?),
        (REMOVE, (name, [])) => Ok(store.remove(owner, name).map(|()| 0)?),
        _ => Err(Status::BadRequest),
    }
}
