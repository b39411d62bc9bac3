//! Writes an update's root beside the running one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use ravelin_boot_slots::Slot;
use ravelin_signed_image::Root;
use ravelin_units::device::ONLINE_MARK;
use sha2::{Digest, Sha512};

use super::progress::Progress;
use super::stream::{Stream, damaged};
use crate::device::root_device;
use crate::failure::{Code, Failure};

const PIECE_SIZE: usize = 1 << 20;
/// The hypervisor needs a pause in Linux's writes for its own, and progress should be real.
const PIECES_BETWEEN_SYNCS: usize = 8;

/// A place on the card that is known to have room for the root.
pub struct Destination {
    partition: File,
    root: Root,
}

fn unwritable(error: io::Error) -> Failure {
    Failure::new(Code::Failed, format!("cannot write its root: {error}"))
}

impl Destination {
    pub fn open(slot: Slot, root: Root) -> Result<Self, Failure> {
        let mut options = File::options();
        // With this flag, Linux refuses a partition that is in use.
        let opened = options
            .read(true)
            .write(true)
            .custom_flags(libc::O_EXCL)
            .open(root_device(slot));
        let mut partition = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::new(
                Code::Denied,
                "it has a root, and this system has no room for one; flash a card of `cargo xtask image --debian`",
            ),
            _ => unwritable(error),
        })?;
        let room = partition.seek(SeekFrom::End(0)).map_err(unwritable)?;
        if root.size() > room {
            let (size, room) = (root.size().div_ceil(1 << 20), room >> 20);
            let message = format!(
                "its root takes {size} MiB, and the card has room for {room} MiB; build it with fewer packages"
            );
            return Err(Failure::new(Code::Denied, message));
        }
        partition.rewind().map_err(unwritable)?;
        Ok(Self { partition, root })
    }

    /// Succeeds once the root is on the card, and is the one that the image vouches for. `done` is
    /// how much of the update came before it.
    pub fn write(
        mut self,
        stream: &mut Stream,
        done: u64,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        let (size, mut hash, mut buffer) = (self.root.size(), Sha512::new(), vec![0; PIECE_SIZE]);
        for (index, offset) in (1..).zip((0..size).step_by(PIECE_SIZE)) {
            let piece = &mut buffer[..(size - offset).min(PIECE_SIZE as u64) as usize];
            stream.fill(piece)?;
            hash.update(&piece);
            self.partition.write_all(piece).map_err(unwritable)?;
            if index % PIECES_BETWEEN_SYNCS == 0 {
                self.partition.sync_all().map_err(unwritable)?;
            }
            progress.show(done + offset + piece.len() as u64);
        }
        self.partition.sync_all().map_err(unwritable)?;
        if hash.finalize()[..] != self.root.digest {
            return Err(damaged("its root is damaged"));
        }
        // dm-verity checks only what is read, so a bad block could outlast the trial boot.
        if self.read_back(&mut buffer).map_err(unwritable)? != self.root.digest {
            let message =
                "the card does not give back the root that it was given; replace the card";
            return Err(Failure::new(Code::Failed, message));
        }
        note_network();
        Ok(())
    }

    /// The hash of what the card itself holds.
    fn read_back(&mut self, buffer: &mut [u8]) -> io::Result<[u8; 64]> {
        // SAFETY: the call takes no pointer, and only drops Linux's cached copy.
        unsafe { libc::posix_fadvise(self.partition.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
        self.partition.rewind()?;
        let (mut rest, mut hash) = ((&self.partition).take(self.root.size()), Sha512::new());
        loop {
            match rest.read(buffer)? {
                0 => return Ok(hash.finalize().into()),
                count => hash.update(&buffer[..count]),
            }
        }
    }
}

/// Lets the trial boot know whether it must get a network. A full /var must not stop an update.
fn note_network() {
    let routes = fs::read_to_string("/proc/net/route").unwrap_or_default();
    _ = match routes.lines().count() > 1 {
        true => File::create(ONLINE_MARK).and_then(|mark| mark.sync_all()),
        false => fs::remove_file(ONLINE_MARK),
    };
}
