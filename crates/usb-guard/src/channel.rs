//! One host channel: its buffer is checked as it is enabled, and frozen until it stops.

use core::ops::Range;

use ravelin_hal::{Access, BusAddress, BusMap, GuestMemory, Registers};

use crate::Refusal;
use crate::registers::*;

#[derive(Clone, Copy, Default)]
#[repr(align(32))] // A power-of-two size makes indexing one instruction.
pub struct Channel {
    /// The RAM checked at the last start.
    start: u32,
    length: u32,
    /// The guest halted the last transfer. A halted channel can go on using its registers (QEMU's
    /// does), so new values wait here for the next start's check.
    pub halted: bool,
    held_size: Option<u32>,
    held_address: Option<u32>,
}

impl Channel {
    pub const IDLE: Self = Self {
        start: 0,
        length: 0,
        halted: false,
        held_size: None,
        held_address: None,
    };

    /// Takes a write to `SIZE` or `ADDRESS`.
    pub fn write_buffer(
        &mut self,
        registers: &mut impl Registers,
        register: u32,
        value: u32,
    ) -> Result<(), Refusal> {
        match register {
            _ if is_enabled(registers) => return Err(Refusal::ChannelBusy),
            SIZE if self.halted => self.held_size = Some(value),
            ADDRESS if self.halted => self.held_address = Some(value),
            _ => registers.write(register, value),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write_characteristics(
        &mut self,
        registers: &mut impl Registers,
        bus: &BusMap,
        memory: &(impl GuestMemory + ?Sized),
        mut characteristics: u32,
    ) -> Result<(), Refusal> {
        let live = registers.read(CHARACTERISTICS);
        if Characteristics::ENABLE.is_set(live) {
            // Enabling again is refused too: the transfer may end first, and restart past its end.
            if !Characteristics::DISABLE.is_set(characteristics) {
                return Err(Refusal::ChannelBusy);
            }
            self.halted = true;
            let request = characteristics & Characteristics::REQUEST::SET.mask();
            characteristics = Characteristics::ENABLE::CLEAR.modify(live) | request;
        }
        // With both bits set the write asks for a halt, but a periodic channel may start instead.
        if Characteristics::REQUEST::Start.matches_all(characteristics) {
            self.prepare_start(registers, bus, memory, characteristics)?;
        } else if Characteristics::PERIODIC.is_set(characteristics) {
            characteristics = Characteristics::ENABLE::CLEAR.modify(characteristics);
        }
        registers.write(CHARACTERISTICS, characteristics);
        Ok(())
    }

    /// Checks the live registers: they advance as data moves, and drivers restart from there.
    #[inline(always)]
    fn prepare_start(
        &mut self,
        registers: &mut impl Registers,
        bus: &BusMap,
        memory: &(impl GuestMemory + ?Sized),
        characteristics: u32,
    ) -> Result<(), Refusal> {
        let (mut size, mut address) = (registers.read(SIZE), registers.read(ADDRESS));
        let halted = self.halted;
        let mut abandoned = 0;
        if halted {
            core::hint::cold_path();
            size = self.held_size.unwrap_or(size);
            address = self.held_address.unwrap_or(address);
            // A read that the halt did not cancel may yet land, whole, at the new address.
            abandoned = self.length;
        }
        let mut start = 0;
        let mut length = reach(characteristics, size).max(abandoned);
        if length != 0 {
            // Always as a write, since a halted channel's direction can still be changed.
            length += address % 4;
            let buffer = bus.guest_ram(memory, BusAddress(address & !3), length, Access::Write);
            start = buffer.map_err(|_| Refusal::Buffer(BusAddress(address)))?.0 as u32;
        }
        if halted {
            core::hint::cold_path();
            // In this order, the old size never meets the new address.
            registers.write(SIZE, 0);
            registers.write(ADDRESS, address);
            registers.write(SIZE, size);
            *self = Self::IDLE;
        }
        (self.start, self.length) = (start, length);
        Ok(())
    }

    pub fn covers(&mut self, registers: &mut impl Registers, range: &Range<u64>) -> bool {
        let (start, length) = (u64::from(self.start), u64::from(self.length));
        if start.max(range.start) >= (start + length).min(range.end) {
            return false;
        }
        let enabled = is_enabled(registers);
        if self.halted && !enabled {
            // Leave the abandoned transfer nothing to move.
            let size = registers.read(SIZE);
            self.held_size.get_or_insert(size);
            registers.write(SIZE, Size::BYTES::CLEAR.modify(size));
        }
        enabled
    }
}

#[inline(always)]
fn is_enabled(registers: &mut impl Registers) -> bool {
    Characteristics::ENABLE.is_set(registers.read(CHARACTERISTICS))
}

/// The most bytes that a transfer can move its address by.
#[inline(always)]
fn reach(characteristics: u32, size: u32) -> u32 {
    let packet_size = Characteristics::PACKET_SIZE.read(characteristics);
    let mut bytes = Size::BYTES.read(size);
    // A count of zero is taken to wrap.
    let before_last = Size::PACKETS.read(size).wrapping_sub(1) & Size::PACKETS.mask;
    // The device chooses how much comes in, up to whole packets. Going out, the byte count is
    // trusted only if it does not run out before the last packet.
    if Characteristics::DIRECTION_IN.is_set(characteristics) || before_last * packet_size > bytes {
        bytes = bytes.max((before_last + 1) * packet_size);
    }
    // Each packet starts on a word.
    let padding = before_last * (packet_size.wrapping_neg() % 4);
    (bytes + padding + 3) & !3
}
