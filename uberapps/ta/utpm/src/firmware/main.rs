//! The TA's entry points.

#![no_std]
#![no_main]

extern crate alloc;

mod crypto;
mod tpm2;

use alloc::boxed::Box;
use alloc::vec::Vec;

use ravelin_optee_abi::ta::LOGIN_TRUSTED_APP;
use ravelin_ta::system::{self, Identity, SlotState};
use ravelin_ta::{Error, Instances, Link, Parameters, Result, TrustedApp, storage};
use ravelin_utpm::pkcs11::{self, Port};
use ravelin_utpm::tpm2::{FIRMWARE_TPM, LARGEST_MESSAGE};
use ravelin_utpm::{LARGEST_DATA, Platform, Tpm, command, sealed};
use zeroize::Zeroizing;

use crate::tpm2::Tpm2;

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

struct App {
    tpm: Tpm<Tee>,
    tpm2: Tpm2,
}

impl App {
    fn serve_tpm2(&mut self, client: &Identity, parameters: &mut Parameters) -> Result {
        const FIRMWARE_DRIVER: Identity = Identity {
            login: LOGIN_TRUSTED_APP,
            uuid: FIRMWARE_TPM.to_native(),
        };
        // A TPM gives its secrets to whoever can reach it, and /dev/tee0 has more users than /dev/tpm0.
        if ![Identity::ROOT, FIRMWARE_DRIVER].contains(client) {
            return Err(Error::ACCESS_DENIED);
        }
        let message = parameters.input(0)?;
        if message.len() > LARGEST_MESSAGE {
            return Err(Error::EXCESS_DATA);
        }
        // Once a command has run, its response must not be lost.
        if parameters.output(1)?.len() < LARGEST_MESSAGE {
            return parameters.set_length(1, LARGEST_MESSAGE);
        }
        let message = Zeroizing::new(message.to_vec()?);
        parameters.reply(1, &self.tpm2.execute(self.tpm.bank(), &message)?)
    }
}

impl TrustedApp for App {
    type Session = Identity;
    const INSTANCES: Instances = Instances::KeptAlive;
    /// Some of `crypto-bigint`'s multiplications have frames of 24 KiB, and they nest.
    const STACK_SIZE: u32 = 192 << 10;
    /// The log, two inputs and two answers of the largest sizes, the sessions and the pins; and a
    /// full TPM 2.0, with the copies of its record that a change makes.
    const HEAP_SIZE: usize = 3 << 19;
    const SESSIONS: usize = 1024;

    fn create() -> Result<Self> {
        let tpm = Tpm::new(Tee)?;
        let tpm2 = Tpm2::new(tpm.is_first(), tpm.image()?.version());
        Ok(Self { tpm, tpm2 })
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
        match command {
            command::TPM2 => return self.serve_tpm2(client, parameters),
            command::HAS_TPM2_RECORD => return parameters.reply(3, &[tpm2::has_record()?.into()]),
            _ => {}
        }
        let input = |index| match parameters.input(index)? {
            buffer if buffer.len() > LARGEST_DATA + sealed::OVERHEAD => Err(Error::EXCESS_DATA),
            buffer => buffer.to_vec().map(Zeroizing::new),
        };
        let (number, first, second) = (parameters.value(0)?.0, input(1)?, input(2)?);
        let answer = self.tpm.serve(client, command, number, [&first, &second])?;
        parameters.reply(3, &Zeroizing::new(answer))
    }
}

ravelin_ta::trusted_app!(App, ravelin_utpm::NAME);
