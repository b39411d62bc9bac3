//! A store's directory and its header, with errors that name it.

use std::io;
use std::path::Path;
use std::time::Duration;

use ravelin_encfs::protocol::{Anchor, Header, Policy, command};
use ravelin_encfs_linux::{Directory, TrustedApp, anchor, header};
use ravelin_tee_client::{Code as Tee, Error};
use zerocopy::FromBytes;

use super::anchor::Anchors;
use super::failed;
use super::header_lock::HeaderLock;
use crate::failure::{Code, Failure};
use crate::utpm::pins;
use crate::utpm::session::explain;

/// How long another command may keep the header. A mount has it while it reads the catalog.
const HEADER_PATIENCE: Duration = Duration::from_secs(300);

pub struct Store<'a> {
    pub path: &'a Path,
    pub directory: Directory,
    /// Only the copies of the header that this allows are used.
    preferred: Anchor,
    header_lock: Option<HeaderLock>,
}

impl<'a> Store<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Failure> {
        let directory = Directory::open(path).map_err(|error| failure(path, error))?;
        Ok(Self {
            path,
            directory,
            preferred: Anchor::default(),
            header_lock: None,
        })
    }

    /// Keeps other commands from changing the header. Call it before reading one that may be written.
    pub fn lock_header(&mut self) -> Result<(), Failure> {
        if self.header_lock.is_none() {
            let lock = HeaderLock::take(self.path, HEADER_PATIENCE);
            self.header_lock = Some(lock.map_err(|error| self.failure(error))?);
        }
        Ok(())
    }

    /// Lets `reseal` work on a store that stays open.
    pub fn unlock_header(&mut self) {
        self.header_lock = None;
    }

    pub fn failure(&self, error: io::Error) -> Failure {
        failure(self.path, error)
    }

    /// Another handle on the directory, which shares its lock.
    pub fn disk(&self) -> Result<Directory, Failure> {
        self.directory
            .try_clone()
            .map_err(|error| self.failure(error))
    }

    /// The copies of the header that this release can read. There is at least one.
    fn headers(&mut self) -> Result<Vec<(Header, Vec<u8>)>, Failure> {
        let copies = header::read(&mut self.directory).map_err(|error| self.failure(error))?;
        let parse = |copy: Vec<u8>| Some((Header::read_from_prefix(&copy).ok()?.0, copy));
        let (known, others): (Vec<_>, _) = copies
            .into_iter()
            .filter(|copy| self.preferred.allows(copy))
            .filter_map(parse)
            .partition(|(header, _)| header.policy.is_known());
        let reason = match others
            .iter()
            .find(|(header, _)| header.policy.magic == Policy::MAGIC)
        {
            _ if !known.is_empty() => return Ok(known),
            Some((Header { policy, .. }, _)) => {
                format!("has format {}, which needs a later release", policy.version)
            }
            None => {
                "is not a store, or has lost its header; a new store needs a new or empty directory"
                    .into()
            }
        };
        Err(failed(format!("{} {reason}", self.path.display())))
    }

    /// Uses only the copy of the header that the anchor names from here on, if it has that copy.
    pub fn prefer(&mut self, anchor: Anchor) -> Result<bool, Failure> {
        let has_copy = self.headers()?.iter().any(|(_, copy)| anchor.allows(copy));
        if has_copy {
            self.preferred = anchor;
        }
        Ok(has_copy)
    }

    /// The first copy of the header, whether or not it opens here.
    pub fn first_header(&mut self) -> Result<Vec<u8>, Failure> {
        Ok(self.headers()?.swap_remove(0).1)
    }

    /// What both copies of the header say. Only opening it shows that to be true.
    pub fn header(&mut self) -> Result<Header, Failure> {
        match self.headers()?[..] {
            [(first, _), (second, _)] if first.name() != second.name() => Err(failed(format!(
                "in {}, header.0 has the name {} and header.1 has {}; mount the store to mend \
                 them, or move the one that is wrong out of it",
                self.path.display(),
                hex::encode(first.name()),
                hex::encode(second.name()),
            ))),
            ref headers => Ok(headers[0].0),
        }
    }

    /// Whether this header opens here, but with a key that does not fit the catalog.
    fn is_foreign(&self, header: &[u8]) -> Result<bool, Failure> {
        let app = super::open()?;
        if app.call(command::OPEN, [header, &[]]).is_err() {
            return Ok(false);
        }
        let fits = header::fits(Box::new(self.disk()?), Box::new(app));
        Ok(!fits.map_err(|error| self.failure(error))?)
    }

    /// Runs a command on the first copy of the header that the TA takes. Returns that copy too.
    pub fn call(
        &mut self,
        app: &TrustedApp,
        command: u32,
        second: &[u8],
    ) -> Result<(Vec<u8>, Vec<u8>), Failure> {
        let (mut headers, mut failures) = (self.headers()?, Vec::new());
        // Another store's header would be taken too, and then be copied over this store's own.
        if let [(_, first), (_, second)] = &headers[..] {
            match [self.is_foreign(first)?, self.is_foreign(second)?] {
                [true, false] => _ = headers.remove(0),
                [false, true] => _ = headers.remove(1),
                _ => {}
            }
        }
        for (Header { policy, .. }, header) in headers {
            match app.call(command, [&header, second]) {
                Ok(answer) => return Ok((header, answer)),
                Err(error) => failures.push(self.explain(error, &policy, &header)),
            }
        }
        Err(failures.swap_remove(0))
    }

    pub fn explain(&self, error: Error, policy: &Policy, header: &[u8]) -> Failure {
        let title = format!("the key of {}", self.path.display());
        let is_lost = matches!(error, Error::App(Tee::MAC_INVALID | Tee::ACCESS_DENIED));
        let mut failure = match error {
            Error::App(Tee::ITEM_NOT_FOUND) => Failure::new(
                Code::NotInImage,
                "encfs needs utpm; add it to trusted-os.apps in board.toml",
            ),
            Error::App(Tee::MAC_INVALID) => failed(format!(
                "cannot use {title}: it is another device's, or the header is damaged"
            )),
            error => explain(error, &title, blob(header)),
        };
        if is_lost && policy.owner().is_some() {
            failure.message += "; its owner can recover it, with `ravelin encfs request`";
        }
        failure
    }

    pub fn set_header(&mut self, header: &[u8]) -> Result<(), Failure> {
        header::write(&mut self.directory, header).map_err(|error| self.failure(error))
    }

    /// Replaces the header, in the anchor too.
    pub fn replace_header(
        &mut self,
        anchors: Option<&mut Anchors>,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), Failure> {
        match anchors {
            Some(anchors) => anchor::replace_header(&mut self.directory, anchors, old, new)
                .map_err(|error| self.failure(error)),
            None => self.set_header(new),
        }?;
        self.record_pin(new, old);
        Ok(())
    }

    /// Tells `ravelin update` of a header that is bound to boot PCRs, in place of another.
    pub fn record_pin(&self, header: &[u8], replaced: &[u8]) {
        pins::record(self.path, blob(header), blob(replaced));
    }
}

/// The micro-TPM's part of a header.
fn blob(header: &[u8]) -> &[u8] {
    header.get(size_of::<Header>()..).unwrap_or_default()
}

pub fn failure(path: &Path, error: io::Error) -> Failure {
    failed(format!("cannot use {}: {error}", path.display()))
}
