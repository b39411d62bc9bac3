//! The benchmarks' tasks. Its capabilities give it one of three roles.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::{Capability, Error, Sender, Trigger, task};

task!(start);

const CALLS: u64 = 2000;

fn start() -> Result<(), Error> {
    let inbox = Capability::look_up("inbox")?;
    match ["server", "uart0-interrupt"].map(Capability::look_up) {
        [Ok(server), _] => time_calls(server, inbox),
        [_, Ok(interrupt)] => stamp_interrupts(interrupt, inbox),
        _ => echo(inbox),
    }
}

fn echo(inbox: Capability) -> Result<(), Error> {
    let (mut last, mut next) = (&mut [0; 64], &mut [0; 64]);
    let mut request = inbox.receive_blocking(as_bytes(last))?;
    loop {
        let answer = &as_bytes(last)[..request.length];
        request = inbox.reply_receive(request.reply, answer, as_bytes(next))?;
        (last, next) = (next, last);
    }
}

/// A buffer that is aligned as a C structure would be.
fn as_bytes(words: &mut [u32; 64]) -> &mut [u8; 256] {
    // SAFETY: the sizes are equal, and any bytes are valid words.
    unsafe { &mut *(&raw mut *words).cast() }
}

/// Prints the mean in nanoseconds.
fn time_calls(server: Capability, inbox: Capability) -> Result<(), Error> {
    let own = Capability::look_up("self")?;
    let mut word = [0; 4];
    server.send_receive_donate(inbox, &[], &mut word)?;
    let start = own.time()?;
    for _ in 0..CALLS {
        let request = (u32::from_le_bytes(word) + 1).to_le_bytes();
        server.send_receive_donate(inbox, &request, &mut word)?;
    }
    let ticks = own.time()?.ticks - start.ticks;
    assert_eq!(u64::from(u32::from_le_bytes(word)), CALLS);

    let mut mean = (ticks * 1_000_000_000 / CALLS).div_ceil(start.frequency.into());
    let mut line = *b"round-trip 000000";
    for digit in line.iter_mut().rev().take(6) {
        *digit += (mean % 10) as u8;
        mean /= 10;
    }
    Capability::look_up("console")?.send_receive_donate(inbox, &line, &mut [])?;
    Capability::look_up("reset")?.reset(0)
}

/// Answers each request with the time of the last interrupt, and unmasks the next.
fn stamp_interrupts(interrupt: Capability, inbox: Capability) -> Result<(), Error> {
    let own = Capability::look_up("self")?;
    interrupt.bind(inbox, Trigger::Level)?;
    let (mut stamp, mut reply) = (0, None);
    loop {
        let message = inbox.reply_receive(reply, &u64::to_le_bytes(stamp), &mut [0; 4])?;
        if message.sender == Sender::KERNEL {
            stamp = own.time()?.ticks;
        } else {
            interrupt.complete()?;
        }
        reply = message.reply;
    }
}
