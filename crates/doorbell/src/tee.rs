//! Calling TEEs, and lending them a page.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{self, LEND, MAX_TEES, STATUS, TAKE_BACK, TeeStatus};

use crate::{Doorbell, Error};

const PAGE: usize = 4096;

#[repr(align(4096))]
struct Page([AtomicU8; PAGE]);

/// A page that a TEE shares until this is dropped. A program that is killed leaves it lent, so hold
/// it within [`uninterrupted`].
pub struct LentPage {
    page: Box<Page>,
    _pin: PipeReader,
    doorbell: Doorbell,
    /// The TEE's index, the address and the size.
    range: [u64; 3],
}

impl Doorbell {
    /// Every TEE, in the order of their indices.
    pub fn tees(&mut self) -> Result<Vec<TeeStatus>, Error> {
        let each = (0..MAX_TEES as u64)
            .map(|index| self.fetch(STATUS, &[index]).map(|(status, _)| status));
        each.take_while(|it| !matches!(it, Err(Error::Call(CallError::INVALID_ARGUMENT))))
            .collect()
    }

    /// Calls a TEE with up to five arguments. It takes no lock, so calls on several cores run at
    /// once, and Linux schedules the caller meanwhile as usual. The call is [`uninterrupted`].
    pub fn call_tee(&self, index: u8, arguments: &[usize]) -> Result<[usize; 3], Error> {
        let mut registers = [tee::call(index) as usize, 0, 0, 0, 0, 0];
        registers
            .get_mut(1..=arguments.len())
            .ok_or(Error::TooLarge)?
            .copy_from_slice(arguments);
        match uninterrupted(|| self.mapping.call(registers)) {
            [0, results @ ..] => Ok(results),
            [status, ..] => Err(Error::Call(CallError(status as i32))),
        }
    }
}

impl LentPage {
    /// Lends a zeroed page, for reading and writing, to the TEE with this index.
    pub fn new(index: u8) -> Result<Self, Error> {
        let page = Box::new(Page([const { AtomicU8::new(0) }; PAGE]));
        let pin = pin(&page).map_err(Error::Memory)?;
        let range = [
            index.into(),
            physical_address(&page).map_err(Error::Memory)?,
            PAGE as u64,
        ];
        let mut doorbell = Doorbell::open()?;
        doorbell.call(LEND, &[range[0], range[1], range[2], 1])?;
        Ok(Self {
            page,
            _pin: pin,
            doorbell,
            range,
        })
    }

    /// Its bytes, which the TEE may change at any time.
    pub fn bytes(&self) -> &[AtomicU8] {
        &self.page.0
    }

    /// Where the TEE sees it.
    pub fn address(&self) -> u64 {
        self.range[1]
    }
}

impl Drop for LentPage {
    fn drop(&mut self) {
        let _ = self.doorbell.call(TAKE_BACK, &self.range);
    }
}

/// Runs `work` while this thread holds back the signals that ask a program to end, such as Ctrl-C's.
/// They take effect afterwards. A program that ends in the middle of a call leaves one of the TEE's
/// threads taken, with any lock that it holds, until the TEE is restarted.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set is one that `pthread_sigmask` filled.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }
    // SAFETY: a `sigset_t` is plain integers, and each call is given valid sets and signals.
    let _restore = unsafe {
        let (mut held, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut held);
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            libc::sigaddset(&mut held, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut before);
        Restore(before)
    };
    work()
}

/// Keeps a page at its physical address while the result lives. Compaction moves even locked pages,
/// and the TEE would then write to another's memory, but it moves none that a pipe refers to.
fn pin(page: &Page) -> io::Result<PipeReader> {
    // The write gives it a frame of its own, in place of the shared page of zeros.
    page.0[0].store(0, SeqCst);
    let (reader, writer) = io::pipe()?;
    let bytes = libc::iovec {
        iov_base: page.0.as_ptr().cast_mut().cast(),
        iov_len: PAGE,
    };
    // SAFETY: the vector names the page, which the call only refers to.
    match unsafe { libc::vmsplice(writer.as_raw_fd(), &bytes, 1, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(reader),
    }
}

/// Locks a page in RAM, and finds it.
fn physical_address(page: &Page) -> io::Result<u64> {
    const FRAME: u64 = (1 << 55) - 1;
    let start = page.0.as_ptr();
    // SAFETY: neither call changes the page's contents.
    let size = unsafe {
        if libc::mlock(start.cast(), PAGE) != 0 {
            return Err(io::Error::last_os_error());
        }
        libc::sysconf(libc::_SC_PAGESIZE) as u64
    };
    let (address, mut entry) = (start.addr() as u64, [0; 8]);
    File::open("/proc/self/pagemap")?.read_exact_at(&mut entry, address / size * 8)?;
    match u64::from_ne_bytes(entry) & FRAME {
        0 => Err(io::ErrorKind::PermissionDenied.into()),
        frame => Ok(frame * size + address % size),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn a_request_to_end_waits_for_the_work() {
        static CAME: AtomicBool = AtomicBool::new(false);
        extern "C" fn note(_: libc::c_int) {
            CAME.store(true, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(libc::SIGHUP, note as *const () as libc::sighandler_t) };
        let came_during = uninterrupted(|| {
            // SAFETY: the signal has a handler.
            uninterrupted(|| unsafe { libc::raise(libc::SIGHUP) });
            CAME.load(SeqCst)
        });
        assert!(!came_during && CAME.load(SeqCst));
    }
}
