//! What a machine does, and why it stops.

use std::fmt::Display;

/// Something that a machine did.
#[derive(Debug)]
pub enum Event {
    /// It wrote to a serial port. Nothing is logged until [`super::Machine::record`] is
    /// called.
    Output {
        /// The port, counted from zero.
        port: usize,
        /// What it wrote.
        bytes: Vec<u8>,
    },
    /// The run is over, and all its output has been delivered.
    Stopped(Stop),
}

/// Why a run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The machine powered off. Its memory can still be read.
    PowerOff,
    /// The machine asked for a reset. Its memory can still be read.
    Reset,
    /// The guest said that it has halted, but left the power on.
    Halted,
    /// The time allowed has passed.
    TimedOut,
    /// The user typed Ctrl-A, X.
    Quit,
    /// QEMU itself ended with this status, as a semihosting exit makes it.
    Exited(u8),
}

impl Display for Stop {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::PowerOff => write!(formatter, "the machine powered off"),
            Self::Reset => write!(formatter, "the machine reset"),
            Self::Halted => write!(formatter, "the guest halted"),
            Self::TimedOut => write!(formatter, "the time ran out"),
            Self::Quit => write!(formatter, "the run was ended"),
            Self::Exited(status) => write!(formatter, "QEMU exited with status {status}"),
        }
    }
}
