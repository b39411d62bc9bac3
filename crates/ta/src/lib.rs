#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;

pub mod asymmetric;
mod link;
mod parameters;
#[doc(hidden)]
pub mod runtime;
pub mod storage;
pub mod system;

pub use link::Link;
pub use parameters::{Buffer, Parameter, Parameters};
pub use ravelin_optee_abi::{Error, Result, Uuid};

/// A trusted application. The TEE makes one call into an instance at a time.
pub trait TrustedApp: Sized {
    /// What it keeps for each session. Closing the session drops it.
    type Session;

    /// Which sessions share an instance.
    const INSTANCES: Instances = Instances::PerSession;
    /// The size of its stack.
    const STACK_SIZE: u32 = 32 << 10;
    /// The size of its heap.
    const HEAP_SIZE: usize = 64 << 10;

    /// The most sessions of an instance. One more gives `BUSY`, so that clients cannot fill its heap.
    const SESSIONS: usize = usize::MAX;

    /// Starts an instance, before its first session.
    fn create() -> Result<Self>;

    /// Accepts or refuses a session.
    fn open_session(&mut self, parameters: &mut Parameters) -> Result<Self::Session>;

    /// Runs a command.
    fn invoke(
        &mut self,
        session: &mut Self::Session,
        command: u32,
        parameters: &mut Parameters,
    ) -> Result;
}

/// Which sessions share an instance, and so its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Instances {
    /// Each session has its own. They run in parallel.
    PerSession,
    /// All share one, which ends with the last of them.
    Shared,
    /// All share one, which lasts until the TEE restarts.
    KeptAlive,
}

/// Makes a [`TrustedApp`] the program's TA, named by this UUID.
#[macro_export]
macro_rules! trusted_app {
    ($app:ty, $uuid:expr) => {
        #[cfg(target_os = "none")]
        const _: () = {
            use $crate::runtime::{Head, Heap, Instance, RawParameters, head};

            #[unsafe(export_name = "ta_head")]
            #[unsafe(link_section = ".ta_head")]
            #[used]
            static HEAD: Head = head::<$app>($crate::Uuid::from_text($uuid));

            const HEAP_SIZE: usize = <$app as $crate::TrustedApp>::HEAP_SIZE;
            static mut ARENA: [u8; HEAP_SIZE] = [0; HEAP_SIZE];
            #[global_allocator]
            // SAFETY: nothing else names the arena.
            static HEAP: Heap = unsafe { $crate::runtime::heap(&raw mut ARENA) };

            #[panic_handler]
            fn panic(info: &::core::panic::PanicInfo) -> ! {
                $crate::runtime::panic(info)
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn __ta_entry(
                function: u64,
                session: u32,
                parameters: *mut RawParameters,
                command: u32,
            ) -> ! {
                static mut INSTANCE: Instance<$app> = Instance::EMPTY;
                // SAFETY: the TEE enters an instance once at a time, with valid parameters.
                unsafe {
                    Instance::enter(&raw mut INSTANCE, function, session, parameters, command)
                }
            }
        };
    };
}

/// Writes a line to the TEE's console, formatted as by `format!`.
#[macro_export]
macro_rules! log {
    ($($argument:tt)*) => { $crate::system::log(::core::format_args!($($argument)*)) };
}
