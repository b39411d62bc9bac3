//! The watchdog, driven the way Linux's two drivers drive it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::wdog::{self, Policy, Status, smc};
use ravelin_uberapp_api::{GuestAddress, Refusal, Registers, Reply, Reset, Uberapp};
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

    fn smc(&self, operation: u64, argument: u64) -> Reply {
        let arguments = [operation, argument];
        self.mock.call(&self.wdog, 0x8200_3d06, &arguments)
    }

    /// What `arm_smc_wdt` does when a program opens its device and sets a timeout.
    fn open_smc(&self, seconds: u64) {
        for (operation, argument) in [(smc::ENABLE, 1), (smc::SET_TIMEOUT, seconds), (smc::PET, 0)]
        {
            self.smc(operation, argument).unwrap();
        }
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
        board.arm(15 * SECOND);
        assert_eq!((board.run(15_000), board.read(WDOG)), (None, SECOND));
    }
    assert_eq!(board.chip.read(RSTC) & ARMED, 0);
    assert_eq!(board.run(5000), Some(1000));
}

#[test]
fn guest_stops_it_only_where_policy_allows() {
    for (stoppable, reset, refusals) in [(0, Some(16_000), 3), (1, None, 0)] {
        let board = Board::boot(|policy| policy.stoppable = stoppable);
        board.arm(2 * SECOND);
        board.write(RSTC, PASSWORD | 0x102);
        board.write(RSTC, PASSWORD | 0x10);
        let denied = board.mock.call(&board.wdog, wdog::STOP, &[]) == Err(CallError::DENIED);
        assert_eq!((denied, board.run(20_000)), (stoppable == 0, reset));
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
    let feeds: [fn(&Board); 2] = [|board| board.arm(4 * SECOND), |board| board.open_smc(4)];
    for feed in feeds {
        let board = Board::boot(|policy| policy.min_timeout_ms = 19_000);
        feed(&board);
        assert_eq!(board.run(20_000), Some(19_000));
    }
}

/// Linux's core feeds `bcm2835_wdt` every 8 s, and last 16 s before the program's timeout ends.
#[test]
fn timeout_that_linux_writes_modulo_16_seconds_is_honoured() {
    for seconds in (1..=50).chain([60, 600]) {
        let board = Board::boot(|_| {});
        let mut until_last_feed = (seconds * 1000_u32).saturating_sub(16_000);
        board.arm(seconds % 16 * SECOND);
        while until_last_feed > 0 {
            let step = until_last_feed.min(8000);
            assert_eq!(board.run(step), None, "{seconds} s");
            board.arm(seconds % 16 * SECOND);
            until_last_feed -= step;
        }
        assert_eq!(board.run(20_000), Some(16_000), "{seconds} s");
    }
}

#[test]
fn smc_timeout_is_exact() {
    for seconds in [1, 4, 20, 60, 600] {
        let board = Board::boot(|policy| policy.max_timeout_ms = 600_000);
        board.open_smc(seconds.into());
        assert_eq!(board.run(seconds * 1000 - 10), None);
        board.smc(smc::PET, 0).unwrap();
        assert_eq!(board.smc(smc::GET_TIME_LEFT, 0), Ok([seconds.into(), 0, 0]));
        assert_eq!(board.run(700_000), Some(seconds * 1000));
    }
}

#[test]
fn smc_timeout_beyond_the_maximum_is_refused_and_not_cut() {
    let board = Board::boot(|policy| policy.max_timeout_ms = 60_900);
    assert_eq!(board.smc(smc::INIT, 0), Ok([1, 60, 0]));
    board.open_smc(30);
    for seconds in [0, 61, 4_294_968, u32::MAX.into()] {
        assert_eq!(board.smc(smc::SET_TIMEOUT, seconds), Err(CallError(-2)));
    }
    board.smc(smc::PET, 0).unwrap();
    assert_eq!(board.run(90_000), Some(30_000));

    let board = Board::boot(|policy| (policy.min_timeout_ms, policy.max_timeout_ms) = (100, 900));
    assert_eq!(board.smc(smc::INIT, 0), Err(CallError::NOT_SUPPORTED));
}

#[test]
fn probe_of_the_smc_driver_neither_starts_nor_feeds_it() {
    for (boot_timeout_ms, reset) in [(0, None), (5000, Some(5000))] {
        let board = Board::boot(|policy| policy.boot_timeout_ms = boot_timeout_ms);
        board.smc(smc::INIT, 0).unwrap();
        assert_eq!(board.smc(smc::GET_TIME_LEFT, 0), Err(CallError(-8)));
        board.smc(smc::SET_TIMEOUT, 60).unwrap();
        assert_eq!(board.run(90_000), reset);
    }
}

#[test]
fn smc_driver_stops_it_only_where_policy_allows() {
    for (stoppable, refusals, reset) in [(0, 1, Some(20_000)), (1, 0, None)] {
        let board = Board::boot(|policy| policy.stoppable = stoppable);
        board.open_smc(20);
        assert_eq!(board.smc(smc::ENABLE, 0), Ok([0; 3]));
        assert_eq!(board.mock.refusals.borrow().len(), refusals);
        assert_eq!(board.run(90_000), reset);
    }
}

#[test]
fn registers_neither_feed_nor_stop_it_while_the_smc_driver_does() {
    let board = Board::boot(|policy| policy.stoppable = 1);
    board.open_smc(20);
    assert_eq!(board.run(15_000), None);
    board.arm(15 * SECOND);
    board.write(RSTC, PASSWORD | 0x102);
    assert_eq!(board.run(90_000), Some(5000));
    assert_eq!(catch_reset(|| board.arm(10)), Some(Reset::Reboot));
}

#[test]
fn registers_feed_it_again_once_the_smc_driver_has_let_go() {
    for operation in [smc::ENABLE, smc::INIT] {
        let board = Board::boot(|_| {});
        board.open_smc(20);
        board.smc(operation, 0).unwrap();
        assert_eq!(board.run(15_000), None);
        board.arm(15 * SECOND);
        assert_eq!(board.run(90_000), Some(16_000));
    }
}

#[test]
fn register_feed_takes_nothing_from_a_longer_timeout() {
    let board = Board::boot(|_| {});
    for timeout_ms in [60_000, 0] {
        let Board { mock, wdog, .. } = &board;
        mock.call(wdog, wdog::START, &[timeout_ms]).unwrap();
        board.arm(15 * SECOND);
        assert_eq!(board.run(59_990), None);
    }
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
