//! Every kind of token against every call that takes one.

extern crate std;

use std::cell::{Cell, RefCell};
use std::vec::Vec;

use super::*;
use crate::passive::thread::wipe_all;

const CALL_WITH_ARG: u32 = 0x3200_0004;
const FAST_CALL: u32 = 0xb200_0000;
const OPTEE: usize = 1;
/// What the guest leaves in every register that a call does not use.
const FILLER: u64 = 0xbad;
/// What a thread holds in its first registers when it pauses.
const OWN: [u64; 8] = [0x600d; 8];
/// Its program counter while it has a call under way.
const MID_CALL: u64 = 0x100;

struct Fake {
    index: usize,
    is_trustzone: bool,
    threads: [Thread; 4],
    is_dead: Cell<bool>,
    next_stop: Cell<Stop>,
    /// The program counter and the first registers of each run.
    runs: RefCell<Vec<(u64, [u64; 8])>>,
}

impl Callee for Fake {
    fn index(&self) -> usize {
        self.index
    }

    fn is_optee(&self) -> bool {
        self.index == OPTEE
    }

    fn is_trustzone(&self) -> bool {
        self.is_trustzone
    }

    fn is_dead(&self) -> bool {
        self.is_dead.get()
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn ordinary_threads(&self) -> &[Thread] {
        &self.threads[self.is_optee().into()..]
    }

    fn direct_threads(&self) -> &[Thread] {
        match self.is_trustzone {
            true => &[],
            false => self.ordinary_threads(),
        }
    }

    fn prepare(&self, thread: &mut Running<'_>) {
        let number = self.threads.iter().position(|it| thread.is(it));
        thread.saved().identity = 1 << 31 | number.unwrap() as u64;
    }

    fn aim(&self, saved: &mut Saved, _: bool) {
        assert_ne!(saved.pc, MID_CALL, "a call under way was restarted");
    }

    fn run(&self, saved: &mut Saved, _: bool) -> Stop {
        if self.is_dead() {
            return Stop::Dead;
        }
        let registers = saved.x.first_chunk_mut().unwrap();
        self.runs.borrow_mut().push((saved.pc, *registers));
        *registers = OWN;
        let stop = self.next_stop.replace(Stop::Returned);
        saved.pc = if stop == Stop::Returned { 0 } else { MID_CALL };
        stop
    }
}

/// A plain TEE on each side of the one that speaks OP-TEE's ABI.
struct Board([Fake; 3]);

/// A way to leave a call paused.
#[derive(Clone, Copy, Debug)]
struct Paused {
    tee: usize,
    function: u32,
    pause: Pause,
}

impl Paused {
    fn all(is_trustzone: bool) -> impl Iterator<Item = Self> {
        let direct = abi::call(OPTEE as u8);
        [
            (0, abi::call(0), Pause::Interrupted),
            (2, abi::call(2), Pause::Interrupted),
            (OPTEE, direct, Pause::Interrupted),
            (OPTEE, direct, Pause::Rpc),
            (OPTEE, FAST_CALL, Pause::Interrupted),
            (OPTEE, CALL_WITH_ARG, Pause::ForeignInterrupt),
            (OPTEE, CALL_WITH_ARG, Pause::Rpc),
        ]
        .into_iter()
        .filter(move |&(_, function, _)| !is_trustzone || function != direct)
        .map(|(tee, function, pause)| Self {
            tee,
            function,
            pause,
        })
    }

    /// The function that continues it.
    fn entry(self) -> u32 {
        match self.pause {
            Pause::Interrupted => RESUME,
            _ => optee::RETURN_FROM_RPC,
        }
    }
}

const ENTRIES: [u32; 4] = [
    RESUME,
    RESUME | WIDE,
    optee::RETURN_FROM_RPC,
    optee::RETURN_FROM_RPC | WIDE,
];

fn registers(function: u32, token: u64) -> [u64; 8] {
    let mut x = [FILLER; 8];
    x[0] = function.into();
    x[if function & !WIDE == RESUME { 1 } else { 3 }] = token;
    x
}

impl Board {
    fn new(is_trustzone: bool) -> Self {
        Self(core::array::from_fn(|index| Fake {
            index,
            is_trustzone: is_trustzone && index == OPTEE,
            // SAFETY: zero is a valid value of every field.
            threads: unsafe { core::mem::zeroed() },
            is_dead: Cell::new(false),
            next_stop: Cell::new(Stop::Returned),
            runs: RefCell::default(),
        }))
    }

    fn call_with(&self, pstate: u64, x: [u64; 8]) -> (Outcome, [u64; 4]) {
        // SAFETY: zero is a valid value of every field.
        let vcpu: Vcpu = unsafe { core::mem::zeroed() };
        vcpu.pstate.set(pstate);
        vcpu.x.iter().zip(x).for_each(|(to, value)| to.set(value));
        self.0.iter().for_each(|tee| tee.runs.borrow_mut().clear());
        let outcome = call(|| &self.0[..], &vcpu).unwrap();
        (outcome, core::array::from_fn(|n| vcpu.x[n].get()))
    }

    fn call(&self, function: u32, token: u64) -> [u64; 4] {
        self.call_with(IRQ_MASKED, registers(function, token)).1
    }

    /// The TEEs that the last call ran, each with the state that it started from.
    fn runs(&self) -> Vec<(usize, u64, [u64; 8])> {
        let of = |tee: &Fake| Some((tee.index, *tee.runs.borrow().first()?));
        Vec::from_iter(self.0.iter().filter_map(of).map(|(n, (pc, x))| (n, pc, x)))
    }

    /// Makes a call that pauses in this way, and returns the new token.
    fn pause_in(&self, paused: Paused, function: u32, token: u64) -> u64 {
        self.0[paused.tee].next_stop.set(match paused.pause {
            Pause::Rpc => Stop::Suspended,
            _ => Stop::Interrupted,
        });
        self.call(function, token)[if paused.entry() == RESUME { 1 } else { 3 }]
    }

    fn pause(&self, paused: Paused) -> u64 {
        self.pause_in(paused, paused.function, FILLER)
    }

    /// The token is refused, and no later call finds a thread in the middle of another.
    fn assert_refused(&self, entry: u32, token: u64) {
        let status = self.call(entry, token)[0];
        let is_optees = self.0[OPTEE].is_trustzone && Token::parse(token).is_none();
        match entry & !WIDE {
            RESUME => assert_eq!((status, self.runs()), (register_value(DEAD), Vec::new())),
            _ if is_optees => assert_eq!(self.runs(), [(OPTEE, 0, registers(entry, token))]),
            _ => assert_eq!((status, self.runs()), (optee::BAD_RESUME, Vec::new())),
        }
        for (tee, function) in [
            (0, abi::call(0)),
            (2, abi::call(2)),
            (OPTEE, FAST_CALL),
            (OPTEE, CALL_WITH_ARG),
        ] {
            self.call(function, FILLER);
            let expected = [(tee, 0, registers(function, FILLER))];
            assert_eq!(self.runs(), expected, "after {entry:#x} of {token:#x}");
        }
    }

    /// The call goes on to its end, with the guest's registers only if it had asked for them.
    fn assert_continues(&self, paused: Paused, entry: u32, token: u64) {
        assert_eq!(self.call(entry, token), OWN[..4], "{paused:x?}");
        let expected = match paused.pause {
            Pause::Rpc => registers(entry, token),
            _ => OWN,
        };
        assert_eq!(self.runs(), [(paused.tee, MID_CALL, expected)]);
    }
}

/// Runs `test` on a new board for each way to pause, with each entry and each kind of OP-TEE.
fn for_each_case(test: impl Fn(&Board, Paused, u32)) {
    for is_trustzone in [false, true] {
        for paused in Paused::all(is_trustzone) {
            for entry in ENTRIES {
                test(&Board::new(is_trustzone), paused, entry);
            }
        }
    }
}

#[test]
fn a_token_works_at_its_own_entry_and_leaves_its_call_alone_at_any_other() {
    for_each_case(|board, paused, mut entry| {
        let token = board.pause(paused);
        if entry & !WIDE != paused.entry() {
            board.assert_refused(entry, token);
            entry = paused.entry();
        }
        board.assert_continues(paused, entry, token);
    });
}

#[test]
fn a_used_token_reaches_neither_the_free_thread_nor_its_next_call() {
    for_each_case(|board, paused, entry| {
        let used = board.pause(paused);
        board.assert_continues(paused, paused.entry(), used);
        board.assert_refused(entry, used);
        let token = board.pause(paused);
        board.assert_refused(entry, used);
        board.assert_continues(paused, paused.entry(), token);
    });
}

#[test]
fn the_token_of_an_earlier_pause_of_the_same_call_is_refused() {
    for_each_case(|board, paused, entry| {
        let stale = board.pause(paused);
        let token = board.pause_in(paused, paused.entry(), stale);
        board.assert_refused(entry, stale);
        board.assert_continues(paused, paused.entry(), token);
    });
}

#[test]
fn a_forged_token_is_refused() {
    for_each_case(|board, paused, entry| {
        let token = board.pause(paused);
        let changed_bits = (0..32).map(|bit| token ^ 1 << bit);
        let other_places = (1..512).map(|place| token ^ place);
        for forged in changed_bits.chain(other_places).chain([
            0,
            1,
            2,
            1 << 31,
            1 << 32,
            u64::MAX,
            token ^ 3 << 29,
        ]) {
            board.assert_refused(entry, forged);
        }
        board.assert_continues(paused, paused.entry(), token);
    });
}

#[test]
fn a_token_from_before_a_restart_is_refused() {
    for_each_case(|board, paused, entry| {
        let old = board.pause(paused);
        wipe_all(&board.0[paused.tee].threads).unwrap();
        board.assert_refused(entry, old);
        let token = board.pause(paused);
        board.assert_refused(entry, old);
        board.assert_continues(paused, paused.entry(), token);
    });
}

#[test]
fn the_token_of_a_thread_that_another_core_has_resumed_is_refused() {
    for_each_case(|board, paused, entry| {
        let token = board.pause(paused);
        let parsed = Token::parse(token).unwrap();
        let _running = claim(&board.0[paused.tee], parsed, paused.pause).unwrap();
        board.assert_refused(entry, token);
    });
}

#[test]
fn a_dead_tee_says_so_to_every_call_and_frees_no_unfinished_one() {
    for_each_case(|board, paused, _| {
        let (token, tee) = (board.pause(paused), &board.0[paused.tee]);
        tee.is_dead.set(true);
        let answers = [register_value(DEAD), optee::NOT_AVAILABLE];
        assert!(answers.contains(&board.call(paused.entry(), token)[0]));
        let thread = &tee.threads[Token::parse(token).unwrap().thread()];
        assert!(thread.begin().is_none());
        for _ in 0..2 * tee.threads.len() {
            assert!(answers.contains(&board.call(paused.function, FILLER)[0]));
        }
    });
}

#[test]
fn a_caller_with_interrupts_on_repeats_its_instruction_as_a_resume() {
    let board = Board::new(false);
    board.0[0].next_stop.set(Stop::Interrupted);
    let (outcome, [function, token, ..]) = board.call_with(0, registers(abi::call(0), FILLER));
    assert_eq!((outcome, function), (Outcome::Again, RESUME.into()));
    board.assert_refused(optee::RETURN_FROM_RPC, token);
    assert_eq!(
        board.call_with(0, registers(RESUME, token)).0,
        Outcome::Done
    );
    assert_eq!(board.runs(), [(0, MID_CALL, OWN)]);
}
