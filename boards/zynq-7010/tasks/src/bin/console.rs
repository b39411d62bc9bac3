//! Owns the UART, and shares it by the line.
//!
//! A message with text is printed as one line, after its sender's name. An empty request is
//! answered with what has been typed since the last one. The kernel's log is printed as it comes.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::abi::{LOG_NOTICE, MAX_NAME};
use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE, Sender, Trigger, task};
use ravelin_zynq_tasks::Registers;

task!(serve);

/// A UART's registers, and the bits that matter in them.
struct Model {
    data: usize,
    status: usize,
    transmit_full: u32,
    receive_empty: u32,
    /// Makes it interrupt for each byte received.
    setup: &'static [(usize, u32)],
    acknowledge: (usize, u32),
}

const CADENCE: Model = Model {
    data: 0x30,
    status: 0x2c,
    transmit_full: 1 << 4,
    receive_empty: 1 << 1,
    setup: &[(0x00, 1 << 2 | 1 << 4), (0x0c, !0), (0x20, 1), (0x08, 1)],
    acknowledge: (0x14, !0),
};

const PL011: Model = Model {
    data: 0x00,
    status: 0x18,
    transmit_full: 1 << 5,
    receive_empty: 1 << 4,
    setup: &[(0x30, 1 | 0b11 << 8), (0x38, 1 << 4 | 1 << 6)],
    acknowledge: (0x44, !0),
};

/// The interrupt of `virt`'s secure UART, which tells it from the Zynq's.
const PL011_INTERRUPT: u32 = 40;

struct Uart {
    registers: Registers,
    model: &'static Model,
}

impl Uart {
    fn print(&self, bytes: impl IntoIterator<Item = u8>) {
        for byte in bytes {
            while self.registers.read(self.model.status) & self.model.transmit_full != 0 {}
            self.registers.write(self.model.data, byte.into());
        }
    }

    /// Control characters could forge a line from someone else, or drive the terminal.
    fn print_line(&self, name: &[u8], text: &[u8]) {
        let text = text.trim_ascii_end().iter();
        let text = text.map(|&byte| if byte.is_ascii_control() { b'?' } else { byte });
        self.print(
            name.iter()
                .copied()
                .chain(*b": ")
                .chain(text)
                .chain(*b"\r\n"),
        );
    }

    fn typed(&self) -> Option<u8> {
        self.registers
            .write(self.model.acknowledge.0, self.model.acknowledge.1);
        let is_empty = self.registers.read(self.model.status) & self.model.receive_empty != 0;
        (!is_empty).then(|| self.registers.read(self.model.data) as u8)
    }
}

fn serve() -> Result<(), Error> {
    let inbox = Capability::look_up("inbox")?;
    let (device, interrupt) = match Capability::look_up("uart1-interrupt") {
        Ok(interrupt) => ("uart1", interrupt),
        Err(_) => ("uart0", Capability::look_up("uart0-interrupt")?),
    };
    let is_pl011 = interrupt.bind(inbox, Trigger::Level)? == PL011_INTERRUPT;
    let uart = Uart {
        registers: Registers::map(device)?,
        model: if is_pl011 { &PL011 } else { &CADENCE },
    };
    for &(offset, value) in uart.model.setup {
        uart.registers.write(offset, value);
    }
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
                uart.print_line(inbox.sender_name(message.sender, &mut [0; MAX_NAME])?, text);
            } else if reply.is_some() {
                answer_length = core::mem::take(&mut typed_length);
            }
        } else if let Some(log) = log.filter(|_| text == LOG_NOTICE.to_le_bytes()) {
            while let length @ 1.. = log.read_log(&mut buffer)? {
                uart.print(buffer[..length].iter().copied());
            }
        } else {
            // What does not fit is dropped, as a UART would drop it.
            for byte in core::iter::from_fn(|| uart.typed()).take(MAX_MESSAGE) {
                if let Some(place) = typed.get_mut(typed_length) {
                    *place = byte;
                    typed_length += 1;
                }
            }
            interrupt.complete()?;
        }
    }
}
