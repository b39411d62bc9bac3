//! What a TA does, and what it is seen to do.

use ravelin_optee_abi::ta::Parameters;
use ravelin_optee_abi::{Result, Uuid};

/// A number that a TA works out as it runs, since its addresses differ in each instance.
#[derive(Clone, Copy, Debug)]
pub enum Arg {
    /// This number.
    Value(u64),
    /// The address of this offset in its code.
    Code(u64),
    /// The address of this offset in its data.
    Data(u64),
    /// The 32 bits at this offset in its data, such as a handle.
    Word(u64),
    /// The 64 bits there.
    Long(u64),
    /// The address of this offset in the buffer that is this parameter.
    Buffer(usize, u64),
    /// The address of this parameter's two values.
    Parameter(usize),
}

/// One action of a TA. An access that faults ends the TA.
pub enum Step {
    /// Makes a system call, and records an [`Event::Answered`] if that returns.
    Syscall(u64, Vec<Arg>),
    /// Writes bytes to an address.
    Store(Arg, Vec<u8>),
    /// Writes 64-bit numbers to an address.
    StoreLongs(Arg, Vec<Arg>),
    /// Reads this many bytes from an address, and records an [`Event::Loaded`].
    Load(Arg, usize),
    /// Linux stops the thread here, and meanwhile does this. It may make calls, on another thread,
    /// that need no lock that the stopped one holds.
    Meanwhile(Box<dyn FnOnce()>),
}

/// What a TA does in one entry. After the last step it returns success.
pub struct Script {
    /// The entry function that it is for. Any other entry that comes first just returns success.
    pub function: u64,
    /// Its steps.
    pub steps: Vec<Step>,
}

/// What a TA was seen to do.
#[derive(Clone, Debug)]
pub enum Event {
    /// It was entered.
    Entered {
        /// The TA.
        ta: Uuid,
        /// The entry function.
        function: u64,
        /// The session's id.
        session: u32,
        /// Its parameters.
        parameters: Parameters,
    },
    /// A system call returned this.
    Answered(Result),
    /// It read these bytes.
    Loaded(Vec<u8>),
}
