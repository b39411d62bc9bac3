//! The link between the assembly and a board's [`Hypervisor`].

pub use core::panic::PanicInfo;

use aarch64_cpu::registers::{ELR_EL2, ESR_EL2, FAR_EL2, Readable};
pub use ravelin_hal::GuestAddress;

pub use super::boot::secondary;
pub use crate::calls::hypercall;
pub use crate::hypervisor::Context;
use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::syndrome::Syndrome;
pub use crate::timer::handle_fiq;
use crate::traps::OWNER_SHIFT;
use crate::vcpu::{Frame, Vcpu};

/// Makes a `fn(Boot) -> !` the program's entry. See [`Boot`](crate::arch::Boot).
#[macro_export]
macro_rules! entry {
    ($main:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn ravelin_main(boot: $crate::arch::Boot) -> ! {
            let main: fn($crate::arch::Boot) -> ! = $main;
            main(boot)
        }
    };
}

/// Sends every exception and panic to this `static`, which is a `Hypervisor` over this platform.
#[macro_export]
macro_rules! exceptions {
    ($hypervisor:ident: $platform:ty) => {
        #[cfg(target_os = "none")]
        const _: () = {
            use $crate::arch::vectors::{self, Context, GuestAddress, PanicInfo};
            use $crate::{Frame, Vcpu};

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_secondary() -> ! {
                vectors::secondary(&$hypervisor)
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_hypercall(frame: &mut Frame, vcpu: &Vcpu) {
                vectors::hypercall(&$hypervisor, vcpu, frame);
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_exit(frame: &mut Frame, vcpu: &Vcpu) {
                vectors::exit(&$hypervisor, vcpu, frame);
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_fiq(_: &mut Frame, vcpu: &Vcpu) {
                vectors::handle_fiq(&$hypervisor, vcpu);
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_read(owner: &Context<'_, $platform>, at: GuestAddress) -> u32 {
                vectors::read(owner, at)
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_write(
                owner: &Context<'_, $platform>,
                at: GuestAddress,
                value: u32,
            ) {
                vectors::write(owner, at, value);
            }

            #[unsafe(no_mangle)]
            extern "C" fn ravelin_unexpected() -> ! {
                vectors::unexpected(&$hypervisor)
            }

            #[panic_handler]
            fn panic(info: &PanicInfo<'_>) -> ! {
                $hypervisor.fatal(format_args!("{info}"))
            }
        };
    };
}

#[inline(always)]
pub fn exit<P: Platform>(hypervisor: &Hypervisor<P>, vcpu: &Vcpu, frame: &mut Frame) {
    hypervisor.handle_exit(vcpu, frame, Syndrome(ESR_EL2.get()));
}

/// The read that `vectors.S` found claimed.
#[inline(always)]
pub fn read<P: Platform>(owner: &Context<'_, P>, address: GuestAddress) -> u32 {
    // It finds the owner by adding a trap entry's field to the address of the first.
    const { assert!(size_of::<Context<'_, P>>() == 1 << OWNER_SHIFT) };
    owner.uberapp.read_register(owner, address)
}

/// The write that `vectors.S` found claimed.
#[inline(always)]
pub fn write<P: Platform>(owner: &Context<'_, P>, address: GuestAddress, value: u32) {
    owner.uberapp.write_register(owner, address, value);
}

pub fn unexpected<P: Platform>(hypervisor: &Hypervisor<P>) -> ! {
    let (core, syndrome) = (ravelin_arch::core(), ESR_EL2.get());
    let (pc, address) = (ELR_EL2.get(), FAR_EL2.get());
    hypervisor.fatal(format_args!(
        "exception at EL2 on core {core}: syndrome {syndrome:#x}, pc {pc:#x}, address {address:#x}"
    ))
}

#[cfg(target_os = "none")]
mod assembly {
    use core::mem::offset_of;

    use super::super::registers::CPTR;
    use super::super::stack::{Stack, Top};
    use super::super::switch::Parked;
    use super::super::{controls, memory};
    use crate::gate::Gate;
    use crate::pstate::PSTATE;
    use crate::syndrome::{ESR, Syndrome, class};
    use crate::thread::Saved;
    use crate::traps;
    use crate::vcpu::{Frame, Vcpu};

    // The layouts that the assembly spells out.
    const _: () = assert!(offset_of!(Top, vcpu) == 0 && offset_of!(Vcpu, gate) == 0);
    const _: () = assert!(offset_of!(Vcpu, traps) == 8 && offset_of!(Saved, pc) == 8 * 31);
    const _: () = assert!(offset_of!(Frame, pc) == 8 * 31 && offset_of!(Frame, pstate) == 8 * 32);

    core::arch::global_asm!(
        ravelin_arch::entry_macros!(),
        include_str!("boot.S"),
        include_str!("vectors.S"),
        include_str!("switch.S"),
        root = sym memory::ROOT,
        STACK_SIZE = const size_of::<Stack>(),
        TOP = const offset_of!(Stack, top),
        CONTEXTS = const offset_of!(Top, contexts),
        X = const offset_of!(Top, frame),
        GATE_STEP = const Gate::STEP,
        AARCH32 = const PSTATE::AARCH32.shift,
        WORD_READ = const Syndrome::WORD_READ.0,
        WORD_WRITE = const Syndrome::WORD_WRITE.0,
        HYPERCALL = const Syndrome::HYPERCALL.0,
        INDEX_BITS = const traps::INDEX_BITS,
        FORWARD_READ = const traps::FORWARD_READ.ilog2(),
        FORWARD_WRITE = const traps::FORWARD_WRITE.ilog2(),
        INSPECT_READ = const traps::INSPECT_READ.ilog2(),
        INSPECT_WRITE = const traps::INSPECT_WRITE.ilog2(),
        OWNER_MASK = const traps::OWNER_MASK,
        FLOATING_POINT = const offset_of!(Saved, floating_point),
        GUEST_FLOATING_POINT = const offset_of!(Parked, floating_point),
        CLASS_SHIFT = const ESR::CLASS.shift,
        FLOATING_POINT_TRAP = const class::FLOATING_POINT,
        CPTR_GUEST = const controls::CPTR_GUEST,
        CPTR_TFP = const CPTR::TFP.shift,
        IRQ = const Syndrome::IRQ.0,
        FIQ = const Syndrome::FIQ.0,
        SERROR = const Syndrome::SERROR.0,
    );
}
