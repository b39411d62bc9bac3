//! The calling convention, which the kernel shares.
//!
//! A task calls with `svc #0` and a guest with `smc #0`. Registers other than r0 to r4 are kept.
//!
//! | Register | In | Out |
//! |---|---|---|
//! | r0 | [`CALL_BASE`] plus a [`Call`] | 0, or an error's code |
//! | r1 | a handle | the result, or a message's length |
//! | r2 | a second handle or argument | a second result, or the sender |
//! | r3 | the bytes to send | a third result, or the reply capability |
//! | r4 | their length, and the buffer's in the high half | the granted capability |
//! | r5 | the buffer to receive into, or a third argument | |
//!
//! The lengths in r4 are checked in every call: make them 0 where there are no buffers.
//!
//! A partition starts with the number of times it has been restarted in r0, and the timers'
//! frequency in r1.

/// The start of the range that Arm's SMC calling convention gives to a system's maker.
pub const CALL_BASE: u32 = 0x8300_0000;
/// The longest name of a partition or a capability, in bytes.
pub const MAX_NAME: usize = 24;
/// The size of a page and of a slice.
pub const PAGE_SIZE: usize = 4096;
/// The most pages in one memory object.
pub const MAX_OBJECT_PAGES: usize = 256;
/// How many objects and devices a partition may have mapped at once.
pub const MAX_MAPPINGS: usize = 16;
/// The software-generated interrupt that tells a guest of events.
pub const EVENT_INTERRUPT: u32 = 15;
/// The interrupt of a guest's global timer.
pub const TIMER_INTERRUPT: u32 = 27;
/// The notice that says that the kernel's log has text.
pub const LOG_NOTICE: u32 = 127;

macro_rules! calls {
    ($($name:ident = $number:literal,)*) => {
        /// A call. Each is described at the method of [`Capability`](crate::Capability) that makes it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum Call {
            $($name = $number,)*
        }

        impl Call {
            /// The call that a value of r0 asks for.
            #[inline]
            pub const fn from_register(value: u32) -> Option<Self> {
                match value.wrapping_sub(CALL_BASE) {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The value of r0 that asks for this call.
            pub const fn register(self) -> u32 {
                CALL_BASE + self as u32
            }
        }
    };
}

calls! {
    SendReceiveDonate = 0,
    ReplyReceive = 1,
    Send = 2,
    Receive = 3,
    ReceiveBlocking = 4,
    SendReceive = 5,
    ReceiveDonate = 6,
    LookUp = 7,
    Grant = 8,
    Revoke = 9,
    Close = 10,
    SenderName = 11,
    ConfigureEvents = 12,
    Attach = 13,
    TakeEvent = 14,
    FinishEvent = 15,
    TryLock = 16,
    Lock = 17,
    Unlock = 18,
    CreatePages = 19,
    CreateSlices = 20,
    Map = 21,
    Unmap = 22,
    Bind = 23,
    Complete = 24,
    Disable = 25,
    SetCritical = 26,
    Time = 27,
    Sleep = 28,
    Exit = 29,
    Secret = 30,
    Reset = 31,
    ReadLog = 32,
    ImageSecret = 33,
    SetPriority = 34,
}
