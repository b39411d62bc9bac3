//! The TA that Linux's `tpm_ftpm_tee` driver looks for. It passes each command on to `utpm`.

#![no_std]
#![no_main]

extern crate alloc;

use ravelin_ta::{Error, Instances, Link, Parameter, Parameters, Result, TrustedApp};
use ravelin_utpm::command;
use ravelin_utpm::tpm2::{FIRMWARE_TPM_NAME, LARGEST_MESSAGE};
use zeroize::Zeroizing;

const SUBMIT_COMMAND: u32 = 0;

struct FirmwareTpm;

impl TrustedApp for FirmwareTpm {
    type Session = ();
    const INSTANCES: Instances = Instances::Shared;
    /// The driver logs in as nobody in particular, so only its holding of the session keeps out
    /// the users who may not open `/dev/tpm0`.
    const SESSIONS: usize = 1;

    fn create() -> Result<Self> {
        Ok(Self)
    }

    fn open_session(&mut self, _: &mut Parameters) -> Result {
        Ok(())
    }

    fn invoke(&mut self, _: &mut (), number: u32, parameters: &mut Parameters) -> Result {
        let message = match number {
            SUBMIT_COMMAND => parameters.input(0)?,
            _ => return Err(Error::NOT_SUPPORTED),
        };
        if message.len() > LARGEST_MESSAGE {
            return Err(Error::EXCESS_DATA);
        }
        let message = Zeroizing::new(message.to_vec()?);
        let mut response = Zeroizing::new(alloc::vec![0; LARGEST_MESSAGE]);
        let (input, output) = (Parameter::Input(&message), Parameter::Output(&mut response));
        let mut call = Parameters::new([input, output, Parameter::None, Parameter::None]);
        // The driver never opens another session, so a link that it kept could outlive `utpm`.
        Link::open(ravelin_utpm::UUID)?.invoke(command::TPM2, &mut call)?;
        let length = call.output(1)?.len();
        parameters.reply(1, &response[..length])
    }
}

ravelin_ta::trusted_app!(FirmwareTpm, FIRMWARE_TPM_NAME);
