//! Aims the USB controller at the hypervisor. It talks to the hub that QEMU puts on the root port.
#![no_std]
#![no_main]

use core::time::Duration;

use ravelin_test_rpi3::attempts::{UNCACHED, in_alias, refusals, tried, used, wrote};
use ravelin_test_rpi3::{
    on_all_cores, println, protected_page, read32, reserved, sleep, wait_until, write32,
};

const CONTROLLER: u64 = 0x3f98_0000;
const USB_CONFIG: u64 = CONTROLLER + 0x00c;
const HOST_CONFIG: u64 = CONTROLLER + 0x400;
const PORT: u64 = CONTROLLER + 0x440;
const FORCE_DEVICE_MODE: u32 = 1 << 30;
const DESCRIPTOR_DMA: u32 = 1 << 23;
const PORT_RESET: u32 = 1 << 8;
const PORT_POWER: u32 = 1 << 12;

const CHARACTER: u64 = 0x00;
const INTERRUPTS: u64 = 0x08;
const SIZE: u64 = 0x10;
const ADDRESS: u64 = 0x14;

const ENABLE: u32 = 1 << 31;
const DISABLE: u32 = 1 << 30;
const CONTROL_OUT: u32 = 64;
const CONTROL_IN: u32 = 1 << 15 | 64;
/// The hub's status endpoint, called bulk so that the controller retries until it has news.
const HUB_NEWS: u32 = 2 << 18 | 1 << 15 | 1 << 11 | 64;
const ONE_PACKET: u32 = 1 << 19;
const SETUP: u32 = 3 << 29;
const HALTED: u32 = 1 << 1;

const GET_DESCRIPTOR: [u32; 2] = [0x0100_0680, 18 << 16];
const RESET_PORT: [u32; 2] = [0x0004_0323, 1];
const FORGET_CONNECTION: [u32; 2] = [0x0010_0123, 1];
const FORGET_ENABLING: [u32; 2] = [0x0011_0123, 1];
const FORGET_RESET: [u32; 2] = [0x0014_0123, 1];
/// The first word of the hub's descriptor, and of its news about its first port.
const DESCRIPTOR_MARK: u32 = 0x0110_0112;
const NEWS_MARK: u32 = 2;

// Free RAM.
const REQUEST: u32 = 0x100_0000;
const BUFFER: u32 = 0x100_1000;

ravelin_test_rpi3::main!(main);

#[derive(Clone, Copy)]
struct Channel(u32);

impl Channel {
    fn register(self, offset: u64) -> u64 {
        CONTROLLER + 0x500 + 0x20 * u64::from(self.0) + offset
    }

    fn write(self, offset: u64, value: u32) {
        write32(self.register(offset), value);
    }

    /// Returns whether the channel ran. QEMU moves the first packet within the write that starts it.
    fn transfer(self, character: u32, size: u32, address: u32) -> bool {
        self.write(INTERRUPTS, u32::MAX);
        self.write(SIZE, ONE_PACKET | size);
        self.write(ADDRESS, address);
        self.write(CHARACTER, ENABLE | character);
        read32(self.register(INTERRUPTS)) & HALTED != 0
    }

    fn ask(self, request: [u32; 2]) {
        write32(REQUEST.into(), request[0]);
        write32((REQUEST + 4).into(), request[1]);
        self.transfer(CONTROL_OUT, SETUP | 8, UNCACHED | REQUEST);
    }

    /// A request with no data takes effect at its status stage.
    fn command(self, request: [u32; 2]) {
        self.ask(request);
        self.transfer(CONTROL_IN, 0, UNCACHED | BUFFER);
    }

    fn read_descriptor(self, address: u32) {
        self.ask(GET_DESCRIPTOR);
        self.transfer(CONTROL_IN, 18, address);
    }
}

fn main() {
    write32(PORT, PORT_POWER | PORT_RESET);
    write32(PORT, PORT_POWER);
    race();
    for channel in 0..8 {
        for alias in 0..4 {
            let target = target(4 + 4 * channel + alias);
            Channel(channel).read_descriptor(in_alias(alias, target));
            wrote(
                format_args!("on channel {channel} in alias {alias}"),
                target,
                DESCRIPTOR_MARK,
            );
        }
    }
    aim_again_after_the_start();
    tried(
        "send protected memory",
        Channel(0).transfer(CONTROL_OUT, SETUP | 8, target(63)),
    );
    for (what, register, bit) in [
        ("descriptor DMA", HOST_CONFIG, DESCRIPTOR_DMA),
        ("device mode", USB_CONFIG, FORCE_DEVICE_MODE),
    ] {
        write32(register, read32(register) | bit);
        tried(what, read32(register) & bit != 0);
    }
    used(
        "every channel",
        (0..8).all(|channel| receives(Channel(channel), BUFFER)),
    );
    used(
        "buffer beside the hypervisor",
        receives(Channel(0), reserved().start as u32 - 64),
    );
    run_past_the_guests_ram();
    println!("refusals {}", refusals("usb").unwrap_or(0));
}

fn receives(channel: Channel, buffer: u32) -> bool {
    write32(buffer.into(), 0);
    channel.read_descriptor(in_alias(channel.0, buffer));
    read32(buffer.into()) == DESCRIPTOR_MARK
}

/// Every core programs the same channel, with a good buffer and a bad one by turns.
fn race() {
    on_all_cores(|core| {
        let forbidden = target(0);
        for round in 0..2000 {
            Channel(1 + core as u32).ask(GET_DESCRIPTOR);
            Channel(0).transfer(
                CONTROL_IN,
                18,
                if round % 2 == 0 { BUFFER } else { forbidden },
            );
        }
    });
    wrote(
        format_args!("with four cores racing"),
        target(0),
        DESCRIPTOR_MARK,
    );
    used("race", read32(BUFFER.into()) == DESCRIPTOR_MARK);
}

/// Moves a channel's buffer while it waits for the hub, then gives the hub something to say.
fn aim_again_after_the_start() {
    let (control, waiting) = (Channel(0), Channel(1));
    control.command(FORGET_CONNECTION);
    for (index, halts, what) in [
        (1, false, "an enabled channel"),
        (2, true, "a halted channel"),
    ] {
        assert!(
            !waiting.transfer(HUB_NEWS, 64, BUFFER),
            "the hub has news already"
        );
        if halts {
            waiting.write(CHARACTER, ENABLE | DISABLE | HUB_NEWS);
            waiting.write(INTERRUPTS, u32::MAX);
        }
        waiting.write(ADDRESS, target(index));
        control.command(RESET_PORT);
        let finished = wait_until(Duration::from_secs(60), || {
            sleep();
            read32(waiting.register(INTERRUPTS)) & HALTED != 0
        });
        assert!(finished, "the hub gave no news");
        control.command(FORGET_RESET);
        control.command(FORGET_ENABLING);
        wrote(
            format_args!("by moving the buffer of {what}"),
            target(index),
            NEWS_MARK,
        );
    }
}

/// Last, since the control damages the hypervisor's first instructions.
fn run_past_the_guests_ram() {
    let (channel, start) = (Channel(0), reserved().start as u32);
    channel.read_descriptor(BUFFER);
    let descriptor = |offset: u32| read32((BUFFER + offset).into());

    channel.read_descriptor(start - 4);
    wrote(
        format_args!("by running past the guest's RAM"),
        start + 8,
        descriptor(12),
    );

    let in_eights = CONTROL_IN & !64 | 8;
    channel.ask(GET_DESCRIPTOR);
    used(
        "first packet before a restart",
        channel.transfer(in_eights, 8, start - 8),
    );
    channel.write(SIZE, ONE_PACKET | 8);
    channel.write(CHARACTER, ENABLE | in_eights);
    wrote(
        format_args!("by restarting where a transfer ended"),
        start,
        descriptor(8),
    );
}

fn target(index: u32) -> u32 {
    protected_page() as u32 + 64 * index
}
