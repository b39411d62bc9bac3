//! `ravelin tee mount`: puts the store's directory on a disk, or else keeps writes out of it.

use std::ffi::{CStr, CString};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use ravelin_abi::trusted_os::KEEP_FILE;

use super::card;
use crate::failure::{Code, Failure};

pub const MOUNT_POINT: &str = "/var/lib/optee-client";
/// Where Debian's supplicant keeps its files.
const DIRECTORY: &str = "/var/lib/optee-client/data/tee";
/// The magic numbers of tmpfs, ramfs and overlayfs. The last is how a Pi's root is made read-only,
/// with every change going to RAM.
const VOLATILE: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x794c_7630];

pub fn run() -> Result<(), Failure> {
    fs::create_dir_all(MOUNT_POINT).map_err(failure("create"))?;
    if !is_lasting().map_err(failure("examine"))? {
        let has_card = card::is_booted_from_card();
        // An overlay shows the mark of the disk below it. In doubt, keep writes out.
        if !matches!(has_card, Ok(false)) || Path::new(DIRECTORY).join(KEEP_FILE).exists() {
            cover().map_err(failure("protect"))?;
        }
        let partition = match has_card? {
            true => card::data_partition(card::await_boot_card()?),
            false => None,
        };
        let partition = partition.ok_or_else(|| {
            let message = format!(
                "{MOUNT_POINT} is in RAM, and there is no card with a data partition; mount a \
                 disk there, and run this again"
            );
            Failure::new(Code::NotInImage, message)
        })?;
        mount(&partition, c"ext4", libc::MS_NOSUID | libc::MS_NODEV).map_err(|error| {
            let message = format!(
                "cannot mount {}: {error}. Secure storage is unavailable until it mounts; `dmesg` \
                 says more, and e2fsck repairs a damaged file system",
                partition.display()
            );
            Failure::new(Code::Failed, message)
        })?;
    }
    mark_as_lasting().map_err(failure("write in"))
}

/// Whether the supplicant's directory is there, on a disk that is mounted read-only.
pub fn is_read_only() -> bool {
    let path = CString::new(DIRECTORY).expect("it has no NUL");
    // SAFETY: `path` ends in a NUL.
    let access = check(unsafe { libc::access(path.as_ptr(), libc::W_OK) });
    access.is_err_and(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem)
}

fn failure(action: &str) -> impl Fn(io::Error) -> Failure {
    move |error| {
        let message = format!("cannot {action} {MOUNT_POINT}: {error}");
        Failure::new(Code::Failed, message)
    }
}

/// Whether what the supplicant writes would outlast a reboot.
fn is_lasting() -> io::Result<bool> {
    let nearest = Path::new(DIRECTORY).ancestors().find(|path| path.exists());
    let nearest = nearest.unwrap_or(Path::new("/"));
    let (path, mut status) = (
        CString::new(nearest.as_os_str().as_bytes())?,
        MaybeUninit::uninit(),
    );
    // SAFETY: `path` ends in a NUL, and `status` has room for the answer.
    check(unsafe { libc::statfs(path.as_ptr(), status.as_mut_ptr()) })?;
    // SAFETY: the call succeeded, so it filled `status`.
    let kind = unsafe { status.assume_init() }.f_type as u32;

    let device = nearest.metadata()?.dev();
    let (major, minor) = (libc::major(device), libc::minor(device));
    let disk = fs::read_link(format!("/sys/dev/block/{major}:{minor}")).unwrap_or_default();
    let is_ram_disk = disk.iter().any(|name| {
        let name = name.as_bytes();
        name.starts_with(b"ram") || name.starts_with(b"zram")
    });
    Ok(!VOLATILE.contains(&kind) && !is_ram_disk)
}

/// Makes the mount point empty and read-only. That stays under the disk, in case it is unmounted.
pub fn cover() -> io::Result<()> {
    const NAME: &str = "ravelin-unmounted";
    let mounts = fs::read("/proc/self/mounts")?;
    let mounts = String::from_utf8_lossy(&mounts);
    let is_here = |line: &&str| line.split(' ').nth(1) == Some(MOUNT_POINT);
    match mounts.lines().rfind(is_here) {
        Some(topmost) if topmost.starts_with(NAME) => Ok(()),
        _ => mount(Path::new(NAME), c"tmpfs", libc::MS_RDONLY),
    }
}

fn mount(source: &Path, kind: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    let source = CString::new(source.as_os_str().as_bytes())?;
    let (target, options) = (CString::new(MOUNT_POINT)?, std::ptr::null());
    // SAFETY: the three strings end in a NUL, and the options may be null.
    check(unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            kind.as_ptr(),
            flags,
            options,
        )
    })
}

fn check(result: libc::c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Lets the TEE start a store here. The supplicant syncs only its own directory, so the ones above
/// are synced too.
fn mark_as_lasting() -> io::Result<()> {
    let mark = Path::new(DIRECTORY).join(KEEP_FILE);
    let is_new = !mark.exists();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(DIRECTORY)?;
    // This fails on a read-only disk even if the file is there.
    File::options().append(true).create(true).open(&mark)?;
    let mut unsynced = mark
        .ancestors()
        .filter(|path| is_new && path.starts_with("/var/lib"));
    unsynced.try_for_each(|path| File::open(path)?.sync_all())
}
