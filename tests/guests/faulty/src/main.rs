//! A hypervisor whose uberapp has memory bugs on request, for EL2's own MMU to catch.
#![cfg_attr(target_os = "none", no_std, no_main)]

use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering};

use ravelin_rpi3::api::abi::call::{self, FIRST_USER_SERVICE};
use ravelin_rpi3::api::{Call, Error, Hypervisor, Reply, Setup, Uberapp};

/// `ret`
static DATA: AtomicU32 = AtomicU32::new(0xd65f_03c0);

struct Faulty;

fn code() {}

fn descend(depth: u64) -> u64 {
    let frame = black_box([depth; 32]);
    if depth == 0 {
        0
    } else {
        descend(depth - 1) + black_box(&frame)[1]
    }
}

impl Uberapp for Faulty {
    fn name(&self) -> &'static str {
        "faulty"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(call::service(FIRST_USER_SERVICE))
    }

    /// Argument 0 picks a write, a jump or a recursion. With argument 1 set, it is the bug.
    fn hypercall(&self, _: &dyn Hypervisor, call: &Call) -> Reply {
        let (data, code) = (DATA.as_ptr(), code as fn() as *mut u32);
        let pick = |right, wrong| black_box(if call.arguments[1] == 0 { right } else { wrong });
        match call.arguments[0] {
            // SAFETY: none is claimed.
            0 => unsafe { pick(data, code).write_volatile(DATA.load(Ordering::Relaxed)) },
            // SAFETY: none is claimed.
            1 => unsafe { core::mem::transmute::<*mut u32, fn()>(pick(code, data))() },
            _ => _ = black_box(descend(10 + 150 * call.arguments[1])),
        }
        Ok([0; 3])
    }
}

#[cfg(target_os = "none")]
ravelin_rpi3::board!(&Faulty);

#[cfg(not(target_os = "none"))]
fn main() {
    println!("{} runs only at EL2", Faulty.name());
}
