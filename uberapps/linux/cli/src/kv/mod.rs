//! `ravelin kv`.

mod bench;
mod workload;

use std::os::unix::ffi::OsStrExt;

use ravelin_kv::{DELETE, GET, LARGEST_VALUE, LONGEST_KEY, PERSISTENT, PUT, QUOTA, TOTAL_QUOTA};
use ravelin_tee_client::{Code as Tee, Error, Login, Parameter, Session};

use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::trusted_app::{self, Storage};
use crate::{Command, files};

pub const COMMAND: Command = Command {
    name: "kv",
    summary: "Keeps values in the TEE, apart for each user",
    help: "\
Usage: ravelin kv ACTION [OPTIONS]

  put KEY [VALUE]      Set a key, to the input if no value is given. At most 1 MiB
  get KEY              Print its value, byte for byte
  delete KEY           Remove it
  bench                Time PUT, GET, DEL, MIX20 and MIX50 over each kind of shared memory

  --memory        Use the keys in the TEE's memory, which last until a reboot, and not
                  those in secure storage
  --group GID     Use the keys of a group that you are in, and not your own
  --out FILE      Write the value there",
    run,
};

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let place = if arguments.flag("--memory") {
        0
    } else {
        PERSISTENT
    };
    let login = arguments
        .number("--group")?
        .map_or(Login::User, Login::Group);
    let (out, action) = (
        arguments.option("--out"),
        arguments.word().unwrap_or_default(),
    );
    let (key, value) = (arguments.operand(), arguments.operand());
    arguments.finish()?;
    let (command, key) = match (action.as_str(), &key, &value, &out) {
        ("put", Some(key), _, None) => (PUT, key),
        ("get", Some(key), None, _) => (GET, key),
        ("delete", Some(key), None, None) => (DELETE, key),
        ("bench", None, None, None) => return bench::run(&open(login, 0)?, json),
        _ => return Err(COMMAND.misused(&action)),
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
    match command {
        PUT => {
            let value = value.map_or_else(
                || files::read(None, LARGEST_VALUE),
                |it| Ok(it.into_encoded_bytes()),
            )?;
            call(Parameter::Input(&value)).map(drop).map_err(explain)
        }
        GET => {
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
