//! Sequences of exits into the whole EL2 core, from the guest and from its TEEs, on two cores.

use ravelin_abi::call::{QUERY_UID, SMCCC_VERSION, WIDE};
use ravelin_abi::tee::{self, payload};
use ravelin_abi::{doorbell, status};
use ravelin_el2::FaultAddress;
use ravelin_el2::syndrome::{Syndrome, class};
use ravelin_el2_fake::map::{self, CORES, RAM};
use ravelin_el2_fake::probe::{GUARDED, HIDDEN, REVERSE};
use ravelin_el2_fake::{
    Activity, CALL_WITH_ARG, Config, FAST_CALL, Machine, RETURN_FROM_RPC, TeeExit, Violation, Way,
};
use ravelin_hal::{GuestAddress, PAGE_SIZE};

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[
    Target {
        name: "el2-calls",
        asserts: "a VM reaches just its own pages, pages are scrubbed, and a call continues only by its token",
        run: |bytes| run(bytes, 1),
        seeds: noise::<1024>,
        quick_runs: 200,
    },
    Target {
        name: "el2-traps",
        asserts: "the same, and no trapped access reaches a guarded register",
        run: |bytes| run(bytes, 12),
        seeds: noise::<1024>,
        quick_runs: 200,
    },
];

const THREADS: u32 = 3;
const PSCI: u32 = 0x8400_0000;

/// Of sixteen exits of the guest, `traps` are not calls.
fn run(bytes: &[u8], traps: u32) -> bool {
    let mut input = Input(bytes);
    let mut machine = Machine::new(Config {
        threads: [THREADS; 2],
        is_trustzone: input.below(4) == 3,
        is_64_bit: input.below(4) != 3,
    });
    let steps = input.steps(|input| {
        let core = input.below(CORES as u32) as usize;
        let step = match machine.activity(core) {
            Activity::Guest if input.below(16) < traps => {
                let (syndrome, address) = (syndrome(input), address(input));
                machine.trap(core, syndrome, address, input.long(), input.word())
            }
            Activity::Guest => call(&mut machine, core, input),
            Activity::Tee { .. } => machine.exit_tee(core, tee_exit(input)),
            Activity::Zeroing(..) => machine.zero(core),
            Activity::Stopped => Ok(()),
        };
        step.unwrap();
    });
    steps.count() > 0
}

fn call(machine: &mut Machine, core: usize, input: &mut Input<'_>) -> Result<(), Violation> {
    let tee = u64::from(input.mostly(&[0, 1]));
    let (function, [a, b, c]) = match input.below(8) {
        0 | 1 => (
            input.pick(&[tee::call(tee as u8), FAST_CALL, CALL_WITH_ARG]),
            [0; 3],
        ),
        2 | 3 => {
            let tokens = machine.tokens(tee as usize % 2, input.below(THREADS) as usize);
            let token = tokens[usize::from(input.rarely())].unwrap_or(0) ^ input.mostly(&[0]);
            (
                input.pick(&[tee::RESUME, RETURN_FROM_RPC]),
                [token.into(), 0, token.into()],
            )
        }
        4 | 5 => {
            let function = input.pick(&[
                tee::LEND,
                tee::GIVE,
                tee::TAKE_BACK,
                tee::TAKE_BACK,
                tee::RESTART,
            ]);
            (function, [tee, address(input), length(input, PAGE_SIZE)])
        }
        6 => {
            let with_buffers = [
                status::STATUS,
                status::UBERAPP,
                status::LOG,
                tee::STATUS,
                REVERSE,
            ];
            (
                input.pick(&with_buffers),
                [address(input), length(input, 32), tee],
            )
        }
        _ => {
            let others = [
                status::VERSION,
                SMCCC_VERSION,
                QUERY_UID,
                PSCI + input.below(12),
            ];
            (input.mostly(&others), [tee, input.long(), input.long()])
        }
    };
    let way = input.pick(&[
        Way::Hvc,
        Way::Hvc,
        Way::MaskedHvc,
        Way::Smc,
        Way::Direct,
        Way::Ring,
    ]);
    let function = function | input.pick(&[0, WIDE]);
    if machine.would_spin(function) {
        return Ok(());
    }
    machine.call(
        core,
        way,
        [function.into(), a, b, c, input.below(2).into(), 0, 0],
    )
}

fn tee_exit(input: &mut Input<'_>) -> TeeExit {
    use payload::{HOLDING, LOG, LOG_APP, LOG_PRIVATE, PANIC, RETURN, SUSPEND, YIELD};
    let (address, length) = (address(input), length(input, 32));
    let (syndrome, function) = match input.below(8) {
        0..3 => (Syndrome::HYPERCALL, input.pick(&[RETURN, SUSPEND, YIELD])),
        3 | 4 => (
            Syndrome::HYPERCALL,
            input.mostly(&[LOG, LOG_APP, LOG_PRIVATE, HOLDING, REVERSE]),
        ),
        5 => (input.pick(&[Syndrome::IRQ, Syndrome::FIQ]), 0),
        6 => (syndrome(input), input.pick(&[0, PANIC, 0xbe00_0005])),
        _ => (Syndrome::HYPERCALL, RETURN),
    };
    TeeExit {
        syndrome,
        registers: [function.into(), address, length, 0, 0, 0, 0],
        fault: FaultAddress {
            virtual_address: address,
            page: GuestAddress(address & !(PAGE_SIZE - 1)),
        },
    }
}

fn syndrome(input: &mut Input<'_>) -> Syndrome {
    use class::*;
    const DETAILS: u32 = (1 << 26) - 1;
    const REGISTER_AND_SIZE: u32 = 0x00ff_4000;
    let classes = [
        WAIT,
        MCR,
        MCRR,
        HVC32,
        HVC64,
        SMC32,
        SMC64,
        MSR,
        INSTRUCTION_ABORT,
        DATA_ABORT,
        0,
    ];
    Syndrome(match input.below(8) {
        0..4 => {
            let plain = input.pick(&[Syndrome::WORD_READ, Syndrome::WORD_WRITE]);
            plain.0 ^ u64::from(input.mostly(&[0, 1 << 16, 1 << 23]) & (REGISTER_AND_SIZE | 0x1ff))
        }
        4 => input.pick(&[Syndrome::FIQ, Syndrome::SERROR]).0,
        _ => Syndrome::of_class(input.pick(&classes)).0 ^ u64::from(input.word() & DETAILS),
    })
}

/// Mostly one of the guest's first pages. Otherwise near an edge of the memory map, or anywhere.
fn address(input: &mut Input<'_>) -> u64 {
    let edges = [
        RAM.start + PAGE_SIZE,
        RAM.end,
        map::private_page(0),
        map::IMAGE.start,
        map::PRIVATE,
        map::PRIVATE + PAGE_SIZE,
        GUARDED,
        HIDDEN,
        map::DOORBELL,
        map::DOORBELL + doorbell::BUFFER_OFFSET,
        map::DOORBELL + doorbell::SIZE,
        0,
    ];
    match input.below(16) {
        0..8 => RAM.start + u64::from(input.below(4)) * PAGE_SIZE,
        8..15 => {
            let offset = input.pick(&[0, 0, 0, 1, 4, 8, -1, -4, -16, -4096]);
            input.pick(&edges).wrapping_add_signed(offset)
        }
        _ => input.long(),
    }
}

fn length(input: &mut Input<'_>, unit: u64) -> u64 {
    match input.rarely() {
        true => input.long() >> input.below(64),
        false => unit * input.pick(&[1, 1, 1, 2, 3, 0, 16, 512]),
    }
}
