//! A store's anchor in secure storage. Linux waits for a supplicant without end, and this does not.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use ravelin_encfs::protocol::{Anchor, MOST_ANCHORS, UUID, command};
use ravelin_encfs_linux::{anchor, call};
use ravelin_tee_client::{Code as Tee, Context, Error, Login, Session, lacks_supplicant};
use zerocopy::{FromBytes, IntoBytes};

use super::failed;
use crate::failure::{Code, Failure};
use crate::trusted_app::no_supplicant;

/// As long as the TEE waits for the card.
const PATIENCE: Duration = Duration::from_secs(30);

type Answer = Result<Vec<u8>, Error>;

/// A session of its own, so that no request to the file system waits behind secure storage.
pub struct Anchors {
    session: Arc<Session>,
    /// A call that has not returned yet.
    overdue: Option<Receiver<Answer>>,
}

impl Anchors {
    /// Gives `None` on a device that has no secure storage by design. Whoever can put back an older
    /// store can also make the storage unavailable, so that is an error.
    pub fn connect() -> Result<Option<Self>, Failure> {
        let session = match Context::open()?.session(UUID, Login::User) {
            Ok(session) => Arc::new(session),
            // The usual way of opening it says what is missing.
            Err(error) => return Err(super::open().err().unwrap_or_else(|| error.into())),
        };
        match call(&session, command::HAS_STORAGE, [&[]; 2]) {
            Ok(answer) if answer == [0] => Ok(None),
            // The TA of an earlier release, after an update has fallen back.
            Err(Error::App(Tee::NOT_SUPPORTED)) => Ok(None),
            Ok(_) if lacks_supplicant() => Err(unchecked(no_supplicant())),
            Ok(_) => Ok(Some(Self {
                session,
                overdue: None,
            })),
            Err(error) => Err(error.into()),
        }
    }

    /// Chooses the store that has this header.
    pub fn select(&mut self, header: &[u8]) -> Result<(), Failure> {
        Ok(call(&self.session, command::OPEN, [header, &[]]).map(drop)?)
    }

    /// The store's anchor, or `None` if that is damaged.
    pub fn load(&mut self) -> Result<Option<Anchor>, Failure> {
        match self
            .ask(command::READ_ANCHOR, [&[]; 2])
            .map_err(unchecked)?
        {
            Ok(bytes) => Ok(Anchor::read_from_bytes(&bytes).ok()),
            Err(Error::App(Tee::CORRUPT_OBJECT | Tee::BAD_FORMAT)) => Ok(None),
            Err(error) => Err(unchecked(explain(error))),
        }
    }

    /// Gives the store this anchor, whatever it had.
    pub fn reset(&mut self, anchor: &Anchor) -> Result<(), Failure> {
        self.ask(command::WRITE_ANCHOR, [&[], anchor.as_bytes()])?
            .map(drop)
            .map_err(explain)
    }

    /// Runs a command that takes and gives nothing.
    pub fn run(&mut self, command: u32) -> Result<(), Failure> {
        self.ask(command, [&[]; 2])?.map(drop).map_err(explain)
    }

    fn ask(&mut self, command: u32, inputs: [&[u8]; 2]) -> Result<Answer, Failure> {
        if lacks_supplicant() {
            return Err(no_supplicant());
        }
        if let Some(overdue) = self.overdue.take() {
            let _ = self.wait(overdue)?;
        }
        let (session, [first, second]) = (self.session.clone(), inputs.map(<[u8]>::to_vec));
        let (sender, answer) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || _ = sender.send(call(&session, command, [&first, &second])))
            .map_err(|error| failed(format!("cannot start a thread: {error}")))?;
        self.wait(answer)
    }

    fn wait(&mut self, answer: Receiver<Answer>) -> Result<Answer, Failure> {
        answer.recv_timeout(PATIENCE).map_err(|_| {
            self.overdue = Some(answer);
            let message = "secure storage does not answer; see whether tee-supplicant is running";
            Failure::new(Code::Unreachable, message)
        })
    }
}

impl anchor::Storage for Anchors {
    fn read(&mut self) -> io::Result<Anchor> {
        let answer = self
            .ask(command::READ_ANCHOR, [&[]; 2])
            .and_then(|answer| answer.map_err(explain));
        let bytes = answer.map_err(|failure| io::Error::other(failure.message))?;
        Anchor::read_from_bytes(&bytes).map_err(|_| io::Error::other("its anchor is damaged"))
    }

    fn swap(&mut self, old: &Anchor, new: &Anchor) -> io::Result<bool> {
        match self.ask(command::WRITE_ANCHOR, [old.as_bytes(), new.as_bytes()]) {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(Error::App(Tee::BAD_STATE))) => Ok(false),
            Ok(Err(error)) => Err(io::Error::other(explain(error).message)),
            Err(failure) => Err(io::Error::other(failure.message)),
        }
    }
}

/// Adds what a failure of secure storage means for a store.
fn unchecked(mut failure: Failure) -> Failure {
    failure.message += ". Without secure storage, an older copy of a store cannot be told from the \
                        latest; `mount --no-anchor` accepts that";
    failure
}

fn explain(error: Error) -> Failure {
    match error {
        Error::App(Tee::OVERFLOW) => failed(format!(
            "this user has the anchors of {MOST_ANCHORS} stores; make room with `ravelin encfs forget`"
        )),
        error => error.into(),
    }
}
