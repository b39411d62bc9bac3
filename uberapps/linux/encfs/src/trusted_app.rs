//! The client of the TA that holds the key.

use std::io;

use ravelin_encfs::protocol::{LONGEST_RECORD, Seal, command};
use ravelin_tee_client::{Code, Error, Parameter, Session, SharedMemory};
use zerocopy::IntoBytes;

use crate::{BLOCK, Cipher, damaged};

/// Enough for the kernel's usual largest request.
const SHARED_BYTES: usize = 33 * (BLOCK + size_of::<Seal>());

/// Runs one of the commands that take two inputs.
pub fn call(session: &Session, command: u32, inputs: [&[u8]; 2]) -> Result<Vec<u8>, Error> {
    let (mut answer, [first, second]) = (vec![0; LONGEST_RECORD], inputs.map(Parameter::Input));
    let answers = session.invoke(command, [first, second, Parameter::Output(&mut answer)])?;
    answer.truncate(answers.length(2));
    Ok(answer)
}

/// A session with the TA. It is a [`Cipher`] once [`command::OPEN`] has worked.
#[derive(Debug)]
pub struct TrustedApp {
    session: Session,
    memory: SharedMemory<'static>,
}

impl TrustedApp {
    /// A child of this process cannot use the result: it gets a copy of the shared memory.
    pub fn new(session: Session) -> Result<Self, Error> {
        let memory = session.context().allocate(SHARED_BYTES)?;
        Ok(Self { session, memory })
    }

    /// Runs one of the commands that manage a key.
    pub fn call(&self, command: u32, inputs: [&[u8]; 2]) -> Result<Vec<u8>, Error> {
        call(&self.session, command, inputs)
    }

    /// Runs the command on as many messages at a time as fit. Gives the seals that each call left
    /// to `keep`, with their offset among the bytes of all seals.
    fn crypt(
        &mut self,
        command: u32,
        messages: &mut [u8],
        seals: &[Seal],
        mut keep: impl FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        let length = messages.len() / seals.len();
        let batch = SHARED_BYTES / (length + size_of::<Seal>());
        let batches = messages.chunks_mut(batch * length).zip(seals.chunks(batch));
        for (index, (messages, seals)) in batches.enumerate() {
            let (middle, end) = (messages.len(), messages.len() + size_of_val(seals));
            self.memory[..middle].copy_from_slice(messages);
            self.memory[middle..end].copy_from_slice(seals.as_bytes());
            let buffer = Parameter::Shared(self.memory.region().part(0..end));
            let shape = Parameter::Value(length as u32, seals.len() as u32);
            match self.session.invoke(command, [buffer, shape]) {
                Ok(_) => messages.copy_from_slice(&self.memory[..middle]),
                Err(Error::App(Code::MAC_INVALID)) => return Err(damaged()),
                Err(error) => return Err(io::Error::other(error)),
            }
            keep(index * batch * size_of::<Seal>(), &self.memory[middle..end]);
        }
        Ok(())
    }
}

impl Cipher for TrustedApp {
    fn encrypt(&mut self, messages: &mut [u8], seals: &mut [Seal]) -> io::Result<()> {
        self.crypt(
            command::ENCRYPT,
            messages,
            &vec![Seal::default(); seals.len()],
            |offset, made| {
                seals.as_mut_bytes()[offset..][..made.len()].copy_from_slice(made);
            },
        )
    }

    fn decrypt(&mut self, messages: &mut [u8], seals: &[Seal]) -> io::Result<()> {
        self.crypt(command::DECRYPT, messages, seals, |_, _| {})
    }
}
