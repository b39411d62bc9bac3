//! The bridge's use of the TEE. It has a session only while commands follow one another closely, so
//! that the TEE can be restarted under the device.

use std::fs::File;

use ravelin_tee_client::lacks_supplicant;
use ravelin_utpm::tpm2::{code, needs_storage, response};

use super::link::Link;
use super::pause;
use super::relay::Tpm;
use crate::daemon;
use crate::failure::Failure;
use crate::trusted_app::NO_SUPPLICANT;
use crate::wait::wait_until;

#[derive(Default)]
pub struct Burst {
    /// In this order, so that the session closes before a restart may begin.
    session: Option<(Link, Option<File>)>,
    has_supplicant: bool,
}

impl Burst {
    fn execute(&mut self, command: &[u8]) -> Result<Vec<u8>, Failure> {
        // With no supplicant the TA would wait for ever, and all its other clients with it.
        if !self.has_supplicant && needs_storage(command) {
            self.session = None;
            self.has_supplicant = wait_until(|| !lacks_supplicant());
            if !self.has_supplicant {
                daemon::syslog(&format!("the TPM has no storage: {NO_SUPPLICANT}"));
                return Ok(response(code::NV_UNAVAILABLE).into());
            }
        }
        let (link, _) = match &mut self.session {
            Some(session) => session,
            closed => {
                let delay = pause::delay();
                closed.insert((Link::open()?, delay))
            }
        };
        link.execute(command)
    }
}

impl Tpm for Burst {
    fn call(&mut self, command: &[u8]) -> Vec<u8> {
        self.execute(command).unwrap_or_else(|failure| {
            daemon::syslog(&format!("the TPM is out of reach: {}", failure.message));
            self.rest();
            response(code::FAILURE).into()
        })
    }

    fn rest(&mut self) {
        *self = Self::default();
    }
}
