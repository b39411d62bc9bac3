//! The micro-TPM's entry points.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::boxed::Box;
use alloc::vec::Vec;

use ravelin_ta::system::{self, Identity, SlotState};
use ravelin_ta::{Error, Instances, Link, Parameters, Result, TrustedApp, storage};
use ravelin_utpm::pkcs11::{self, Port};
use ravelin_utpm::{LARGEST_DATA, Platform, Tpm, sealed};
use zeroize::Zeroizing;

/// The name of the object that lists the pins.
const PINS: &[u8] = b"pins";

struct Tee;

impl Platform for Tee {
    fn boot_manifest(&self) -> Result<Vec<u8>> {
        system::boot_manifest()
    }

    fn key(&self, purpose: &[u8]) -> Result<[u8; 32]> {
        system::unique_key(purpose)
    }

    fn random(&self, bytes: &mut [u8]) -> Result {
        system::random(bytes)
    }

    fn is_first(&self) -> Result<bool> {
        system::is_first_instance()
    }

    fn slot_state(&self) -> Result<SlotState> {
        system::slot_state()
    }

    fn load_pins(&self) -> Result<Vec<u8>> {
        match storage::get(PINS) {
            Err(Error::ITEM_NOT_FOUND) => Ok(Vec::new()),
            list => list,
        }
    }

    fn store_pins(&mut self, list: &[u8]) -> Result {
        match list {
            [] => storage::remove(PINS),
            list => storage::put(PINS, list),
        }
    }

    fn pkcs11(&self) -> Result<Box<dyn Port<Error = Error>>> {
        Ok(Box::new(Link::open(pkcs11::UUID)?))
    }
}

struct App(Tpm<Tee>);

impl TrustedApp for App {
    type Session = Identity;
    const INSTANCES: Instances = Instances::KeptAlive;
    /// The log, two inputs and two answers of the largest sizes, the sessions and the pins.
    const HEAP_SIZE: usize = 1 << 20;
    const SESSIONS: usize = 1024;

    fn create() -> Result<Self> {
        Tpm::new(Tee).map(Self)
    }

    fn open_session(&mut self, _: &mut Parameters) -> Result<Identity> {
        system::client()
    }

    fn invoke(
        &mut self,
        client: &mut Identity,
        command: u32,
        parameters: &mut Parameters,
    ) -> Result {
        let input = |index| match parameters.input(index)? {
            buffer if buffer.len() > LARGEST_DATA + sealed::OVERHEAD => Err(Error::EXCESS_DATA),
            buffer => buffer.to_vec().map(Zeroizing::new),
        };
        let (number, first, second) = (parameters.value(0)?.0, input(1)?, input(2)?);
        let answer = self.0.serve(client, command, number, [&first, &second])?;
        parameters.reply(3, &Zeroizing::new(answer))
    }
}

ravelin_ta::trusted_app!(App, ravelin_utpm::NAME);
