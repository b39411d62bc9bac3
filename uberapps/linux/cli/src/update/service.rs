//! The hypervisor's update service: waits while it is busy, and explains its refusals.

use std::fs::{File, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use ravelin_abi::call::CallError;
use ravelin_abi::update::{self, STATUS, Status, WRITE};
use ravelin_doorbell::{Doorbell, Error};

use crate::failure::{Code, Failure};

/// The hypervisor gets the card only between Linux's own requests.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Service(Doorbell);

impl Service {
    pub fn open() -> Result<Self, Failure> {
        Ok(Self(Doorbell::open()?))
    }

    pub fn status(&mut self) -> Result<Status, Failure> {
        Ok(self.retry(|doorbell| doorbell.fetch(STATUS, &[]))?.0)
    }

    pub fn call(&mut self, function: u32, arguments: &[u64]) -> Result<u64, Failure> {
        Ok(self.retry(|doorbell| doorbell.call(function, arguments))?[0])
    }

    pub fn write(&mut self, offset: u64, piece: &[u8]) -> Result<(), Failure> {
        self.retry(|doorbell| doorbell.send(WRITE, piece, &[offset]))
            .map(drop)
    }

    fn retry<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Doorbell) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let start = Instant::now();
        loop {
            match attempt(&mut self.0) {
                Ok(value) => return Ok(value),
                Err(Error::Call(CallError::BUSY)) if start.elapsed() < PATIENCE => {
                    thread::sleep(Duration::from_micros(200));
                }
                Err(Error::Call(error)) => return Err(self.explain(error)),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn explain(&mut self, error: CallError) -> Failure {
        let denied = |message: &str| Failure::new(Code::Denied, message);
        let failed = |message: &str| Failure::new(Code::Failed, message);
        match error {
            update::UNSIGNED => denied("it is not signed; sign it with `cargo xtask sign`"),
            update::WRONG_BOARD => denied("it is for another board"),
            update::NOT_PRODUCTION => {
                denied("this device takes only production builds; build it with --production")
            }
            update::NEEDS_OTP => denied(
                "this device's secret is bound to its board; build it with `secret.otp = true` in board.toml",
            ),
            update::FOR_EMULATOR => denied(
                "`cargo xtask run` built it for the emulator; make the update with `cargo xtask build`",
            ),
            update::UNCONFIRMED => denied(
                "the running image is not confirmed; run `ravelin confirm`, or reboot to go back",
            ),
            update::UNTRUSTED | update::TOO_OLD | update::SAME_VERSION | update::TOO_LARGE => {
                match self.status() {
                    Ok(status) => denied(&limit(error, &status)),
                    Err(failure) => failure,
                }
            }
            update::NOT_AN_IMAGE => failed("it is not a ravelin.img that this hypervisor reads"),
            update::DAMAGED => failed("it is damaged or cut short; copy it again"),
            update::OUT_OF_ORDER => failed("another program interrupted the update; try again"),
            update::NO_SLOTS => no_slots(),
            CallError::BUSY => failed(
                "Linux never left the card idle; check that its driver is loaded, and try again",
            ),
            _ => Error::Call(error).into(),
        }
    }
}

pub fn no_slots() -> Failure {
    let message =
        "this system was not booted from a card with slots; `cargo xtask image` makes one";
    Failure::new(Code::NotInImage, message)
}

fn limit(error: CallError, status: &Status) -> String {
    match error {
        update::TOO_OLD => format!(
            "it is older than the lowest allowed version, {}; build it with a higher --image-version",
            status.lowest_version
        ),
        update::SAME_VERSION => format!(
            "it differs from the running image, which is version {} too; build it with a higher \
             --image-version",
            status.version
        ),
        update::TOO_LARGE => format!(
            "it is larger than the card's slots of {} MiB",
            status.slot_size >> 20
        ),
        _ => {
            let keys = status.keys.iter().take(status.key_count as usize);
            let keys: Vec<_> = keys.map(|key| hex::encode(&key[..8])).collect();
            format!("its key is not trusted; sign it with {}", keys.join(" or "))
        }
    }
}

/// Keeps a second `ravelin update` from restarting this one, for as long as the result lives.
pub fn lock() -> Result<Option<File>, Failure> {
    // The hypervisor is safe without the lock, so a system that cannot make one goes on.
    let Ok(file) = File::create("/run/ravelin-update.lock") else {
        return Ok(None);
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Failure::new(Code::Failed, "another update is under way"))
        }
        _ => Ok(Some(file)),
    }
}
