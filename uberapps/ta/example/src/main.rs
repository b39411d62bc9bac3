//! A counter that Linux cannot turn back. Command 0 adds one, and returns it in value 0.

#![no_std]
#![no_main]

use ravelin_ta::{Error, Instances, Parameters, Result, TrustedApp, log, storage};

const NEXT: u32 = 0;
const OBJECT: &[u8] = b"count";

struct Counter(u32);

impl TrustedApp for Counter {
    type Session = ();
    const INSTANCES: Instances = Instances::Shared;

    fn create() -> Result<Self> {
        let bytes = match storage::get(OBJECT) {
            Err(Error::ITEM_NOT_FOUND) => [0; 4],
            stored => stored?.try_into().or(Err(Error::BAD_FORMAT))?,
        };
        Ok(Self(u32::from_le_bytes(bytes)))
    }

    fn open_session(&mut self, _: &mut Parameters) -> Result<()> {
        Ok(())
    }

    fn invoke(&mut self, _: &mut (), command: u32, parameters: &mut Parameters) -> Result {
        if command != NEXT {
            return Err(Error::NOT_SUPPORTED);
        }
        let next = self.0.checked_add(1).ok_or(Error::OVERFLOW)?;
        parameters.set_value(0, next, 0)?;
        storage::put(OBJECT, &next.to_le_bytes())?;
        self.0 = next;
        log!("the count is {next}");
        Ok(())
    }
}

ravelin_ta::trusted_app!(Counter, "c0a7e1d2-5b1f-4c83-9a6e-7d20f3b4a851");
