//! Sessions with the built-in trusted apps, and errors that say what is missing.

use ravelin_tee_client::{self as client, Context, Error, Login, Session, Uuid};

use crate::failure::{Code, Failure};

pub const NO_SUPPLICANT: &str = "tee-supplicant is not running";

/// Whether a command uses the TEE's secure storage, which the supplicant keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Needed,
    Unused,
}

/// For a command that needs secure storage, which would wait for a supplicant without end.
pub fn no_supplicant() -> Failure {
    let message = format!("{NO_SUPPLICANT}; start it with `ravelin tee start`");
    Failure::new(Code::Unreachable, message)
}

/// Opens a session with the app that `trusted-os.apps` calls `name`.
pub fn open(name: &str, app: Uuid, login: Login, storage: Storage) -> Result<Session, Failure> {
    let context = Context::open()?;
    if client::lacks_supplicant() {
        if storage == Storage::Needed {
            return Err(no_supplicant());
        }
        eprintln!("ravelin: warning: {NO_SUPPLICANT}, though this command does not need it");
    }
    session(&context, name, app, login)
}

/// The same, whether or not there is a supplicant.
pub fn connect(name: &str, app: Uuid, login: Login) -> Result<Session, Failure> {
    session(&Context::open()?, name, app, login)
}

fn session(context: &Context, name: &str, app: Uuid, login: Login) -> Result<Session, Failure> {
    context.session(app, login).map_err(|error| match error {
        Error::Tee(client::Code::ITEM_NOT_FOUND) => Failure::new(
            Code::NotInImage,
            format!("this image has no {name}; add it to trusted-os.apps in board.toml"),
        ),
        error => error.into(),
    })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use client::Code as Tee;
        if let Error::App(Tee::STORAGE_NOT_AVAILABLE) = error
            && let Some(failure) = crate::no_secret::explain()
        {
            return failure;
        }
        let (code, advice) = match error {
            Error::NoDriver | Error::Driver(_) => (Code::Unreachable, ""),
            Error::Tee(Tee::OUT_OF_MEMORY) => {
                (Code::Failed, "; raise trusted-os.memory in board.toml")
            }
            Error::Tee(Tee::COMMUNICATION) => (
                Code::Unreachable,
                "; if `ravelin tee` shows it dead, run `ravelin tee restart trusted-os`",
            ),
            Error::App(Tee::BUSY) => (
                Code::Failed,
                "; it has too many sessions, so end some of its clients",
            ),
            Error::App(Tee::STORAGE_NO_SPACE) => (
                Code::Failed,
                "; make room on the supplicant's disk, or see `ravelin tee usage`",
            ),
            Error::App(Tee::STORAGE_NOT_AVAILABLE) if crate::tee::mount::is_read_only() => (
                Code::Failed,
                "; secure storage is unavailable: the supplicant's disk is read-only, so remount \
                 it for writing, or see `dmesg` for a disk error",
            ),
            Error::App(Tee::STORAGE_NOT_AVAILABLE) => (
                Code::Failed,
                "; secure storage is unavailable: `ravelin log` has the reason, and `ravelin tee \
                 mount` mounts its disk",
            ),
            Error::App(Tee::CORRUPT_OBJECT) | Error::Tee(_) => {
                (Code::Failed, "; `ravelin log` has the reason")
            }
            _ => (Code::Failed, ""),
        };
        Self::new(code, format!("{error}{advice}"))
    }
}
