//! Owns the UART, and shares it by the line.
//!
//! A message with text is printed as one line, after its sender's name. An empty request is
//! answered with what has been typed since the last one. The kernel's log is printed as it comes.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_hal::uart::{Cadence, Pl011, Receive, Transmit};
use ravelin_tz_sdk::abi::{LOG_NOTICE, MAX_NAME};
use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE, Sender, Trigger, task};
use ravelin_zynq_tasks::map_device;

task!(start);

/// The interrupt of `virt`'s secure UART, which tells it from the Zynq's.
const PL011_INTERRUPT: u32 = 40;

fn print(uart: &mut impl Transmit, bytes: impl IntoIterator<Item = u8>) {
    for byte in bytes {
        while !uart.try_put(byte) {}
    }
}

/// Control characters could forge a line from someone else, or drive the terminal.
fn print_line(uart: &mut impl Transmit, name: &[u8], text: &[u8]) {
    let text = text.trim_ascii_end().iter();
    let text = text.map(|&byte| if byte.is_ascii_control() { b'?' } else { byte });
    let prefix = name.iter().copied().chain(*b": ");
    print(uart, prefix.chain(text).chain(*b"\r\n"));
}

fn start() -> Result<(), Error> {
    let inbox = Capability::look_up("inbox")?;
    let (device, interrupt) = match Capability::look_up("uart1-interrupt") {
        Ok(interrupt) => ("uart1", interrupt),
        Err(_) => ("uart0", Capability::look_up("uart0-interrupt")?),
    };
    let is_pl011 = interrupt.bind(inbox, Trigger::Level)? == PL011_INTERRUPT;
    let registers = map_device(device)?;
    match is_pl011 {
        true => serve(&mut Pl011(registers), inbox, interrupt),
        false => serve(&mut Cadence(registers), inbox, interrupt),
    }
}

fn serve(
    uart: &mut (impl Transmit + Receive),
    inbox: Capability,
    interrupt: Capability,
) -> Result<(), Error> {
    uart.enable_receive_interrupt();
    let log = Capability::look_up("log").ok();
    log.map(|log| log.bind(inbox, Trigger::Level)).transpose()?;

    let mut buffer = [0; MAX_MESSAGE];
    let (mut typed, mut typed_length) = ([0; MAX_MESSAGE], 0);
    let (mut reply, mut answer_length) = (None, 0);
    loop {
        let message = inbox.reply_receive(reply, &typed[..answer_length], &mut buffer)?;
        (reply, answer_length) = (message.reply, 0);
        message.granted.map(Capability::close);
        let text = &buffer[..message.length];
        if message.sender != Sender::KERNEL {
            if !text.is_empty() {
                print_line(
                    uart,
                    inbox.sender_name(message.sender, &mut [0; MAX_NAME])?,
                    text,
                );
            } else if reply.is_some() {
                answer_length = core::mem::take(&mut typed_length);
            }
        } else if let Some(log) = log.filter(|_| text == LOG_NOTICE.to_le_bytes()) {
            while let length @ 1.. = log.read_log(&mut buffer)? {
                print(uart, buffer[..length].iter().copied());
            }
        } else {
            // What does not fit is dropped, as a UART would drop it.
            for byte in core::iter::from_fn(|| uart.try_get()).take(MAX_MESSAGE) {
                if let Some(place) = typed.get_mut(typed_length) {
                    *place = byte;
                    typed_length += 1;
                }
            }
            interrupt.complete()?;
        }
    }
}
