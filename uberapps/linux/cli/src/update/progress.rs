//! A progress bar on standard error.

use std::io::{IsTerminal, stderr};

const WIDTH: usize = 30;

pub struct Progress {
    total: u64,
    enabled: bool,
    /// A terminal's line is redrawn. A log gets a new one at every tenth.
    redraws: bool,
    shown_percent: u64,
}

impl Progress {
    pub fn new(total: u64, enabled: bool) -> Self {
        Self {
            total,
            enabled,
            redraws: stderr().is_terminal(),
            shown_percent: 0,
        }
    }

    pub fn show(&mut self, done: u64) {
        let (percent, step) = (done * 100 / self.total, if self.redraws { 1 } else { 10 });
        if !self.enabled || percent / step == self.shown_percent / step {
            return;
        }
        self.shown_percent = percent;
        let bar = "#".repeat(percent as usize * WIDTH / 100);
        let [done, total] = [done, self.total].map(|bytes| bytes as f64 / f64::from(1 << 20));
        let end = if self.redraws { '\r' } else { '\n' };
        eprint!("[{bar:<WIDTH$}] {percent:>3}%  {done:.1} of {total:.1} MiB{end}");
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.redraws && self.shown_percent > 0 {
            eprintln!();
        }
    }
}
