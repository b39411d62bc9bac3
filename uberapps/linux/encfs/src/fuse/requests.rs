//! The kernel's requests, as operations on the volume. The kernel checks permissions.

use std::ffi::OsStr;
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use fuser::{
    BsdFileFlags, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo,
    LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, TimeOrNow, WriteFlags,
};

use super::Shared;
use super::listings::Listings;
use crate::{BLOCK, Changes, Directory, NewInode, Time, Volume};

/// Every change passes through the kernel, so what it has cached stays true.
const VALID: Duration = Duration::from_secs(3600);
/// An inode's number is never given out twice in one mount.
const GENERATION: Generation = Generation(0);
const KEEP_CACHE: FopenFlags = FopenFlags::FOPEN_KEEP_CACHE;
/// More than the kernel asks for at once.
const LONGEST_READ: u32 = 16 << 20;

pub struct Requests {
    volume: Shared,
    store: Directory,
    listings: Mutex<Listings>,
    last_handle: AtomicU64,
}

/// Replies with the error, or else as the last argument says.
macro_rules! answer {
    ($reply:ident, $result:expr, |$value:pat_param| $success:expr) => {
        match $result {
            Ok($value) => $success,
            Err(error) => $reply.error(error.into()),
        }
    };
}

impl Requests {
    pub fn new(volume: Shared, store: Directory) -> Self {
        Self {
            volume,
            store,
            listings: Mutex::default(),
            last_handle: AtomicU64::new(0),
        }
    }

    /// Describes the inode that `find` gives. The kernel holds it until it says `forget`.
    fn entry(&self, find: impl FnOnce(&mut Volume) -> Result<u64>) -> Result<FileAttr> {
        let mut volume = self.volume.lock();
        let number = find(&mut volume)?;
        volume.hold(number);
        describe(&volume, number)
    }

    fn make(&self, owner: Owner, parent: INodeNo, name: &OsStr, new: NewInode) -> Result<FileAttr> {
        let (uid, gid) = (owner.uid, owner.gid);
        self.entry(|volume| volume.make(parent.0, name.as_bytes(), NewInode { uid, gid, ..new }))
    }

    fn listings(&self) -> MutexGuard<'_, Listings> {
        self.listings
            .lock()
            .expect("only one thread serves requests")
    }

    /// The listings, once they have one for this handle.
    fn list(&self, number: u64, handle: u64, is_start: bool) -> Result<MutexGuard<'_, Listings>> {
        let mut listings = self.listings();
        if is_start || listings.get(handle).is_none() {
            let volume = self.volume.lock();
            let (key, parent) = (
                (number, volume.edition(number)?),
                volume.attributes(number)?.place,
            );
            let dots = [(&b"."[..], number), (b"..", parent)];
            let dots = dots.map(|(name, number)| Ok((number, libc::S_IFDIR, name.into())));
            let entry = |(name, number): (&[u8], u64)| {
                Ok((number, volume.attributes(number)?.mode, name.into()))
            };
            let list = || {
                dots.into_iter()
                    .chain(volume.list(number).map(entry))
                    .collect()
            };
            listings.start(handle, key, volume.name_count(), list)?;
        }
        Ok(listings)
    }
}

fn new_inode(mode: u32) -> NewInode<'static> {
    NewInode {
        mode,
        ..NewInode::default()
    }
}

fn file_type(mode: u32) -> FileType {
    match mode & libc::S_IFMT {
        libc::S_IFDIR => FileType::Directory,
        libc::S_IFLNK => FileType::Symlink,
        libc::S_IFIFO => FileType::NamedPipe,
        libc::S_IFSOCK => FileType::Socket,
        libc::S_IFCHR => FileType::CharDevice,
        libc::S_IFBLK => FileType::BlockDevice,
        _ => FileType::RegularFile,
    }
}

fn describe(volume: &Volume, number: u64) -> Result<FileAttr> {
    let inode = volume.attributes(number)?;
    let is_device = inode.is(libc::S_IFCHR) || inode.is(libc::S_IFBLK);
    Ok(FileAttr {
        ino: INodeNo(number),
        size: inode.size,
        blocks: volume.allocated(&inode) / 512,
        atime: inode.atime.into(),
        mtime: inode.mtime.into(),
        ctime: inode.ctime.into(),
        crtime: SystemTime::UNIX_EPOCH,
        kind: file_type(inode.mode),
        perm: (inode.mode & !libc::S_IFMT) as u16,
        nlink: inode.links,
        uid: inode.uid,
        gid: inode.gid,
        rdev: if is_device { inode.place as u32 } else { 0 },
        blksize: BLOCK as u32,
        flags: 0,
    })
}

fn time(time: TimeOrNow) -> Time {
    match time {
        TimeOrNow::SpecificTime(time) => time.into(),
        TimeOrNow::Now => Time::now(),
    }
}

#[rustfmt::skip] // One parameter a line would bury the bodies.
impl Filesystem for Requests {
    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let found = self.entry(|volume| volume.lookup(parent.0, name.as_bytes()));
        answer!(reply, found, |inode| reply.entry(&VALID, &inode, GENERATION));
    }

    fn forget(&self, _: &Request, number: INodeNo, holds: u64) {
        self.volume.lock().release(number.0, holds);
    }

    fn getattr(&self, _: &Request, number: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        answer!(reply, describe(&self.volume.lock(), number.0), |inode| reply.attr(&VALID, &inode));
    }

    fn setattr(
        &self, _: &Request, number: INodeNo, mode: Option<u32>, uid: Option<u32>, gid: Option<u32>,
        size: Option<u64>, atime: Option<TimeOrNow>, mtime: Option<TimeOrNow>,
        _: Option<SystemTime>, _: Option<FileHandle>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<SystemTime>, _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        let (atime, mtime, mut volume) = (atime.map(time), mtime.map(time), self.volume.lock());
        let set = volume.set(number.0, Changes { size, mode, uid, gid, atime, mtime });
        let set = set.and_then(|()| describe(&volume, number.0));
        answer!(reply, set, |inode| reply.attr(&VALID, &inode));
    }

    fn readlink(&self, _: &Request, number: INodeNo, reply: ReplyData) {
        answer!(reply, self.volume.lock().target(number.0), |target| reply.data(target));
    }

    fn mknod(
        &self, _: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, device: u32,
        owner: Owner, reply: ReplyEntry,
    ) {
        let made = self.make(owner, parent, name, NewInode { device, ..new_inode(mode) });
        answer!(reply, made, |inode| reply.entry(&VALID, &inode, GENERATION));
    }

    fn mkdir(
        &self, _: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, owner: Owner,
        reply: ReplyEntry,
    ) {
        let made = self.make(owner, parent, name, new_inode(libc::S_IFDIR | mode));
        answer!(reply, made, |inode| reply.entry(&VALID, &inode, GENERATION));
    }

    fn symlink(
        &self, _: &Request, parent: INodeNo, name: &OsStr, target: &Path, owner: Owner,
        reply: ReplyEntry,
    ) {
        let (target, link) = (target.as_os_str().as_bytes(), new_inode(libc::S_IFLNK | 0o777));
        let made = self.make(owner, parent, name, NewInode { target, ..link });
        answer!(reply, made, |inode| reply.entry(&VALID, &inode, GENERATION));
    }

    fn create(
        &self, _: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, _: i32, _: bool,
        owner: Owner, reply: ReplyCreate,
    ) {
        let made = self.make(owner, parent, name, new_inode(libc::S_IFREG | mode));
        answer!(reply, made, |it| reply.created(&VALID, &it, GENERATION, FileHandle(0), KEEP_CACHE));
    }

    fn link(&self, _: &Request, number: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let (number, name) = (number.0, name.as_bytes());
        let made = self.entry(|volume| volume.link(number, parent.0, name).and(Ok(number)));
        answer!(reply, made, |inode| reply.entry(&VALID, &inode, GENERATION));
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, self.volume.lock().remove(parent.0, name.as_bytes(), false), |()| reply.ok());
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, self.volume.lock().remove(parent.0, name.as_bytes(), true), |()| reply.ok());
    }

    fn rename(
        &self, _: &Request, parent: INodeNo, name: &OsStr, new_parent: INodeNo, new_name: &OsStr,
        flags: RenameFlags, _: Option<Owner>, reply: ReplyEmpty,
    ) {
        let (from, to) = ((parent.0, name.as_bytes()), (new_parent.0, new_name.as_bytes()));
        answer!(reply, self.volume.lock().rename(from, to, flags.bits()), |()| reply.ok());
    }

    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        reply.opened(FileHandle(0), KEEP_CACHE);
    }

    fn read(
        &self, _: &Request, number: INodeNo, _: FileHandle, offset: u64, length: u32, _: OpenFlags,
        _: Option<LockOwner>, reply: ReplyData,
    ) {
        let read = match length {
            ..=LONGEST_READ => self.volume.lock().read(number.0, offset, length as usize),
            _ => crate::error(libc::EINVAL),
        };
        answer!(reply, read, |bytes| reply.data(&bytes));
    }

    fn write(
        &self, _: &Request, number: INodeNo, _: FileHandle, offset: u64, bytes: &[u8],
        _: WriteFlags, _: OpenFlags, _: Option<LockOwner>, reply: ReplyWrite,
    ) {
        let written = self.volume.lock().write(number.0, offset, bytes);
        answer!(reply, written, |length| reply.written(length as u32));
    }

    fn fsync(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.volume.lock().commit(), |()| reply.ok());
    }

    fn fsyncdir(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.volume.lock().commit(), |()| reply.ok());
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let handle = self.last_handle.fetch_add(1, Ordering::Relaxed);
        reply.opened(FileHandle(handle), FopenFlags::empty());
    }

    fn readdir(
        &self, _: &Request, number: INodeNo, handle: FileHandle, offset: u64,
        mut reply: ReplyDirectory,
    ) {
        answer!(reply, self.list(number.0, handle.0, offset == 0), |listings| {
            let entries = listings.get(handle.0).unwrap_or_default().iter().enumerate();
            for (index, (number, mode, name)) in entries.skip(offset.try_into().unwrap_or(usize::MAX)) {
                let (next, name) = (index as u64 + 1, OsStr::from_bytes(name));
                if reply.add(INodeNo(*number), next, file_type(*mode), name) {
                    break;
                }
            }
            reply.ok();
        });
    }

    fn releasedir(&self, _: &Request, _: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.listings().close(handle.0);
        reply.ok();
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let (most, block) = (Volume::MOST_NAMES as u64, BLOCK as u32);
        let unused = most.saturating_sub(self.volume.lock().name_count() as u64);
        answer!(reply, rustix::fs::fstatvfs(&self.store.handle).map_err(Error::from), |disk| {
            let [all, free, available] = [disk.f_blocks, disk.f_bfree, disk.f_bavail]
                .map(|count| count.saturating_mul(disk.f_frsize) / u64::from(block));
            let longest_name = Volume::LONGEST_NAME as u32;
            reply.statfs(all, free, available, most, unused, block, longest_name, block);
        });
    }
}
