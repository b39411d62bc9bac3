//! What the guest is told, and tokens that it makes up. The machine itself checks that no call is
//! lost, or continued by the wrong token.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::{
    self, DEAD, GIVE, INTERRUPTED, LEND, MAX_TRANSFER, RESTART, RESUME, TAKE_BACK, payload,
};
use ravelin_el2::syndrome::Syndrome;
use ravelin_el2_fake::map::{OPTEE, PLAIN, RAM};
use ravelin_el2_fake::{
    Activity, CALL_WITH_ARG, Config, FAST_CALL, Machine, RETURN_FROM_RPC, TeeExit, Way,
};
use ravelin_hal::PAGE_SIZE;

const OUT_OF_THREADS: u64 = 1;
const BAD_RESUME: u64 = 3;
const NOT_AVAILABLE: u64 = 7;
const FOREIGN_INTERRUPT: u64 = 0xffff_0004;
const SYSTEM_RESET: u32 = 0x8400_0009;

fn machine(is_trustzone: bool) -> Machine {
    Machine::new(Config {
        threads: [2, 2],
        is_trustzone,
        is_64_bit: true,
    })
}

fn status(error: CallError) -> u64 {
    i64::from(error.0).cast_unsigned()
}

/// Makes a call on the first core. Returns register 0, unless the call is now in a TEE.
fn call(machine: &mut Machine, function: u32, [a, b, c]: [u64; 3]) -> Option<u64> {
    machine
        .call(0, Way::MaskedHvc, [function.into(), a, b, c, 0, 0, 0])
        .unwrap();
    if let Activity::Zeroing(..) = machine.activity(0) {
        machine.zero(0).unwrap();
    }
    (machine.activity(0) == Activity::Guest).then(|| machine.results(0)[0])
}

fn present(machine: &mut Machine, entry: u32, token: u64) -> Option<u64> {
    call(machine, entry, [token, 0, token])
}

fn leave(machine: &mut Machine, exit: TeeExit) -> [u64; 4] {
    machine.exit_tee(0, exit).unwrap();
    assert_eq!(machine.activity(0), Activity::Guest);
    machine.results(0)
}

/// Runs `test` on a machine with a call paused in each way, given its TEE, entry and token.
fn for_each_pause(test: impl Fn(&mut Machine, usize, u32, u64)) {
    let direct = |tee| tee::call(tee as u8);
    for (tee, function, pause, entry, told) in [
        (
            PLAIN,
            direct(PLAIN),
            payload::YIELD,
            RESUME,
            status(INTERRUPTED),
        ),
        (
            OPTEE,
            direct(OPTEE),
            payload::YIELD,
            RESUME,
            status(INTERRUPTED),
        ),
        (OPTEE, direct(OPTEE), payload::SUSPEND, RETURN_FROM_RPC, 0),
        (
            OPTEE,
            FAST_CALL,
            payload::YIELD,
            RESUME,
            status(INTERRUPTED),
        ),
        (
            OPTEE,
            CALL_WITH_ARG,
            payload::YIELD,
            RETURN_FROM_RPC,
            FOREIGN_INTERRUPT,
        ),
        (OPTEE, CALL_WITH_ARG, payload::SUSPEND, RETURN_FROM_RPC, 0),
    ] {
        let machine = &mut machine(false);
        assert_eq!(call(machine, function, [0; 3]), None);
        let results = leave(machine, TeeExit::call(pause));
        assert_eq!(results[0], told);
        test(
            machine,
            tee,
            entry,
            results[if entry == RESUME { 1 } else { 3 }],
        );
    }
}

#[test]
fn forged_token_is_refused_at_every_entry_and_leaves_the_call_alone() {
    for_each_pause(|machine, _, own_entry, token| {
        let changed_bits = (0..32).map(|bit| token ^ 1 << bit);
        let other_places = (1..512).map(|place| token ^ place);
        let edges = [0, 1, 2, 1 << 31, 1 << 32, u64::MAX, token ^ 3 << 29, token];
        for forged in changed_bits.chain(other_places).chain(edges) {
            for (entry, refusal) in [(RESUME, status(DEAD)), (RETURN_FROM_RPC, BAD_RESUME)] {
                for width in [0, WIDE]
                    .into_iter()
                    .filter(|_| (entry, forged) != (own_entry, token))
                {
                    assert_eq!(present(machine, entry | width, forged), Some(refusal));
                }
            }
        }
        assert_eq!(present(machine, own_entry | WIDE, token), None);
        let exit = TeeExit {
            registers: [payload::RETURN.into(), 1, 2, 3, 4, 5, 6],
            ..TeeExit::returning()
        };
        assert_eq!(leave(machine, exit), [1, 2, 3, 4]);
    });
}

#[test]
fn token_from_before_a_restart_is_refused() {
    for_each_pause(|machine, tee, entry, token| {
        assert_eq!(call(machine, RESTART, [tee as u64, 0, 0]), Some(0));
        assert!(present(machine, entry, token).is_some());
    });
}

#[test]
fn dead_tee_says_so_to_every_call_until_its_restart() {
    for (tee, function, answer) in [
        (PLAIN, tee::call(0), status(DEAD)),
        (OPTEE, CALL_WITH_ARG, NOT_AVAILABLE),
    ] {
        let machine = &mut machine(false);
        call(machine, function, [0; 3]);
        assert_eq!(leave(machine, TeeExit::fault())[0], answer);
        for _ in 0..3 {
            assert_eq!(call(machine, function, [0; 3]), Some(answer));
        }
        assert_eq!(call(machine, RESTART, [tee as u64, 0, 0]), Some(0));
        assert_eq!(call(machine, function, [0; 3]), None);
    }
}

#[test]
fn tee_with_every_thread_paused_is_busy_but_optee_keeps_one_for_fast_calls() {
    let machine = &mut machine(false);
    for function in [tee::call(0), tee::call(0), CALL_WITH_ARG] {
        assert_eq!(call(machine, function, [0; 3]), None);
        leave(machine, TeeExit::call(payload::YIELD));
    }
    assert_eq!(
        call(machine, tee::call(0), [0; 3]),
        Some(status(CallError::BUSY))
    );
    assert_eq!(call(machine, CALL_WITH_ARG, [0; 3]), Some(OUT_OF_THREADS));
    assert_eq!(call(machine, FAST_CALL, [0; 3]), None);
    leave(machine, TeeExit::call(payload::YIELD));
    // A fast call has no way to say so. Its registers are left for it to be made again.
    assert_eq!(call(machine, FAST_CALL, [0; 3]), Some(FAST_CALL.into()));
}

#[test]
fn caller_with_interrupts_on_repeats_its_instruction_as_a_resume() {
    let machine = &mut machine(false);
    machine
        .call(0, Way::Hvc, [tee::call(0).into(), 0, 0, 0, 0, 0, 0])
        .unwrap();
    let [function, token, ..] = leave(machine, TeeExit::of(Syndrome::IRQ));
    assert_eq!(function, RESUME.into());
    assert_eq!(present(machine, RESUME, token), None);
}

#[test]
fn optees_own_binary_checks_its_own_tokens_and_is_never_restarted() {
    let machine = &mut machine(true);
    assert_eq!(present(machine, RETURN_FROM_RPC, 1 << 31), Some(BAD_RESUME));
    let unsupported = Some(status(CallError::NOT_SUPPORTED));
    assert_eq!(call(machine, RESTART, [OPTEE as u64, 0, 0]), unsupported);
    assert_eq!(present(machine, RETURN_FROM_RPC, 2), None);
}

#[test]
fn only_the_trusted_os_owners_functions_go_to_optee() {
    let machine = &mut machine(false);
    assert_eq!(
        call(machine, 0xb100_0000, [0; 3]),
        Some(status(CallError::NOT_SUPPORTED))
    );
    assert_eq!(call(machine, 0xbf00_ff01, [0; 3]), None);
}

#[test]
fn refused_transfer_says_why() {
    let (machine, page) = (&mut machine(false), [0, RAM.start, PAGE_SIZE]);
    assert_eq!(call(machine, GIVE, page), Some(0));
    call(machine, tee::call(0), [0; 3]);
    leave(machine, TeeExit::call(payload::YIELD));
    for (function, arguments, error) in [
        (LEND, page, CallError::DENIED),
        (TAKE_BACK, page, CallError::BUSY),
        (LEND, [2, RAM.start, PAGE_SIZE], CallError::INVALID_ARGUMENT),
        (LEND, [0, RAM.start, 1], CallError::INVALID_ARGUMENT),
        (LEND, [0, RAM.start, MAX_TRANSFER], CallError::DENIED),
        (
            LEND,
            [0, RAM.start, MAX_TRANSFER + PAGE_SIZE],
            CallError::INVALID_ARGUMENT,
        ),
    ] {
        assert_eq!(call(machine, function, arguments), Some(status(error)));
    }
}

#[test]
fn reset_scrubs_the_pages_that_tees_were_given() {
    let machine = &mut machine(false);
    for tee in [0, 1] {
        assert_eq!(
            call(machine, GIVE, [tee, RAM.start + tee * PAGE_SIZE, PAGE_SIZE]),
            Some(0)
        );
    }
    call(machine, SYSTEM_RESET, [0; 3]);
    assert_eq!(machine.activity(0), Activity::Stopped);
}

#[test]
fn lent_page_is_writable_only_if_the_guest_says_so() {
    for is_writable in [0, 1] {
        let machine = &mut machine(false);
        let lend = [LEND.into(), 0, RAM.start, PAGE_SIZE, is_writable, 0, 0];
        // The machine compares the TEE's tables with what the call asked for.
        machine.call(0, Way::Hvc, lend).unwrap();
        assert_eq!(machine.results(0)[0], 0);
    }
}

#[test]
fn status_is_given_for_each_tee_and_no_other() {
    let machine = &mut machine(false);
    let answers = [0, 1, 2].map(|tee| call(machine, tee::STATUS, [RAM.start, PAGE_SIZE, tee]));
    assert_eq!(
        answers,
        [0, 0, status(CallError::INVALID_ARGUMENT)].map(Some)
    );
}
