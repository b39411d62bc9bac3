//! A core as a coroutine, which can wait in the middle of the hypervisor's code.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use ravelin_abi::tee::payload;
use ravelin_el2::syndrome::{Syndrome, class};
use ravelin_el2::{FaultAddress, Frame};

const STACK_SIZE: usize = 256 << 10;

/// How a TEE's thread next leaves its VM.
#[derive(Clone, Copy, Debug)]
pub struct TeeExit {
    /// Why.
    pub syndrome: Syndrome,
    /// Its first registers.
    pub registers: [u64; 7],
    /// The address, if it is an abort.
    pub fault: FaultAddress,
}

impl TeeExit {
    /// An exit with nothing in its registers.
    pub fn of(syndrome: Syndrome) -> Self {
        Self {
            syndrome,
            registers: [0; _],
            fault: FaultAddress::default(),
        }
    }

    /// One of the calls in [`payload`].
    pub fn call(function: u32) -> Self {
        Self {
            registers: [function.into(), 0, 0, 0, 0, 0, 0],
            ..Self::of(Syndrome::HYPERCALL)
        }
    }

    /// The end of its call.
    pub fn returning() -> Self {
        Self::call(payload::RETURN)
    }

    /// A fetch from an address that it lacks, which ends any TEE.
    pub fn fault() -> Self {
        Self::of(Syndrome::of_class(class::INSTRUCTION_ABORT))
    }
}

/// A thread as it enters its VM.
#[derive(Clone, Copy, Debug)]
pub struct Entered {
    pub tee: usize,
    pub thread: usize,
    /// Whether it goes on from within a call.
    pub is_mid_call: bool,
    pub has_guests_registers: bool,
}

/// Where a core waits.
pub enum Wait {
    InTee(Entered),
    BeforeZeroing,
    AtReset,
}

pub type Yielder = corosensei::Yielder<Option<TeeExit>, Wait>;

thread_local! {
    /// Mapping a stack costs more than most exits do.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// One exit of the guest that is being served. It ends with the guest's new registers.
pub struct Serving(Option<Coroutine<Option<TeeExit>, Wait, Frame>>);

impl Serving {
    pub fn new(serve: impl FnOnce(&Yielder) -> Frame + 'static) -> Self {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_SIZE).unwrap());
        Self(Some(Coroutine::with_stack(stack, |yielder, _| {
            serve(yielder)
        })))
    }

    pub fn resume(&mut self, exit: Option<TeeExit>) -> CoroutineResult<Wait, Frame> {
        self.0.as_mut().unwrap().resume(exit)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let mut coroutine = self.0.take().unwrap();
        // SAFETY: a core is dropped in mid-exit only with its whole machine. Its stack holds guards
        // of that machine's locks and threads, and nothing that outlives the machine refers to it.
        unsafe { coroutine.force_reset() };
        _ = SPARE_STACKS.try_with(|stacks| stacks.borrow_mut().push(coroutine.into_stack()));
    }
}
