//! The watchdog, driven the way Linux's driver drives the chip.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::wdog::{self, Policy, Status};
use ravelin_uberapp_api::{GuestAddress, Refusal, Registers, Reset, Uberapp};
use ravelin_uberapp_mock::{Mock, catch_reset};
use ravelin_wdog::Wdog;

const BASE: u64 = 0x3f10_0000;
const RSTC: u32 = 0x1c;
const RSTS: u32 = 0x20;
const WDOG: u32 = 0x24;
const PASSWORD: u32 = 0x5a00_0000;
const ARMED: u32 = 0x20;
const SECOND: u32 = 1 << 16;

#[derive(Clone, Copy)]
struct Chip(&'static [AtomicU32; 10]);

impl Registers for Chip {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4].load(Relaxed)
    }

    fn write(&mut self, offset: u32, value: u32) {
        assert_eq!(value >> 24, PASSWORD >> 24);
        self.0[offset as usize / 4].store(value ^ PASSWORD, Relaxed);
    }
}

struct Board {
    mock: Mock,
    chip: Chip,
    wdog: Wdog<Chip>,
}

impl Board {
    fn boot(adjust: impl FnOnce(&mut Policy)) -> Self {
        let mut policy = Policy {
            boot_timeout_ms: 0,
            min_timeout_ms: 1000,
            max_timeout_ms: 60_000,
            stoppable: 0,
            reset_on_refusal: 0,
            hardware: 0,
            reserved: 0,
        };
        adjust(&mut policy);
        let (mock, chip) = (Mock::default(), Chip(Box::leak(Box::default())));
        let wdog = Wdog::new(GuestAddress(BASE), chip, policy);
        wdog.start(&mock).unwrap();
        Self { mock, chip, wdog }
    }

    fn trapped(&self, offset: u32) -> GuestAddress {
        let address = BASE + u64::from(offset);
        assert!(self.mock.traps.borrow().contains_key(&address));
        GuestAddress(address)
    }

    fn read(&self, offset: u32) -> u32 {
        self.wdog.read_register(&self.mock, self.trapped(offset))
    }

    fn write(&self, offset: u32, value: u32) {
        let address = self.trapped(offset);
        self.wdog.write_register(&self.mock, address, value);
    }

    fn arm(&self, ticks: u32) {
        self.write(WDOG, PASSWORD | ticks);
        self.write(RSTC, PASSWORD | self.read(RSTC) | ARMED);
    }

    /// Ticks for up to this long, and returns how long it took to reset.
    fn run(&self, milliseconds: u32) -> Option<u32> {
        (10..=milliseconds).step_by(10).find(|_| {
            self.mock.now.update(|now| now + Duration::from_millis(10));
            catch_reset(|| self.wdog.tick(&self.mock)) == Some(Reset::Reboot)
        })
    }
}

#[test]
fn it_waits_to_be_started_and_resets_one_timeout_after_the_last_feed() {
    let mut board = Board::boot(|_| {});
    assert_eq!((board.run(100_000), board.read(RSTC) & ARMED), (None, 0));
    for _ in 0..3 {
        board.arm(5 * SECOND);
        assert_eq!((board.run(4000), board.read(WDOG)), (None, SECOND));
    }
    assert_eq!(board.chip.read(RSTC) & ARMED, 0);
    assert_eq!(board.run(5000), Some(1000));
}

#[test]
fn guest_stops_it_only_where_policy_allows() {
    for (stoppable, reset, refusals) in [(0, Some(2000), 3), (1, None, 0)] {
        let board = Board::boot(|policy| policy.stoppable = stoppable);
        board.arm(2 * SECOND);
        board.write(RSTC, PASSWORD | 0x102);
        board.write(RSTC, PASSWORD | 0x10);
        let denied = board.mock.call(&board.wdog, wdog::STOP, &[]) == Err(CallError::DENIED);
        assert_eq!((denied, board.run(9000)), (stoppable == 0, reset));
        assert_eq!(board.mock.refusals.borrow().len(), refusals);
    }
}

#[test]
fn overlong_timeout_is_cut_and_never_wraps() {
    for ticks in [0, 16 * SECOND, 17 * SECOND, 0xff_ffff] {
        let board = Board::boot(|_| {});
        board.arm(ticks);
        assert_eq!(board.run(20_000), Some(16_000));
    }
    for timeout in [60_001, 1 << 32, u64::MAX] {
        let Board { mock, wdog, .. } = &Board::boot(|_| {});
        mock.call(wdog, wdog::START, &[timeout]).unwrap();
        mock.call(wdog, wdog::STATUS, &[0, 64]).unwrap();
        assert_eq!(mock.value_at::<Status>(0).remaining_ms, 60_000);
        let counter = GuestAddress(BASE + u64::from(WDOG));
        assert_eq!(wdog.read_register(mock, counter), 16 * SECOND - 1);
    }
}

#[test]
fn short_timeout_is_raised_to_the_minimum() {
    let board = Board::boot(|policy| policy.min_timeout_ms = 9000);
    board.arm(4 * SECOND);
    assert_eq!(board.run(20_000), Some(9000));
}

#[test]
fn write_without_the_password_does_not_feed_it() {
    let board = Board::boot(|policy| policy.boot_timeout_ms = 90_000);
    assert_eq!(board.read(RSTC) & ARMED, ARMED);
    board.write(WDOG, SECOND);
    assert_eq!(board.run(100_000), Some(90_000));
}

#[test]
fn linux_reboots_and_powers_off_at_once() {
    for (status, kind) in [(0x1000, Reset::Reboot), (0x1555, Reset::PowerOff)] {
        let mut board = Board::boot(|_| {});
        board.chip.write(RSTS, PASSWORD | status);
        assert_eq!(catch_reset(|| board.arm(10)), Some(kind));
    }
}

#[test]
fn refusal_by_another_resets_only_where_policy_says() {
    for (policy, source, reset) in [(0, "core", false), (1, "core", true), (1, "wdog", false)] {
        let board = Board::boot(|settings| settings.reset_on_refusal = policy);
        let refusal = Refusal::new(source, "a test", GuestAddress(0), 0);
        let found = catch_reset(|| board.wdog.refused(&board.mock, &refusal));
        assert_eq!(found.is_some(), reset);
    }
}

#[test]
fn chip_is_fed_by_ticks_until_a_reset_needs_its_counter() {
    let mut board = Board::boot(|policy| policy.hardware = 1);
    board.write(RSTC, PASSWORD | 0x102);
    assert_eq!(board.chip.read(RSTC) & ARMED, ARMED);
    board.chip.write(WDOG, PASSWORD | 10);
    board.run(10);
    assert_eq!(board.chip.read(WDOG), 16 * SECOND - 1);
    board.wdog.before_reset(&board.mock);
    board.chip.write(WDOG, PASSWORD | 10);
    board.run(10);
    assert_eq!(board.chip.read(WDOG), 10);
}
