//! `ravelin key`: keys in the TEE, for TLS and for sshd.

mod agent;
mod formats;
mod keyring;
mod output;
mod signer;
mod ssh;
mod subject;
mod user;

use std::fs;
use std::path::{Path, PathBuf};

use ravelin_utpm::keys::{self, LONGEST_NAME};
use ravelin_utpm::sha256;
use serde::Serialize;

use self::keyring::{Key, Keyring};
use self::subject::Subject;
pub use self::user::User;
use crate::failure::{Code, Failure};
use crate::json;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a P-256 key unless it exists, and write NAME.key, NAME.csr and NAME.pub
    New {
        #[arg(value_parser = parse_name)]
        name: String,
        /// The only user who may use it, by name or number. Without it, you
        #[arg(long, value_parser = User::parse)]
        user: Option<User>,
        /// The certificate request's subject, as /O=Acme/CN=pump or CN=pump,O=Acme. Without it, CN=NAME
        #[arg(long, value_parser = Subject::parse)]
        subject: Option<Subject>,
        /// Where the files go
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// List your keys, or for root everyone's
    List,
    /// Destroy a key for good
    Delete {
        #[arg(value_parser = parse_name)]
        name: String,
        /// Whose it is, if several users have a key of that name
        #[arg(long, value_parser = User::parse)]
        user: Option<User>,
    },
    /// Make the SSH host key unless it exists, and sign with it for sshd
    SshAgent {
        /// Where to listen: sshd's HostKeyAgent
        #[arg(long, value_name = "PATH")]
        socket: PathBuf,
        /// Where to write the public key: sshd's HostKey
        #[arg(long, value_name = "FILE")]
        public: PathBuf,
    },
    /// Make one signature for the agent
    #[command(hide = true)]
    SshSign,
}

#[derive(Serialize)]
struct KeyJson<'a> {
    name: &'a str,
    user: String,
    uid: u32,
    /// Of the public key's DER.
    sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<[String; 3]>,
}

impl<'a> KeyJson<'a> {
    fn of(key: &'a Key) -> Self {
        Self {
            name: &key.name,
            user: key.user().to_string(),
            uid: key.user().0,
            sha256: hex::encode(sha256(&[&formats::public_key(&key.point)])),
            created: None,
            files: None,
        }
    }
}

pub fn parse_name(text: &str) -> Result<String, String> {
    let name = keys::is_name(text.as_bytes()).then(|| text.into());
    name.ok_or_else(|| {
        format!(
            "it takes up to {LONGEST_NAME} letters, digits, dots, dashes and underscores, \
             starting with a letter or a digit"
        )
    })
}

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    match action {
        Action::New {
            name,
            user,
            subject,
            out,
        } => {
            let subject = subject.unwrap_or_else(|| Subject::common_name(&name));
            new(
                &name,
                user.unwrap_or_else(User::current),
                &subject,
                &out,
                json,
            )
        }
        Action::List => list(json),
        Action::Delete { name, user } => delete(&name, user, json),
        Action::SshAgent { socket, public } => agent::run(&socket, &public),
        Action::SshSign => signer::serve(),
    }
}

/// A quote that vouches for a key.
pub fn quote(nonce: &[u8], name: &str, user: Option<User>) -> Result<Vec<u8>, Failure> {
    let mut keyring = Keyring::open()?;
    let key = keyring.find(name, user)?;
    keyring.quote(nonce, &key)
}

fn new(name: &str, user: User, subject: &Subject, out: &Path, json: bool) -> Result<(), Failure> {
    user.check_permitted()?;
    let mut keyring = Keyring::open()?;
    let paths = ["key", "csr", "pub"].map(|kind| out.join(format!("{name}.{kind}")));
    check_replaceable(&keyring, &paths[0], name, user)?;
    output::prepare_directory(out, user)?;

    let (key, created) = keyring.get_or_make(name, user)?;
    let request =
        formats::certificate_request(subject, &key.point, |digest| keyring.sign(&key, digest))?;
    let public = formats::pem("PUBLIC KEY", &formats::public_key(&key.point));
    // The id in the key's file keeps other users from planting an object that its URI matches.
    let contents = [
        (formats::key_file(&key), 0o600),
        (request, 0o644),
        (public, 0o644),
    ];
    for (path, (text, mode)) in paths.iter().zip(contents) {
        output::replace(path, &text, mode, user)?;
    }

    let files = paths.map(|path| path.display().to_string());
    if json {
        json::print(&KeyJson {
            created: Some(created),
            files: Some(files),
            ..KeyJson::of(&key)
        });
    } else {
        let verb = if created { "Made" } else { "Kept" };
        println!(
            "{verb} the key {name} for {user}, and wrote {}",
            files.join(", ")
        );
    }
    Ok(())
}

/// Refuses to write over a software key, or over the file of another user's key.
fn check_replaceable(
    keyring: &Keyring,
    path: &Path,
    name: &str,
    user: User,
) -> Result<(), Failure> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(());
    }
    let problem = match formats::user_of_key_file(&output::read(path)?) {
        None => "is not from `ravelin key`, and may be a key: move it".into(),
        Some(other) if other != user && keyring.get(name, other)?.is_some() => {
            format!("is for {other}'s key: pass --user {other}")
        }
        Some(_) => return Ok(()),
    };
    let message = format!("{} {problem}, or choose another --out", path.display());
    Err(Failure::new(Code::Failed, message))
}

fn list(json: bool) -> Result<(), Failure> {
    let keys = Keyring::open()?.list(None)?;
    let rows = Vec::from_iter(keys.iter().map(KeyJson::of));
    if json {
        json::print(&rows);
        return Ok(());
    }
    let width = rows.iter().map(|row| row.name.len()).fold(4, usize::max);
    println!("{:width$}  {:12}  SHA-256", "NAME", "USER");
    for row in rows {
        println!("{:width$}  {:12}  {}", row.name, row.user, row.sha256);
    }
    Ok(())
}

fn delete(name: &str, user: Option<User>, json: bool) -> Result<(), Failure> {
    let keyring = Keyring::open()?;
    let key = keyring.find(name, user)?;
    keyring.delete(&key)?;
    match json {
        true => json::print(&KeyJson::of(&key)),
        false => println!("Deleted {}'s key {name}", key.user()),
    }
    Ok(())
}
