#![doc = include_str!("../README.md")]
#![no_std]

use core::ffi::{CStr, c_char, c_void};
use core::fmt::{self, Write};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

/// The timeout that never ends.
pub const FOREVER: u32 = u32::MAX;

mod c {
    use super::{c_char, c_void};

    pub const PASS: i32 = 1;

    unsafe extern "C" {
        pub safe fn putchar(byte: i32) -> i32;
        pub safe fn exit(status: i32) -> !;
        #[cfg(target_os = "none")]
        pub safe fn abort() -> !;
        pub safe fn vTaskDelay(ticks: u32);
        pub safe fn vTaskStartScheduler();
        pub safe fn xTaskGetTickCount() -> u32;
        pub safe fn xQueueCreate(length: usize, item_size: usize) -> *mut c_void;
        pub fn vTaskDelete(task: *mut c_void);
        pub fn xTaskCreate(
            code: extern "C" fn(*mut c_void),
            name: *const c_char,
            words: u32,
            argument: *mut c_void,
            priority: u32,
            created: *mut *mut c_void,
        ) -> i32;
        pub fn pvPortMalloc(size: usize) -> *mut c_void;
        pub fn vPortFree(block: *mut c_void);
        pub fn xQueueGenericSend(
            queue: *mut c_void,
            item: *const c_void,
            ticks: u32,
            position: i32,
        ) -> i32;
        pub fn xQueueReceive(queue: *mut c_void, item: *mut c_void, ticks: u32) -> i32;
    }
}

/// The console.
pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| _ = c::putchar(byte.into()));
        Ok(())
    }
}

/// Prints a line on the console.
#[macro_export]
macro_rules! println {
    ($($argument:tt)*) => {{
        use ::core::fmt::Write as _;
        let _ = ::core::writeln!($crate::Console, $($argument)*);
    }};
}

/// Ends the program.
pub fn exit(status: i32) -> ! {
    c::exit(status)
}

/// Creates a task that runs `body`, and says whether it could.
#[must_use]
pub fn spawn<F: FnOnce() + Send + 'static>(
    name: &CStr,
    stack_size: u32,
    priority: u32,
    body: F,
) -> bool {
    /// # Safety
    /// `block` is from `pvPortMalloc`, holds an `F`, and is not used again.
    unsafe fn take<F>(block: *mut c_void) -> F {
        // SAFETY: the caller's conditions.
        unsafe {
            let body = block.cast::<F>().read_unaligned();
            c::vPortFree(block);
            body
        }
    }
    extern "C" fn run<F: FnOnce()>(block: *mut c_void) {
        // SAFETY: `spawn` put an `F` there for this task alone, and null names the running task.
        unsafe {
            take::<F>(block)();
            c::vTaskDelete(ptr::null_mut());
        }
    }
    // Tells the kernel that `run` is a task's function, so that it may start after the scheduler.
    #[cfg(target_os = "none")]
    // SAFETY: this adds a constant to another section, and no instruction.
    unsafe {
        core::arch::asm!(
            ".pushsection .kage.task_functions, \"a\"", ".p2align 2", ".word {}", ".popsection",
            sym run::<F>, options(nomem, nostack, preserves_flags)
        );
    }
    // SAFETY: the block is large enough for an `F`, and the name is copied before the call returns.
    // If no task was created, nothing else has the block.
    unsafe {
        let block = c::pvPortMalloc(size_of::<F>().max(1));
        if block.is_null() {
            return false;
        }
        block.cast::<F>().write_unaligned(body);
        let (name, words) = (name.as_ptr(), stack_size.div_ceil(4));
        let result = c::xTaskCreate(run::<F>, name, words, block, priority, ptr::null_mut());
        if result != c::PASS {
            drop(take::<F>(block));
        }
        result == c::PASS
    }
}

/// Starts the scheduler.
pub fn start() -> ! {
    c::vTaskStartScheduler();
    panic!("the scheduler could not start")
}

/// Blocks the running task for `ticks`.
pub fn delay(ticks: u32) {
    c::vTaskDelay(ticks);
}

/// The tick count.
pub fn now() -> u32 {
    c::xTaskGetTickCount()
}

/// A handle to a queue that lasts as long as the program.
#[derive(Clone, Copy)]
pub struct Queue<T>(NonNull<c_void>, PhantomData<fn(T) -> T>);

// SAFETY: the kernel masks interrupts around every use of a queue.
unsafe impl<T: Send> Send for Queue<T> {}

#[cfg(feature = "defmt")]
impl<T> defmt::Format for Queue<T> {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "Queue({=usize:#x})", self.0.addr().get());
    }
}

impl<T: Copy> Queue<T> {
    /// A queue with room for `length` items, if the heap has it.
    pub fn new(length: usize) -> Option<Self> {
        NonNull::new(c::xQueueCreate(length, size_of::<T>())).map(|queue| Self(queue, PhantomData))
    }

    /// Appends `item`, and says whether there was room within `ticks`.
    #[must_use]
    pub fn send(self, item: T, ticks: u32) -> bool {
        // SAFETY: the queue's items have the size of a `T`.
        unsafe {
            c::xQueueGenericSend(self.0.as_ptr(), (&raw const item).cast(), ticks, 0) == c::PASS
        }
    }

    /// Takes the oldest item, if one comes within `ticks`.
    pub fn receive(self, ticks: u32) -> Option<T> {
        let mut item = MaybeUninit::<T>::uninit();
        // SAFETY: on success the kernel has copied in a `T` that `send` was given.
        unsafe {
            (c::xQueueReceive(self.0.as_ptr(), item.as_mut_ptr().cast(), ticks) == c::PASS)
                .then(|| item.assume_init())
        }
    }
}

/// Gives `alloc` the C library's heap.
#[cfg(target_os = "none")]
mod heap {
    use core::alloc::{GlobalAlloc, Layout};

    /// What `malloc` guarantees.
    const ALIGNMENT: usize = 8;

    unsafe extern "C" {
        safe fn malloc(size: usize) -> *mut u8;
        fn free(block: *mut u8);
    }

    struct Heap;

    #[global_allocator]
    static HEAP: Heap = Heap;

    // SAFETY: `malloc` returns null or a fresh block, and stricter alignments are refused.
    unsafe impl GlobalAlloc for Heap {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if layout.align() <= ALIGNMENT {
                malloc(layout.size())
            } else {
                core::ptr::null_mut()
            }
        }

        unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
            // SAFETY: the block came from `malloc`.
            unsafe { free(block) }
        }
    }
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(information: &core::panic::PanicInfo<'_>) -> ! {
    println!("{information}");
    c::abort()
}
