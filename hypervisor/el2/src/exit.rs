//! The general path for a guest's exceptions, and the link to `vectors.S`.

use aarch64_cpu::registers::{ELR_EL2, ESR_EL2, FAR_EL2, Readable};
use ravelin_abi::call::CallError;
use ravelin_hal::GuestAddress;
use ravelin_uberapp_api::Hypervisor;

use crate::boot::board;
use crate::inject::{Exception, inject};
use crate::syndrome::{Syndrome, class};
use crate::vcpu::Vcpu;
use crate::vm::VM;
use crate::{abort, calls, fatal, system_registers};

extern "C" fn exit(vcpu: &Vcpu) {
    let syndrome = Syndrome(ESR_EL2.get());
    match syndrome.class() {
        class::DATA_ABORT | class::INSTRUCTION_ABORT => abort::handle(vcpu, syndrome),
        class::HVC32 if syndrome.field(0, 16) == 0 => {
            vcpu.narrow_arguments();
            calls::hypercall(vcpu);
        }
        class::HVC32 | class::HVC64 => {
            vcpu.call_exits.count();
            vcpu.x[0].set(calls::register_value(CallError::NOT_SUPPORTED));
        }
        class::SMC32 | class::SMC64 => calls::trapped_call(vcpu, syndrome),
        class::MCR | class::MCRR if !syndrome.condition_holds(vcpu.pstate.get()) => {
            vcpu.skip(syndrome);
        }
        class::MCR | class::MCRR | class::MSR => {
            vcpu.system_register_exits.count();
            match system_registers::emulate(vcpu, syndrome).or_else(|| ask_board(vcpu, syndrome)) {
                Some(()) => vcpu.skip(syndrome),
                None => undefined(vcpu, syndrome),
            }
        }
        _ => {
            vcpu.other_exits.count();
            undefined(vcpu, syndrome);
        }
    }
}

fn ask_board(vcpu: &Vcpu, syndrome: Syndrome) -> Option<()> {
    let encoding =
        [(14, 3), (10, 4), (1, 4), (17, 3)].map(|(low, width)| syndrome.field(low, width) as u8);
    let (register, is_read) = (syndrome.field(5, 5) as usize, syndrome.field(0, 1) == 1);
    let value = (board().system_register)(encoding, (!is_read).then(|| vcpu.register(register)))?;
    if is_read {
        vcpu.set_register(register, value);
    }
    Some(())
}

fn undefined(vcpu: &Vcpu, syndrome: Syndrome) {
    VM.core().refuse(
        "an instruction that cannot be emulated",
        GuestAddress(0),
        syndrome.0,
    );
    inject(vcpu, Exception::Undefined);
}

extern "C" fn unexpected() -> ! {
    let (core, syndrome) = (ravelin_arch::core(), ESR_EL2.get());
    let (pc, address) = (ELR_EL2.get(), FAR_EL2.get());
    fatal(format_args!(
        "exception at EL2 on core {core}: syndrome {syndrome:#x}, pc {pc:#x}, address {address:#x}"
    ))
}

#[cfg(target_os = "none")]
mod assembly {
    use core::mem::offset_of;

    use super::*;
    use crate::vcpu::{self, Stack};
    use crate::{boot, memory, syndrome, timer, traps};

    core::arch::global_asm!(
        ravelin_arch::entry_macros!(),
        include_str!("boot.S"),
        include_str!("vectors.S"),
        root = sym memory::ROOT,
        secondary = sym boot::secondary,
        read_register = sym abort::read_register,
        write_register = sym abort::write_register,
        hypercall = sym calls::hypercall,
        fiq = sym timer::fiq,
        exit = sym exit,
        unexpected = sym unexpected,
        STACK_SIZE = const size_of::<Stack>(),
        VCPU = const offset_of!(Stack, vcpu),
        CONTEXTS = const offset_of!(Vcpu, contexts),
        X = const offset_of!(Vcpu, x),
        PC = const offset_of!(Vcpu, pc),
        PSTATE = const offset_of!(Vcpu, pstate),
        GATE_STEP = const vcpu::GATE_STEP,
        AARCH32 = const syndrome::AARCH32_BIT,
        WORD_READ = const Syndrome::WORD_READ,
        WORD_WRITE = const Syndrome::WORD_WRITE,
        HYPERCALL = const Syndrome::HYPERCALL,
        INDEX_BITS = const traps::INDEX_BITS,
        FORWARD_READ = const traps::FORWARD_READ.ilog2(),
        FORWARD_WRITE = const traps::FORWARD_WRITE.ilog2(),
        INSPECT_READ = const traps::INSPECT_READ.ilog2(),
        INSPECT_WRITE = const traps::INSPECT_WRITE.ilog2(),
        OWNER_MASK = const traps::OWNER_MASK,
    );
}
