//! `ravelin kv`.

mod bench;
mod workload;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use ravelin_kv::{DELETE, GET, LARGEST_VALUE, LONGEST_KEY, PERSISTENT, PUT, QUOTA, TOTAL_QUOTA};
use ravelin_tee_client::{Code as Tee, Error, Login, Parameter, Session};

use crate::failure::{Code, Failure};
use crate::files;
use crate::trusted_app::{self, Storage};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Use the keys in the TEE's memory, which last until a reboot, and not those in secure storage
    #[arg(long, global = true)]
    memory: bool,
    /// Use the keys of a group that you are in, and not your own
    #[arg(long, global = true, value_name = "GID")]
    group: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a key
    Put {
        key: OsString,
        /// At most 1 MiB. Without it, the value is the input
        value: Option<OsString>,
    },
    /// Print a key's value, byte for byte
    Get {
        key: OsString,
        /// Write the value there
        #[arg(long, value_name = "FILE")]
        out: Option<OsString>,
    },
    /// Remove a key
    Delete { key: OsString },
    /// Time PUT, GET, DEL, MIX20 and MIX50 over each kind of shared memory
    Bench,
}

pub fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    let place = if arguments.memory { 0 } else { PERSISTENT };
    let login = arguments.group.map_or(Login::User, Login::Group);
    let (command, key) = match &arguments.action {
        Action::Put { key, .. } => (PUT, key),
        Action::Get { key, .. } => (GET, key),
        Action::Delete { key } => (DELETE, key),
        Action::Bench => return bench::run(&open(login, 0)?, json),
    };
    if !(1..=LONGEST_KEY).contains(&key.len()) {
        return Err(Failure::usage(format!(
            "a key has 1 to {LONGEST_KEY} bytes"
        )));
    }
    let session = open(login, place)?;
    let call =
        |data: Parameter| session.invoke(command | place, [Parameter::Input(key.as_bytes()), data]);
    let explain = |error| explain(error, &key.to_string_lossy(), place);
    match &arguments.action {
        Action::Put { value, .. } => {
            let value = value.as_ref().map_or_else(
                || files::read(None, LARGEST_VALUE),
                |it| Ok(it.as_bytes().to_vec()),
            )?;
            call(Parameter::Input(&value)).map(drop).map_err(explain)
        }
        Action::Get { out, .. } => {
            let mut value = vec![0; 4096];
            let answers = loop {
                match call(Parameter::Output(&mut value)) {
                    Err(Error::ShortBuffer(size)) if size > value.len() => value.resize(size, 0),
                    result => break result.map_err(explain)?,
                }
            };
            files::write(out.as_deref(), &value[..answers.length(1)], json)
        }
        _ => call(Parameter::None).map(drop).map_err(explain),
    }
}

fn open(login: Login, place: u32) -> Result<Session, Failure> {
    let storage = if place == PERSISTENT {
        Storage::Needed
    } else {
        Storage::Unused
    };
    trusted_app::open("kv", ravelin_kv::UUID, login, storage)
}

fn explain(error: Error, key: &str, place: u32) -> Failure {
    let message = match (error, place) {
        (Error::App(Tee::ITEM_NOT_FOUND), 0) => format!("there is no key `{key}` in memory"),
        (Error::App(Tee::ITEM_NOT_FOUND), _) => {
            format!("there is no key `{key}` in secure storage")
        }
        (Error::App(Tee::STORAGE_NO_SPACE), 0) => format!(
            "a login can keep {} MiB in memory, and all together {}; delete some keys",
            QUOTA >> 20,
            TOTAL_QUOTA >> 20
        ),
        (Error::App(Tee::OUT_OF_MEMORY), _) => {
            "the store's memory is full; delete some keys with --memory".into()
        }
        (error, _) => return error.into(),
    };
    Failure::new(Code::Failed, message)
}
