//! `ravelin encfs mount`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64ct::{Base64, Encoding};
use ravelin_encfs::protocol::{Policy, command};
use ravelin_encfs_linux::{Mount, Options, TrustedApp, Volume};
use ravelin_tee_client::{Code as Tee, Error};
use zerocopy::{FromBytes, IntoBytes};

use super::anchor::Anchors;
use super::failed;
use super::opening::{self, Unlocked};
use super::store::{Store, failure};
use crate::daemon;
use crate::failure::{Code, Failure};
use crate::files;
use crate::json::{self, Object};
use crate::utpm::PUBLIC_KEY_PREFIX;
use crate::utpm::session::parse_pcrs;

/// How long the process of a mount that has ended may take over its last commit.
const LAST_COMMIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    store: PathBuf,
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Wrap a copy of a new key to the owner's public key
    #[arg(long, value_name = "PEM")]
    recovery_key: Option<OsString>,
    /// Bind a new key to `signer` (the default), `boot`, a list such as 0-7,9, or `none`
    #[arg(long, value_parser = parse_pcrs)]
    pcrs: Option<u32>,
    /// Return only once DIR is unmounted
    #[arg(long)]
    foreground: bool,
    /// Write nothing to STORE
    #[arg(long)]
    read_only: bool,
    /// Do without secure storage, and so accept an older copy of STORE
    #[arg(long)]
    no_anchor: bool,
}

/// What the command line asks of the store's policy.
#[derive(Clone, Copy)]
struct PolicyOptions {
    owner: Option<[u8; 32]>,
    pcrs: Option<u32>,
}

impl PolicyOptions {
    fn read(owner: Option<&OsStr>, pcrs: Option<u32>) -> Result<Self, Failure> {
        let read = |file| {
            let text = files::read(Some(file), 64 << 10)?;
            public_key(&String::from_utf8_lossy(&text)).ok_or_else(|| {
                failed(format!(
                    "{} is not an Ed25519 public key in PEM form: use the .pub file from `cargo xtask \
                     keygen`, and keep the private key off the device",
                    file.display()
                ))
            })
        };
        Ok(Self {
            pcrs,
            owner: owner.map(read).transpose()?,
        })
    }

    fn are_met_by(&self, policy: &Policy) -> bool {
        self.owner.is_none_or(|owner| policy.owner() == Some(owner))
            && self.pcrs.is_none_or(|pcrs| policy.pcrs == pcrs)
    }
}

fn public_key(pem: &str) -> Option<[u8; 32]> {
    let (_, rest) = pem.split_once("-----BEGIN PUBLIC KEY-----")?;
    let text: String = rest.split_once("-----END")?.0.split_whitespace().collect();
    let key = Base64::decode_vec(&text)
        .ok()?
        .strip_prefix(&PUBLIC_KEY_PREFIX)?
        .try_into();
    // Zeros would mean a store without a recovery copy.
    key.ok().filter(|key| *key != [0; 32])
}

pub fn mount(arguments: &Arguments, json: bool) -> Result<(), Failure> {
    let (path, directory) = (arguments.store.as_path(), arguments.directory.as_path());
    let (is_read_only, skips_anchor) = (arguments.read_only, arguments.no_anchor);
    let wanted = PolicyOptions::read(arguments.recovery_key.as_deref(), arguments.pcrs)?;
    // First, because memory that is shared with the TEE does not pass to a child.
    let parent = (!arguments.foreground).then(daemon::fork).transpose()?;
    daemon::survive_file_limit();
    let (mut anchors, app) = (opening::connect(skips_anchor)?, super::open()?);
    if !Path::new("/dev/fuse").exists() {
        let message =
            "there is no /dev/fuse; run `modprobe fuse`, on a kernel that has CONFIG_FUSE_FS";
        return Err(Failure::new(Code::Unreachable, message));
    }
    for path in [directory]
        .into_iter()
        .chain((!is_read_only).then_some(path))
    {
        let made = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path);
        made.map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => failed(format!(
                "{} is not a directory, or is a dead mount that needs `umount`",
                path.display()
            )),
            _ => failure(path, error),
        })?;
    }
    let (mut store, source) = take(path)?;
    store.lock_header()?;
    if !is_read_only
        && store
            .directory
            .is_empty()
            .map_err(|error| store.failure(error))?
    {
        sync_parents(path).map_err(|error| store.failure(error))?;
        create(&mut store, &app, anchors.as_mut(), wanted)?;
    }
    let mut unlocked = Unlocked::new(store, &app, anchors, false)?;
    if !Policy::read_from_prefix(&unlocked.header)
        .is_ok_and(|(policy, _)| wanted.are_met_by(&policy))
    {
        return Err(Failure::new(
            Code::Denied,
            format!(
                "{} was made with other --pcrs or another --recovery-key, and they cannot change: see \
             `ravelin encfs info`, or copy the files to a new store",
                path.display()
            ),
        ));
    }
    let options = Options {
        is_read_only,
        // Looking at what is left of a store harms nothing.
        accepts_outdated: is_read_only && skips_anchor,
        ..Options::default()
    };
    let volume = unlocked.volume(app, options)?;
    unlocked.store.unlock_header();
    let mut volume = unlocked.advance(volume);
    if let Some(error) = volume.failure().filter(|_| !is_read_only) {
        eprintln!(
            "ravelin: warning: {} cannot be written, so the mount is read-only: {error}",
            path.display()
        );
    }
    if let [first, others @ ..] = &volume.leftovers().unwrap_or_default()[..] {
        eprintln!(
            "ravelin: note: no commit accounts for {first} and {} other files in {}, as after a power \
             cut. They are kept until you run `ravelin encfs clean`",
            others.len(),
            path.display()
        );
    }
    let mut mount =
        Mount::new(volume, unlocked.store.disk()?, &source, directory).map_err(|error| {
            failed(format!(
                "cannot mount on {}: {error}; it takes root, or fusermount3",
                directory.display()
            ))
        })?;
    if json {
        json::print(&Object(&[("pid", std::process::id())]));
    }
    parent.map(daemon::Parent::release).transpose()?;
    if let Some(anchors) = unlocked.anchors {
        mount.anchor_in(Box::new(anchors));
    }
    let path = path.display();
    mount
        .serve(|verb, error| daemon::log(&format!("cannot {verb} {path}: {error}")))
        .map_err(|error| failed(format!("cannot commit {path}: {error}")))
        .inspect_err(|failure| daemon::syslog(&failure.message))
}

/// Makes the path to a new store durable. Any directory on it may be new too.
fn sync_parents(path: &Path) -> std::io::Result<()> {
    let (path, device) = (path.canonicalize()?, path.metadata()?.dev());
    // One that we may not read is not one that we made.
    for parent in path.ancestors().skip(1).flat_map(fs::File::open) {
        if parent.metadata()?.dev() == device {
            parent.sync_all()?;
        }
    }
    Ok(())
}

/// Returns once the store's server has gone, and fails unless it committed everything.
pub fn wait(path: &Path) -> Result<(), Failure> {
    let (mut store, _) = take(path)?;
    match Volume::is_committed(&mut store.directory).map_err(|error| store.failure(error))? {
        true => Ok(()),
        false => Err(failed(format!(
            "the server of {} was killed, or its last commit failed and the system log says why; \
             mount it again to commit what its journal holds",
            path.display()
        ))),
    }
}

/// Locks a store, once the server of a mount that has ended lets go. Returns its source name too.
pub fn take(path: &Path) -> Result<(Store<'_>, String), Failure> {
    let store = Store::open(path)?;
    let source = source_name(&path.canonicalize().map_err(|error| store.failure(error))?);
    let start = Instant::now();
    // A store that is mounted over itself hides its lock.
    while is_mounted(&source)
        || !store
            .directory
            .try_lock()
            .map_err(|error| store.failure(error))?
    {
        let name = path.display();
        if is_mounted(&source) {
            return Err(failed(format!("{name} is mounted; unmount it first")));
        } else if start.elapsed() > LAST_COMMIT {
            return Err(failed(format!(
                "{name} is locked: its server is still committing, or serves files that are still \
                 open or a mount under another name or namespace; end those and try again"
            )));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok((store, source))
}

/// What the table of mounts calls a store. Neither it nor fusermount's options need it escaped.
fn source_name(path: &Path) -> String {
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let bytes = path.as_os_str().as_encoded_bytes();
    format!("encfs:{}", String::from_iter(bytes.iter().map(encode)))
}

fn is_mounted(source: &str) -> bool {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    mounts
        .lines()
        .any(|line| line.split(' ').next() == Some(source))
}

fn create(
    store: &mut Store,
    app: &TrustedApp,
    anchors: Option<&mut Anchors>,
    wanted: PolicyOptions,
) -> Result<(), Failure> {
    let policy = Policy::new(wanted.pcrs.unwrap_or(Policy::SIGNER), wanted.owner);
    let header = app
        .call(command::CREATE, [policy.as_bytes(), &[]])
        .map_err(|error| match error {
            Error::App(Tee::BAD_PARAMETERS) => {
                failed("--recovery-key is damaged: it is not a usable Ed25519 key".into())
            }
            error => store.explain(error, &policy, &[]),
        })?;
    // A mount that is refused for want of secure storage leaves no store behind.
    if let Some(anchors) = anchors {
        anchors.select(&header)?;
        anchors.load()?;
    }
    if wanted.owner.is_none() {
        eprintln!(
            "ravelin: warning: without --recovery-key, the new store is lost with this device"
        );
    }
    store.set_header(&header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_cannot_add_a_mount_option() {
        assert_eq!(source_name(Path::new("/a b,suid")), "encfs:/a%20b%2Csuid");
    }

    #[test]
    fn only_a_public_key_is_read_whatever_its_line_ends() {
        let der = Base64::encode_string(&[&PUBLIC_KEY_PREFIX[..], &[7; 32]].concat());
        let pem = format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n");
        assert_eq!(public_key(&pem), Some([7; 32]));
        assert_eq!(
            public_key(&format!("\u{feff}{}", pem.replace('\n', "\r\n"))),
            Some([7; 32])
        );
        assert_eq!(public_key(&pem.replace("PUBLIC", "PRIVATE")), None);
        assert_eq!(public_key(&pem.replace("MCow", "MCox")), None);
    }
}
