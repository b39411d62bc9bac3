//! Why an operation fails.

use core::fmt;

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        /// Why an operation fails. The codes are stable, for use in a kernel's ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[repr(i8)]
        pub enum Error {
            $(#[doc = $text] $name = $code,)*
        }

        impl Error {
            /// The error with this code.
            pub const fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            const fn text(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

errors! {
    UnknownCall = -1, "there is no such call";
    BadHandle = -2, "the handle names no capability: it is made up, closed, used up or revoked";
    Denied = -3, "the capability lacks a right that this needs";
    WrongObject = -4, "the capability is for another kind of object";
    BadAddress = -5, "the memory is not the caller's to use in this way";
    BadArgument = -6, "an argument is out of range";
    TooLong = -7, "the message or name is too long";
    NotFound = -8, "nothing has that name or number";
    Empty = -9, "nothing is waiting";
    Full = -10, "the caller's share of a queue or table is used up";
    Busy = -11, "another partition holds the lock";
    Deadlock = -12, "the caller would be waiting for itself";
    PeerFailed = -13, "the other partition has stopped, or will not answer";
    Interrupted = -14, "an event ended the wait";
}

impl Error {
    /// Its code, which is negative.
    pub const fn code(self) -> i32 {
        self as i32
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl core::error::Error for Error {}
