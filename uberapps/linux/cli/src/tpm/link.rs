//! A session with the TPM 2.0.

use ravelin_tee_client::{Code as Tee, Error, Login, Parameter, Session, SharedMemory};
use ravelin_utpm::command::TPM2;
use ravelin_utpm::tpm2::LARGEST_MESSAGE;

use crate::failure::{Code, Failure};
use crate::trusted_app;

pub struct Link {
    memory: SharedMemory<'static>,
    session: Session,
}

impl Link {
    pub fn open() -> Result<Self, Failure> {
        let session = trusted_app::connect("utpm", ravelin_utpm::UUID, Login::User)?;
        Ok(Self {
            memory: session.context().allocate(LARGEST_MESSAGE)?,
            session,
        })
    }

    /// Runs a command, and gives its response.
    pub fn execute(&mut self, command: &[u8]) -> Result<Vec<u8>, Failure> {
        self.memory[..command.len()].copy_from_slice(command);
        let room = self.memory.region();
        let buffers = [room.part(0..command.len()), room].map(Parameter::Shared);
        let answers = self.session.invoke(TPM2, buffers);
        let answers = answers.map_err(|error| match error {
            Error::App(Tee::ACCESS_DENIED) => {
                Failure::new(Code::Unreachable, "only root can start the TPM")
            }
            // Its usual commands take other parameters.
            Error::App(Tee::BAD_PARAMETERS) => Failure::new(
                Code::NotInImage,
                "this image's utpm is no TPM 2.0; install an image of this release",
            ),
            error => error.into(),
        })?;
        Ok(self.memory[..answers.length(1).min(LARGEST_MESSAGE)].to_vec())
    }
}
