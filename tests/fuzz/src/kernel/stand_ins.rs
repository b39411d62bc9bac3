//! What the borrowed files expect of the rest of the kernel.

pub mod cpu {
    use crate::guest::{WINDOW, WINDOW_SIZE};
    use crate::kernel::linux::with;

    pub fn now() -> u64 {
        0
    }

    /// # Safety
    /// Whichever pointer is not in the window must be good for `length` bytes.
    pub unsafe fn copy_guest(to: *mut u8, from: *const u8, length: usize) -> bool {
        let in_window = |pointer: *const u8| {
            (pointer.addr() as u64)
                .checked_sub(WINDOW)
                .filter(|&at| at <= WINDOW_SIZE)
        };
        with(|linux| {
            let (address, is_write) = match (in_window(to), in_window(from)) {
                (Some(address), None) => (address, true),
                (None, Some(address)) => (address, false),
                _ => panic!("a copy has no end in Linux's memory"),
            };
            let Some(theirs) = linux.reach(address, length, is_write) else {
                return false;
            };
            let (to, from) = if is_write {
                (theirs.as_mut_ptr(), from)
            } else {
                (to, theirs.as_ptr())
            };
            // SAFETY: one end is the slice, and the caller vouches for the other.
            unsafe { to.copy_from(from, length) };
            true
        })
    }
}

pub mod heap {
    use ravelin_optee_abi::{Error, Result};

    pub const PAGE: usize = 4096;

    pub fn admit() -> Result {
        Ok(())
    }

    pub fn vector<T>(capacity: usize) -> Result<Vec<T>> {
        let fits = capacity <= (64 << 10) / size_of::<T>();
        fits.then(|| Vec::with_capacity(capacity))
            .ok_or(Error::OUT_OF_MEMORY)
    }
}

pub mod hypervisor {
    use ravelin_abi::call::CallError;
    use ravelin_abi::trusted_os::{READ_ROLLBACK_RECORD, SLOT_STATE};

    use crate::kernel::linux::with;

    pub fn suspend(request: u32, _: [u32; 2]) -> [u64; 8] {
        with(|linux| linux.serve(request))
    }

    pub fn give_way() {}

    pub fn exchange(function: u32, buffer: &mut [u8]) -> Result<u64, CallError> {
        if function == SLOT_STATE {
            return Ok(2);
        }
        with(|linux| match function {
            READ_ROLLBACK_RECORD => buffer.copy_from_slice(&linux.rollback_record),
            _ => linux.rollback_record = buffer.to_vec(),
        });
        Ok(0)
    }
}

pub mod random {
    pub fn fill(bytes: &mut [u8]) -> ravelin_optee_abi::Result {
        bytes.fill(0x77);
        Ok(())
    }
}

pub mod session {
    use std::sync::Arc;

    use ravelin_optee_abi::ta::Identity;
    use ravelin_optee_abi::{Result, Uuid, origin};

    use crate::arguments::Arguments;
    use crate::kernel::linux::with;
    use crate::space::Space;
    use crate::thread::Thread;

    pub struct Request {
        pub arguments: Arguments,
        pub origin: u32,
    }

    impl Request {
        pub fn new(arguments: Arguments, _timeout: u32) -> Self {
            Self {
                arguments,
                origin: origin::TEE,
            }
        }
    }

    /// Its TA adds one to the first number of each parameter.
    pub struct Session {
        pub id: u32,
    }

    impl Session {
        pub fn open(_: Uuid, client: Identity, request: &mut Request) -> Result<Arc<Self>> {
            assert_ne!(client.login, ravelin_optee_abi::ta::LOGIN_TRUSTED_APP);
            let id = with(|linux| {
                linux.sessions += 1;
                linux.sessions
            });
            let session = Self { id };
            session.invoke(0, request).map(|()| Arc::new(session))
        }

        pub fn invoke(&self, _command: u32, request: &mut Request) -> Result {
            let arguments = &mut request.arguments;
            for (kind, view) in arguments.raw.kinds().into_iter().zip(&arguments.views) {
                assert!(matches!((kind, view), (0..=3, None) | (5..=7, _)));
            }
            arguments.lend(&mut Space)?;
            arguments.raw.values.iter_mut().for_each(|[a, _]| *a += 1);
            Ok(())
        }

        pub fn close(self: Arc<Self>) {}

        pub fn cancel(&self) {}

        pub fn close_orphans(_: &Thread) {}
    }
}

pub mod space {
    pub struct Space;

    impl Space {
        pub fn lend(&mut self, pages: &[u64], is_guests: bool) -> ravelin_optee_abi::Result<u64> {
            for &page in pages {
                assert!(is_guests && page.is_multiple_of(4096));
                crate::kernel::linux::check_is_ram(page, 4096);
            }
            Ok(0x1000_0000)
        }
    }
}

pub mod sync {
    pub use spin::mutex::SpinMutex as SpinLock;

    pub struct SleepLock<T>(SpinLock<T>);

    // SAFETY: `linux::start` lets one thread at a time into the kernel.
    unsafe impl<T> Sync for SleepLock<T> {}

    impl<T> SleepLock<T> {
        pub const fn new(value: T) -> Self {
            Self(SpinLock::new(value))
        }

        pub fn lock(&self) -> ravelin_optee_abi::Result<impl std::ops::DerefMut<Target = T>> {
            Ok(self.0.lock())
        }
    }
}

pub mod system {
    pub struct System {
        pub threads: u32,
        pub guest: std::ops::Range<u64>,
        pub store_epoch: u32,
        pub allows_storage_rollback: bool,
        pub is_emulated: bool,
    }

    pub fn get() -> &'static System {
        &System {
            threads: 8,
            guest: crate::kernel::linux::RAM,
            store_epoch: 3,
            allows_storage_rollback: false,
            is_emulated: false,
        }
    }

    pub fn store_key(_: Option<u32>) -> ravelin_optee_abi::Result<[u8; 32]> {
        Ok([0x42; 32])
    }
}

pub mod thread {
    use std::cell::{Cell, RefCell};

    use crate::rpc::{Mailbox, Transfer};

    #[derive(Default)]
    pub struct Thread {
        pub id: u32,
        pub mailbox: Cell<Mailbox>,
        pub transfer: RefCell<Option<Transfer>>,
        pub shares_transfer: Cell<bool>,
        pub ahead: Cell<Option<crate::read_ahead::Ahead>>,
    }

    impl Thread {
        pub fn current() -> &'static Self {
            thread_local!(static CURRENT: &'static Thread = Box::leak(Box::default()));
            CURRENT.with(|thread| *thread)
        }
    }
}
