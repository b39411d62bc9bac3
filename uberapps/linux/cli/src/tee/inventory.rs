//! The actions of `ravelin tee` that the trusted OS's own inventory service carries out.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ravelin_abi::trusted_os::inventory::{self, *};
use ravelin_abi::trusted_os::{Quota, TaUsage};
use ravelin_tee_client::Parameter::{Input, Output, Value};
use ravelin_tee_client::{Code as Tee, Context, Error, Login, Session, Uuid, lacks_supplicant};
use serde_json::json;
use zerocopy::{FromZeros, IntoBytes};

use crate::failure::{Code, Failure};
use crate::optee_store::{self, Object};
use crate::trusted_app::{NO_SUPPLICANT, no_supplicant};
use crate::update::ta_name;
use crate::{files, json};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show the memory, sessions and storage of each trusted application, and their quota
    Usage,
    /// Store the key that decrypts encrypted .ta files
    SetTaKey {
        /// A file with its 64 hexadecimal digits [default: standard input]
        file: Option<OsString>,
        /// It is for files that were made with `--enc-key-type SHDR_ENC_KEY_CLASS_WIDE`
        #[arg(long)]
        class_wide: bool,
    },
    /// Copy into secure storage a store that OP-TEE wrote, which is left as it is
    Import {
        /// The directory that holds its dirf.db
        directory: PathBuf,
        /// A file with its device's hardware unique key, in hexadecimal, or - for standard input
        #[arg(long, value_name = "FILE")]
        hardware_key: OsString,
        /// Erase the objects that its trusted applications already have here
        #[arg(long)]
        replace: bool,
    },
}

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    match action {
        Action::Usage => usage(json),
        Action::Import {
            directory,
            hardware_key,
            replace,
        } => import(
            &directory,
            &read_key(Some(&hardware_key), &[16, 32])?,
            replace,
            json,
        ),
        Action::SetTaKey { file, class_wide } => {
            let key = read_key(file.as_deref(), &[32])?;
            let parameters = [Input(&key), Value(class_wide.into(), 0)];
            Ok(connect_to_store()?
                .invoke(SET_TA_KEY, parameters)
                .map(drop)?)
        }
    }
}

fn connect() -> Result<Session, Failure> {
    match Context::open()?.session(Uuid::from_text(inventory::NAME), Login::User) {
        Err(Error::Tee(Tee::ACCESS_DENIED)) => Err(Failure::new(Code::Denied, "run this as root")),
        session => Ok(session?),
    }
}

fn connect_to_store() -> Result<Session, Failure> {
    let session = connect()?;
    (!lacks_supplicant())
        .then_some(session)
        .ok_or_else(no_supplicant)
}

/// Reads a key that has one of these sizes, in hexadecimal.
fn read_key(file: Option<&OsStr>, sizes: &[usize]) -> Result<Vec<u8>, Failure> {
    let text = files::read(file, 1024)?;
    let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let key = hex::decode(digits.trim_ascii()).ok();
    key.filter(|key| sizes.contains(&key.len())).ok_or_else(|| {
        let counts = Vec::from_iter(sizes.iter().map(|size| (2 * size).to_string()));
        let (title, counts) = (files::title(file), counts.join(" or "));
        Failure::usage(format!(
            "{title} must hold the key as {counts} hexadecimal digits"
        ))
    })
}

fn usage(json: bool) -> Result<(), Failure> {
    let session = connect()?;
    let (mut rows, mut quota) = (vec![TaUsage::default(); MOST_OWNERS], Quota::new_zeroed());
    let mut ask = |counts_storage: bool| {
        let parameters = [
            Output(rows.as_mut_bytes()),
            Output(quota.as_mut_bytes()),
            Value(counts_storage.into(), 0),
        ];
        session
            .invoke(USAGE, parameters)
            .map(|it| it.length(0) / size_of::<TaUsage>())
    };
    let with_storage = match lacks_supplicant() {
        true => Err(NO_SUPPLICANT.to_owned()),
        false => ask(true).map_err(|error| Failure::from(error).message),
    };
    let has_storage = with_storage.is_ok();
    let count = with_storage.or_else(|reason| {
        eprintln!("ravelin: warning: storage is not counted: {reason}");
        ask(false)
    })?;
    rows.truncate(count);

    let stored = |number: u64| has_storage.then_some(number);
    if json {
        let tas = rows.iter().map(|row| {
            json!({
                "uuid": Uuid(row.uuid).to_string(), "name": ta_name(Uuid(row.uuid)),
                "memory": row.memory, "sessions": row.sessions,
                "storage": stored(row.storage), "objects": stored(row.objects),
            })
        });
        let Quota {
            memory,
            sessions,
            storage,
        } = quota;
        let quota = json!({ "memory": memory, "sessions": sessions, "storage": storage });
        json::print(&json!({ "quota": quota, "tas": Vec::from_iter(tas) }));
        return Ok(());
    }
    let kib = |size: u64| size.div_ceil(1024);
    let print = |name: &str, cells: [Option<u64>; 4]| {
        let [a, b, c, d] = cells.map(|cell| cell.map_or("-".into(), |number| number.to_string()));
        println!("{name:36}  {a:>10}  {b:>8}  {c:>10}  {d:>7}");
    };
    println!("{:36}  MEMORY KiB  SESSIONS  STORED KiB  OBJECTS", "TA");
    for row in &rows {
        let (memory, storage) = (Some(kib(row.memory)), stored(kib(row.storage)));
        print(
            &ta_name(Uuid(row.uuid)),
            [memory, Some(row.sessions), storage, stored(row.objects)],
        );
    }
    let (memory, storage) = (Some(kib(quota.memory)), Some(kib(quota.storage)));
    print(
        "quota of each",
        [memory, Some(quota.sessions), storage, None],
    );
    Ok(())
}

/// Checks all of the store, and that the TEE will take it, before it changes anything.
fn import(directory: &Path, key: &[u8], replaces: bool, json: bool) -> Result<(), Failure> {
    let failed = |message: String| Failure::new(Code::Failed, message);
    let objects = optee_store::read(directory, key).map_err(failed)?;
    let mut tas = BTreeMap::<Uuid, Vec<&Object>>::new();
    for object in objects.iter().filter(|object| object.ta != Uuid::NIL) {
        tas.entry(object.ta).or_default().push(object);
    }
    let session = connect_to_store()?;
    let begin = |ta: Uuid, erases: bool| {
        let answer = session.invoke(BEGIN_IMPORT, [Input(&ta.0), Value(erases.into(), 0)]);
        answer
            .map(|it| it.value(1).0 != 0)
            .map_err(|error| refusal(ta, error))
    };
    let put = |object: &Object, is_for_real: bool| {
        let Object { ta, name, contents } = object;
        let parameters = [
            Input(&ta.0),
            Input(name),
            Input(contents),
            Value(is_for_real.into(), 0),
        ];
        session
            .invoke(IMPORT_OBJECT, parameters)
            .map(drop)
            .map_err(|error| {
                let Failure { code, message } = refusal(*ta, error);
                Failure::new(
                    code,
                    format!("the object `{}`: {message}", name.escape_ascii()),
                )
            })
    };
    for (&ta, objects) in &tas {
        if begin(ta, false)? && !replaces {
            let name = ta_name(ta);
            return Err(failed(format!(
                "the TA {name} already has objects here; --replace erases them"
            )));
        }
        objects.iter().try_for_each(|object| put(object, false))?;
    }

    // Versions come first, so that no TA that OP-TEE would refuse ever gets the objects.
    for object in &objects {
        for (record, is_subkey) in [("ta_ver.db", 0), ("subkey_ver.db", 1)] {
            for (ta, version) in optee_store::versions(object, record).filter(|it| it.1 != 0) {
                let answer =
                    session.invoke(IMPORT_VERSION, [Input(&ta.0), Value(version, is_subkey)]);
                answer.map_err(|error| refusal(ta, error))?;
            }
        }
    }
    for (&ta, objects) in &tas {
        begin(ta, true)?;
        objects
            .iter()
            .try_for_each(|object| put(object, true))
            .map_err(|Failure { code, message }| {
                Failure::new(
                    code,
                    format!("{message}. Then run this again, with --replace"),
                )
            })?;
        session.invoke(END_IMPORT, [Input(&ta.0)])?;
        if !json {
            println!("imported {} objects of {}", objects.len(), ta_name(ta));
        }
    }
    if json {
        let row = |(ta, objects): (&Uuid, &Vec<_>)| json!({ "uuid": ta.to_string(), "objects": objects.len() });
        json::print(&Vec::from_iter(tas.iter().map(row)));
    }
    Ok(())
}

fn refusal(ta: Uuid, error: Error) -> Failure {
    let problem = match error {
        Error::Tee(Tee::ACCESS_DENIED) => {
            let advice =
                "this image allows no import; set trusted-os.allow-store-import in board.toml";
            return Failure::new(Code::Denied, advice);
        }
        Error::Tee(Tee::STORAGE_NOT_AVAILABLE) => {
            let advice = "secure storage is unavailable: `ravelin log` has the reason. If OP-TEE's \
                          files are in the supplicant's directory, move them to another";
            return Failure::new(Code::Failed, advice);
        }
        Error::Tee(Tee::BUSY) => "is running; run `ravelin tee restart trusted-os` first",
        Error::Tee(Tee::BAD_PARAMETERS) => "has a UUID that only Ravelin's own apps may have",
        Error::Tee(Tee::BAD_FORMAT | Tee::NOT_SUPPORTED) => {
            "has a key that the TEE lacks or finds invalid; delete it under OP-TEE"
        }
        Error::Tee(Tee::STORAGE_NO_SPACE) => {
            "does not fit; make room on the supplicant's disk, or raise trusted-os.quota.storage"
        }
        error => return error.into(),
    };
    Failure::new(Code::Failed, format!("the TA {} {problem}", ta_name(ta)))
}
