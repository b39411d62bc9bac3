//! The kernel's last words, on consoles that QEMU cannot play: a slow one and a stalled one.

#[path = "../src/log.rs"]
mod log;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use log::Log;
use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Exposure, Layout, Platform, TimerState};

/// Has room at every hundredth attempt, until it has taken `room` bytes.
#[derive(Default)]
struct Console {
    room: usize,
    attempts: AtomicU32,
    printed: Mutex<Vec<u8>>,
}

#[rustfmt::skip]
impl Platform for Console {
    fn try_print(&self, byte: u8) -> bool {
        let attempts = self.attempts.fetch_add(1, Ordering::Relaxed);
        assert!(attempts < 20_000_000, "the kernel waits for ever");
        attempts.is_multiple_of(100) && {
            let mut printed = self.printed.lock().unwrap();
            (printed.len() < self.room).then(|| printed.push(byte)).is_some()
        }
    }

    fn layout(&self) -> &Layout { unreachable!() }
    fn initialise(&self) { unreachable!() }
    fn start_clock(&self, _: &Boot) { unreachable!() }
    fn stop_timers(&self) { unreachable!() }
    fn now(&self) -> u64 { unreachable!() }
    fn set_alarm(&self, _: u32) { unreachable!() }
    fn pause_timers(&self, _: &mut TimerState) { unreachable!() }
    fn resume_timers(&self, _: &mut TimerState) -> Option<u32> { unreachable!() }
    fn tend_timers(&self, _: &mut TimerState) -> Option<u32> { unreachable!() }
    fn save_timers(&self, _: &mut TimerState) { unreachable!() }
    fn restore_timers(&self, _: &mut TimerState) { unreachable!() }
    fn flush_caches(&self) { unreachable!() }
    fn expose(&self, _: &Exposure, _: &Exposure) { unreachable!() }
    fn reset(&self) -> ! { unreachable!() }
}

fn last_words(room: usize) -> Vec<u8> {
    let (console, mut log) = (
        Console {
            room,
            ..Console::default()
        },
        Log::new(),
    );
    log.line(&[b"fatal at ", &log::hexadecimal(0xbad)]);
    Log::take_console(&console);
    log.flush(&console);
    console.printed.into_inner().unwrap()
}

#[test]
fn a_slow_console_gets_everything() {
    assert_eq!(last_words(99), b"\r\nravelin: fatal at 0x00000bad\r\n");
}

#[test]
fn a_stalled_console_is_given_up() {
    assert_eq!(last_words(1), b"\r");
}
