//! What a TEE writes to the log, and how much of that the guest may read.
//!
//! The guest gets the lines that a TEE meant for it. Why a TEE faulted goes only to the console:
//! an address, a program counter or a panic's message can all depend on a secret.

use core::fmt::{self, Write};
use core::sync::atomic::Ordering::Relaxed;

use crate::hypervisor::Hypervisor;
use crate::kept_log::Author;
use crate::limiter::Dropped;
use crate::platform::Platform;
use crate::tee::Tee;

/// A kind of line. Each has a rate limit of its own, so that a noisy application does not silence
/// the TEE that runs it.
#[derive(Clone, Copy)]
pub enum Line {
    Own,
    App,
    /// For the console only.
    Private,
}

impl<P: Platform> Hypervisor<P> {
    /// Prints a line of the TEE with this index on the console only, within that TEE's rate limit.
    pub fn print_for_tee(&self, index: usize, bytes: &[u8]) {
        if let Some(tee) = self.tees().get(index) {
            write(self, tee, Line::Private, bytes);
        }
    }
}

/// Logs a line of the TEE's, unless it has written too many.
#[inline(never)]
pub fn write<P: Platform>(hypervisor: &Hypervisor<P>, tee: &Tee<P>, line: Line, bytes: &[u8]) {
    let platform = &hypervisor.platform;
    // OP-TEE prints more than the limit as it boots, and its last lines say why a boot failed.
    let admitted = match tee.is_booting.load(Relaxed) {
        true => Some(Dropped::default()),
        false => tee.limiters.lock()[line as usize].admit(platform.now()),
    };
    let Some(dropped) = admitted else {
        return;
    };
    let text = format_args!("{}{dropped}", Printable(bytes));
    let author = match line {
        Line::Own => Some(Author::Tee(tee.index)),
        Line::App => Some(Author::Apps(tee.index)),
        Line::Private => None,
    };
    if let Some(author) = author {
        hypervisor
            .log
            .keep(platform, author, tee.name(), None, text);
    }
    hypervisor.print(format_args!("tee {}: {text}", tee.name()));
}

/// It has no rate limit, since a TEE faults again only after the guest has restarted it.
pub fn report_fault<P: Platform>(
    hypervisor: &Hypervisor<P>,
    tee: &Tee<P>,
    pc: u64,
    reason: fmt::Arguments<'_>,
) {
    let (author, name) = (Author::Tee(tee.index), tee.name());
    let text = format_args!("faulted; the hypervisor's console has the reason");
    hypervisor
        .log
        .keep(&hypervisor.platform, author, name, None, text);
    hypervisor.print(format_args!("TEE {name} faulted at pc {pc:#x}: {reason}"));
}

/// A TEE's bytes as one line that cannot steer a terminal, or pass for the hypervisor's own.
pub struct Printable<'a>(pub &'a [u8]);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chunks = self.0.trim_ascii_end().utf8_chunks();
        chunks
            .flat_map(|chunk| chunk.valid().chars())
            .try_for_each(|letter| f.write_char(if letter.is_control() { ' ' } else { letter }))
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::ToString;

    use super::*;

    #[test]
    fn a_line_cannot_start_another_or_steer_a_terminal() {
        let line = Printable(b"a\r\nravelin: \x1b[2J\0\xff\xc2\x9b\xc3\xa9\n");
        assert_eq!(line.to_string(), "a  ravelin:  [2J  \u{e9}");
    }
}
