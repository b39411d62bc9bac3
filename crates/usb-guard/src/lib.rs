#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod channel;
mod registers;

use ravelin_hal::{BusAddress, BusMap, GuestAddress, GuestMemory, Registers};

use channel::Channel;
use registers::*;

/// Why a register write did not take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// The guest may not write this register.
    Register,
    /// The buffer at this address is not all RAM that the guest may write.
    Buffer(BusAddress),
    /// The channel is enabled, so its transfer cannot be changed.
    ChannelBusy,
    /// The write asks for descriptor DMA.
    DescriptorDma,
    /// The write asks for device mode, or is to one of its registers.
    DeviceMode,
    /// The write would lay a FIFO over the RAM in which the core keeps its DMA addresses.
    FifoLayout,
}

/// Whether a write at `offset` may go straight to the controller, at any time and with no lock.
pub const fn is_harmless(offset: u32) -> bool {
    match offset {
        OTG_INTERRUPTS | INTERRUPTS | INTERRUPT_MASK | ALL_CHANNELS_MASK => true,
        FRAME_INTERVAL | PORT => true,
        FIRST_CHANNEL..CHANNELS_END => {
            matches!(
                offset % CHANNEL_STRIDE,
                SPLIT | CHANNEL_INTERRUPTS | CHANNEL_MASK
            )
        }
        _ => false,
    }
}

/// Whether a write may enable a channel, in which case [`UsbGuard::try_prepare`] will not take it.
pub const fn may_enable(offset: u32, value: u32) -> bool {
    offset % CHANNEL_STRIDE == CHARACTERISTICS && value & Characteristics::ENABLE::SET.mask() != 0
}

/// Stands between a guest and the first page of a DWC2's registers.
///
/// Every write that is not [harmless](is_harmless) must go through it, one at a time. Reads need not.
#[derive(Default)]
pub struct UsbGuard {
    channels: [Channel; CHANNELS],
}

impl UsbGuard {
    /// A guard for a controller whose channels are all halted.
    pub const fn new() -> Self {
        Self {
            channels: [Channel::IDLE; CHANNELS],
        }
    }

    /// Carries out the guest's write, or drops it.
    #[inline(always)]
    pub fn write(
        &mut self,
        controller: &mut impl Registers,
        bus: &BusMap,
        memory: &(impl GuestMemory + ?Sized),
        offset: u32,
        value: u32,
    ) -> Result<(), Refusal> {
        let index = offset.wrapping_sub(FIRST_CHANNEL) / CHANNEL_STRIDE;
        let register = offset % CHANNEL_STRIDE;
        let Some(channel) = self.channels.get_mut(index as usize) else {
            return write_global(controller, offset, value);
        };
        let mut registers = ChannelRegisters {
            controller,
            base: offset - register,
        };
        match register {
            CHARACTERISTICS => channel.write_characteristics(&mut registers, bus, memory, value),
            SIZE => channel.write_buffer(&mut registers, SIZE, value),
            ADDRESS => channel.write_buffer(&mut registers, ADDRESS, uncached(bus, value)),
            _ => write_global(controller, offset, value),
        }
    }

    /// A shortcut for [`Self::write`] that calls nothing, for the three writes in four that only set
    /// up a stopped channel. For any other it does nothing, and returns false.
    #[inline(always)]
    pub fn try_prepare(
        &self,
        controller: &mut impl Registers,
        bus: &BusMap,
        offset: u32,
        value: u32,
    ) -> bool {
        let index = offset.wrapping_sub(FIRST_CHANNEL) / CHANNEL_STRIDE;
        let value = match offset % CHANNEL_STRIDE {
            CHARACTERISTICS if !Characteristics::ENABLE.is_set(value) => value,
            SIZE => value,
            ADDRESS => uncached(bus, value),
            _ => return false,
        };
        let is_stopped = self
            .channels
            .get(index as usize)
            .is_some_and(|it| !it.halted)
            && !Characteristics::ENABLE.is_set(controller.read(offset & !(CHANNEL_STRIDE - 1)));
        if is_stopped {
            controller.write(offset, value);
        }
        is_stopped
    }

    /// Whether an enabled channel can touch any of `length` bytes from `start`.
    ///
    /// To take pages from the guest, first make its [`GuestMemory`] deny them, then ask.
    pub fn covers(
        &mut self,
        controller: &mut impl Registers,
        start: GuestAddress,
        length: u64,
    ) -> bool {
        let range = start.0..start.0.saturating_add(length);
        let bases = (FIRST_CHANNEL..).step_by(CHANNEL_STRIDE as usize);
        self.channels.iter_mut().zip(bases).any(|(channel, base)| {
            channel.covers(&mut ChannelRegisters { controller, base }, &range)
        })
    }
}

fn uncached(bus: &BusMap, address: u32) -> u32 {
    bus.uncached(BusAddress(address)).0
}

/// Every register that does not describe a channel's buffer.
#[inline(never)]
fn write_global(controller: &mut impl Registers, offset: u32, value: u32) -> Result<(), Refusal> {
    let descriptors = HostConfig::DESCRIPTOR_DMA::SET + HostConfig::PERIODIC_SCHEDULE::SET;
    let checked = match offset {
        USB_CONFIG if UsbConfig::FORCE_DEVICE_MODE.is_set(value) => {
            return Err(Refusal::DeviceMode);
        }
        // Host negotiation would let whatever is plugged in swap roles with us.
        USB_CONFIG => UsbConfig::HOST_NEGOTIATION::CLEAR.modify(value),
        DEVICE_REGISTERS..POWER_AND_CLOCK => return Err(Refusal::DeviceMode),
        HOST_CONFIG if descriptors.any_matching_bits_set(value) => {
            return Err(Refusal::DescriptorDma);
        }
        FRAME_LIST => return Err(Refusal::DescriptorDma),
        RECEIVE_FIFO | TRANSMIT_FIFO | PERIODIC_FIFO => {
            let end = Fifo::START.read(value) + Fifo::DEPTH.read(value);
            if end > HardwareConfig3::FIFO_RAM_WORDS.read(controller.read(HARDWARE_CONFIG_3)) {
                return Err(Refusal::FifoLayout);
            }
            value
        }
        // Resets and clock gating are not harmless: they must not happen half-way through a check.
        OTG_CONTROL | BUS_CONFIG | RESET | HOST_CONFIG | POWER_AND_CLOCK => value,
        _ if is_harmless(offset) => value,
        _ => return Err(Refusal::Register),
    };
    controller.write(offset, checked);
    Ok(())
}

struct ChannelRegisters<'a, R> {
    controller: &'a mut R,
    base: u32,
}

impl<R: Registers> Registers for ChannelRegisters<'_, R> {
    #[inline(always)]
    fn read(&mut self, offset: u32) -> u32 {
        self.controller.read(self.base | offset)
    }

    #[inline(always)]
    fn write(&mut self, offset: u32, value: u32) {
        self.controller.write(self.base | offset, value);
    }
}
