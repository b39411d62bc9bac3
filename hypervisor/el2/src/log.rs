//! The log: plain lines on the board's console, and the latest of them as records for the guest.

use core::fmt::{self, Write};

use ravelin_abi::Text;
use ravelin_abi::status::LogRecord;
use ravelin_uberapp_api::Refusal;
use spin::mutex::SpinMutex;

use crate::claims::MAX_UBERAPPS;
use crate::kept_log::{Author, KeptLog};
use crate::limiter::Limiter;
use crate::platform::Platform;

pub struct Log {
    kept: SpinMutex<KeptLog>,
    /// Keeps the lines of different cores apart.
    console: SpinMutex<()>,
    /// Each uberapp has its own, so that a flood from one hides no other.
    limiters: [SpinMutex<Limiter>; MAX_UBERAPPS],
}

impl Log {
    pub const fn new() -> Self {
        Self {
            kept: SpinMutex::new(KeptLog::new()),
            console: SpinMutex::new(()),
            limiters: [const { SpinMutex::new(Limiter::new()) }; _],
        }
    }

    /// Prints a line on the console, as it is.
    #[inline(never)]
    pub fn print_raw(&self, platform: &impl Platform, text: fmt::Arguments<'_>) {
        let _line = self.console.lock();
        platform.print(text);
    }

    /// Prints a line on the console, as the hypervisor's.
    #[inline(never)]
    pub fn print(&self, platform: &impl Platform, text: fmt::Arguments<'_>) {
        self.print_raw(platform, format_args!("ravelin: {text}"));
    }

    /// Keeps and prints a line of the uberapp with this index and name, within its rate limit.
    pub fn add(
        &self,
        platform: &impl Platform,
        (uberapp, source): (usize, &str),
        refusal: Option<&Refusal>,
        text: fmt::Arguments<'_>,
    ) {
        let Some(dropped) = self.limiters[uberapp].lock().admit(platform.now()) else {
            return;
        };
        let text = format_args!("{text}{dropped}");
        let record = self.keep(platform, Author::Hypervisor, source, refusal, text);
        let (text, core, pc) = (record.text.as_str(), record.core, record.pc);
        let (address, value) = (record.address, record.value);
        let print = |text: fmt::Arguments<'_>| self.print(platform, text);
        match refusal {
            None => print(format_args!("{source}: {text}")),
            Some(_) => print(format_args!(
                "{source}: refused: {text}: core {core}, pc {pc:#x}, address {address:#x}, value {value:#x}"
            )),
        }
    }

    /// Keeps a line for the guest, and does not print it.
    #[inline(never)]
    pub fn keep(
        &self,
        platform: &impl Platform,
        author: Author,
        source: &str,
        refusal: Option<&Refusal>,
        text: fmt::Arguments<'_>,
    ) -> LogRecord {
        let mut record = LogRecord {
            sequence: 0,
            microseconds: platform.now().as_micros() as u64,
            core: platform.core() as u32,
            is_refusal: refusal.is_some().into(),
            pc: refusal.map_or(0, |_| platform.exit_pc()),
            address: refusal.map_or(0, |refusal| refusal.address.0),
            value: refusal.map_or(0, |refusal| refusal.value),
            source: Text::new(source),
            text: Text::new(""),
        };
        let _ = record.text.write_fmt(text);
        self.kept.lock().add(author, &mut record);
        record
    }

    /// The oldest kept record from this sequence number on.
    pub fn record(&self, sequence: u64) -> Option<LogRecord> {
        self.kept.lock().find(sequence).copied()
    }
}
