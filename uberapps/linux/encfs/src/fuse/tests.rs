//! The test is the kernel: it sends requests with extreme arguments through a socket.

use std::io::Result;
use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fuser::{Config, Session, SessionACL};
use ravelin_encfs::protocol::{LONGEST_MESSAGE, Seal};
use zerocopy::{FromBytes, IntoBytes};

use super::Shared;
use super::requests::Requests;
use crate::{Cipher, Directory, ROOT, Volume};

// From Linux's `uapi/linux/fuse.h`.
const LOOKUP: u32 = 1;
const FORGET: u32 = 2;
const SETATTR: u32 = 4;
const SYMLINK: u32 = 6;
const MKNOD: u32 = 8;
const MKDIR: u32 = 9;
const UNLINK: u32 = 10;
const RMDIR: u32 = 11;
const LINK: u32 = 13;
const READ: u32 = 15;
const WRITE: u32 = 16;
const STATFS: u32 = 17;
const INIT: u32 = 26;
const READDIR: u32 = 28;
const CREATE: u32 = 35;
const DESTROY: u32 = 38;
const IOCTL: u32 = 39;
const RENAME2: u32 = 45;
const LAST_OPCODE: u64 = 53;
const FATTR_MTIME: u64 = 1 << 5;

const EXTREMES: [u64; 14] = [
    0,
    1,
    4095,
    4096,
    1 << 19,
    (1 << 31) - 1,
    1 << 31,
    u32::MAX as u64,
    (1 << 42) - 1,
    1 << 42,
    i64::MAX as u64,
    1 << 63,
    (1 << 63) + 1,
    u64::MAX,
];

/// It leaves messages as they are. The store's tests use the real one.
struct NoCipher;

impl Cipher for NoCipher {
    fn encrypt(&mut self, messages: &mut [u8], seals: &mut [Seal]) -> Result<()> {
        assert!(messages.len() / seals.len() <= LONGEST_MESSAGE);
        Ok(())
    }

    fn decrypt(&mut self, _: &mut [u8], _: &[Seal]) -> Result<()> {
        Ok(())
    }
}

struct Kernel {
    socket: UnixDatagram,
    server: JoinHandle<Result<()>>,
    store: tempfile::TempDir,
    sent: u64,
    random: u64,
}

impl Kernel {
    fn new(seed: u64) -> Self {
        let store = tempfile::tempdir().unwrap();
        let disk = || Directory::open(store.path()).unwrap();
        let volume = Volume::open(Box::new(disk()), Box::new(NoCipher)).unwrap();
        let requests = Requests::new(Shared(Arc::new(Mutex::new(volume))), disk());
        let (socket, device) = UnixDatagram::pair().unwrap();
        // Only a server that has ended makes the test wait this long.
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let server = thread::spawn(|| {
            Session::from_fd(requests, device.into(), SessionACL::All, Config::default())?.run()
        });
        let mut kernel = Self {
            socket,
            server,
            store,
            sent: 0,
            random: seed,
        };
        let init: [u32; 16] = std::array::from_fn(|index| *[7, 40].get(index).unwrap_or(&0));
        kernel.ask(INIT, 0, init.as_bytes()).unwrap();
        kernel
    }

    fn send(&mut self, opcode: u32, inode: u64, body: &[u8]) {
        self.sent += 2;
        let (start, user) = ([40 + body.len() as u32, opcode], [1000_u32, 1000, 1, 0]);
        let numbers = [self.sent, inode];
        let request = [start.as_bytes(), numbers.as_bytes(), user.as_bytes(), body];
        self.socket.send(&request.concat()).unwrap();
    }

    /// The reply to the last request, unless it is an error.
    fn reply(&mut self) -> Option<Vec<u8>> {
        let mut reply = vec![0; 1 << 16];
        loop {
            let length = self.socket.recv(&mut reply).unwrap();
            if word(&reply, 1) == self.sent {
                return (word(&reply, 0) >> 32 == 0).then(|| reply[16..length].to_vec());
            }
        }
    }

    fn ask(&mut self, opcode: u32, inode: u64, body: &[u8]) -> Option<Vec<u8>> {
        self.send(opcode, inode, body);
        self.reply()
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 16) % limit
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.below(values.len() as u64) as usize]
    }

    fn name(&mut self) -> Vec<u8> {
        let length = self.pick(&[1, 1, 1, 1, 255, 256, 1024]);
        [vec![self.pick(b"abc\xff"); length], vec![0]].concat()
    }

    /// Returns the store, as its next mount finds it.
    fn unmount(mut self) -> (Volume, tempfile::TempDir) {
        self.ask(DESTROY, 0, &[]).unwrap();
        self.server.join().unwrap().unwrap();
        let disk = Directory::open(self.store.path()).unwrap();
        (
            Volume::open(Box::new(disk), Box::new(NoCipher)).unwrap(),
            self.store,
        )
    }
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::read_from_prefix(&bytes[8 * index..]).unwrap().0
}

#[test]
fn every_time_reads_back_as_it_was_set() {
    let mut kernel = Kernel::new(1);
    for seconds in EXTREMES {
        for nanoseconds in [0, 1, 999_999_999] {
            let request = [
                FATTR_MTIME,
                0,
                0,
                0,
                0,
                seconds,
                0,
                nanoseconds << 32,
                0,
                0,
                0,
            ];
            let reply = kernel.ask(SETATTR, ROOT, request.as_bytes()).unwrap();
            assert_eq!(
                (word(&reply, 6), word(&reply, 8) >> 32),
                (seconds, nanoseconds)
            );
        }
    }
    kernel.unmount();
}

#[test]
fn links_with_the_longest_targets_can_be_swapped() {
    let mut kernel = Kernel::new(1);
    for name in *b"ab" {
        let request = [&[name, 0][..], &[name; 4095], &[0]].concat();
        kernel.ask(SYMLINK, ROOT, &request).unwrap();
    }
    let swap = [ROOT, libc::RENAME_EXCHANGE.into()];
    kernel
        .ask(RENAME2, ROOT, &[swap.as_bytes(), b"a\0b\0"].concat())
        .unwrap();
    let (volume, _store) = kernel.unmount();
    assert_eq!(
        volume.target(volume.lookup(ROOT, b"a").unwrap()).unwrap(),
        [b'b'; 4095]
    );
}

#[test]
fn no_request_ends_the_server() {
    for seed in 1..=4 {
        let (mut kernel, mut inodes) = (Kernel::new(seed), vec![ROOT]);
        let mut last_directory = (ROOT, b"a\0".to_vec());
        let mut successes = std::collections::BTreeSet::new();
        for _ in 0..3000 {
            let [inode, other] = [(); 2].map(|()| {
                let recent = kernel.pick(&inodes);
                kernel.pick(&[ROOT, recent])
            });
            let mut words: [u64; 16] = std::array::from_fn(|_| kernel.pick(&EXTREMES));
            let (name, second) = (kernel.name(), kernel.name());
            // As much as a reply through the socket can hold.
            let length = kernel.pick(&[0, 1, 4095, 4097, 40_000]);
            let (kind, mode) = (
                kernel.pick(&[libc::S_IFREG, libc::S_IFCHR]),
                words[0] as u32 & 0o7777,
            );
            let any = kernel.below(LAST_OPCODE) as u32 + 1;
            let usual = [
                LOOKUP, FORGET, SETATTR, SETATTR, SYMLINK, MKNOD, MKDIR, UNLINK, RMDIR, LINK, READ,
                WRITE, WRITE, READDIR, CREATE, RENAME2, any, any, any,
            ];
            let opcode = kernel.pick(&usual);
            let (inode, name) = match opcode {
                RMDIR if length == 0 => last_directory.clone(),
                _ => (inode, name),
            };
            let body = match opcode {
                INIT | DESTROY => continue,
                LOOKUP | UNLINK | RMDIR => name,
                SYMLINK => [name, vec![b'x'; length.min(4096) as usize], vec![0]].concat(),
                MKNOD | CREATE => [[kind | mode, words[1] as u32, 0, 0].as_bytes(), &name].concat(),
                MKDIR => [[mode, 0].as_bytes(), &name].concat(),
                LINK => [other.as_bytes(), &name].concat(),
                RENAME2 => [[other, kernel.below(5)].as_bytes(), &name, &second].concat(),
                SETATTR => [kernel.below(1 << 12).as_bytes(), words[..10].as_bytes()].concat(),
                READ | READDIR | WRITE => {
                    words[2] = length;
                    let data = vec![7; if opcode == WRITE { length as usize } else { 0 }];
                    [words[..5].as_bytes(), &data].concat()
                }
                // Linux sets the size of the input itself.
                IOCTL => [
                    words[..3].as_bytes(),
                    [name.len() as u32, words[3] as u32].as_bytes(),
                    &name,
                ]
                .concat(),
                _ => [words.as_bytes(), &name, &second].concat(),
            };
            kernel.send(opcode, inode, &body);
            if usual[..16].contains(&opcode) && opcode != FORGET {
                let Some(reply) = kernel.reply() else {
                    continue;
                };
                successes.insert(opcode);
                if opcode == MKDIR {
                    last_directory = (inode, body[8..].to_vec());
                }
                if [LOOKUP, SYMLINK, MKNOD, MKDIR, CREATE].contains(&opcode) {
                    inodes.push(word(&reply, 0));
                    inodes.drain(1..inodes.len().saturating_sub(8).max(1));
                }
            } else {
                // Some requests have no reply.
                kernel.ask(STATFS, ROOT, &[]).unwrap();
            }
        }
        assert_eq!(successes.len(), 13, "only {successes:?} worked");
        kernel.unmount();
    }
}
