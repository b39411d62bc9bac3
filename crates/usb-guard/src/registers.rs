//! The DWC2's registers. Comments give the names that its drivers use.

pub const OTG_CONTROL: u32 = 0x000; // GOTGCTL
pub const OTG_INTERRUPTS: u32 = 0x004; // GOTGINT
pub const BUS_CONFIG: u32 = 0x008; // GAHBCFG
pub const USB_CONFIG: u32 = 0x00C; // GUSBCFG
pub const RESET: u32 = 0x010; // GRSTCTL
pub const INTERRUPTS: u32 = 0x014; // GINTSTS
pub const INTERRUPT_MASK: u32 = 0x018; // GINTMSK
pub const RECEIVE_FIFO: u32 = 0x024; // GRXFSIZ
pub const TRANSMIT_FIFO: u32 = 0x028; // GNPTXFSIZ
pub const HARDWARE_CONFIG_3: u32 = 0x04C; // GHWCFG3
pub const PERIODIC_FIFO: u32 = 0x100; // HPTXFSIZ
pub const HOST_CONFIG: u32 = 0x400; // HCFG
pub const FRAME_INTERVAL: u32 = 0x404; // HFIR
pub const ALL_CHANNELS_MASK: u32 = 0x418; // HAINTMSK
pub const FRAME_LIST: u32 = 0x41C; // HFLBADDR
pub const PORT: u32 = 0x440; // HPRT
pub const DEVICE_REGISTERS: u32 = 0x800; // DCFG onwards
pub const POWER_AND_CLOCK: u32 = 0xE00; // PCGCCTL

pub const HOST_NEGOTIATION: u32 = 1 << 9;
pub const FORCE_DEVICE_MODE: u32 = 1 << 30;
/// Descriptor DMA itself, and its periodic schedule.
pub const DESCRIPTOR_DMA: u32 = 1 << 23 | 1 << 26;
pub const FIFO_DEPTH_SHIFT: u32 = 16;

pub const CHANNELS: usize = 8;
pub const FIRST_CHANNEL: u32 = 0x500;
pub const CHANNEL_STRIDE: u32 = 0x20;
pub const CHANNELS_END: u32 = FIRST_CHANNEL + CHANNELS as u32 * CHANNEL_STRIDE;

pub const CHARACTER: u32 = 0x00; // HCCHAR
pub const SPLIT: u32 = 0x04; // HCSPLT
pub const CHANNEL_INTERRUPTS: u32 = 0x08; // HCINT
pub const CHANNEL_MASK: u32 = 0x0C; // HCINTMSK
pub const SIZE: u32 = 0x10; // HCTSIZ
pub const ADDRESS: u32 = 0x14; // HCDMA

pub const ENABLE: u32 = 1 << 31;
pub const DISABLE: u32 = 1 << 30;
/// Set in the two periodic endpoint types, interrupt and isochronous.
pub const PERIODIC: u32 = 1 << 18;
pub const DIRECTION_IN: u32 = 1 << 15;
pub const PACKET_SIZE_MASK: u32 = 0x7FF;

pub const BYTES_MASK: u32 = 0x7_FFFF;
pub const PACKETS_SHIFT: u32 = 19;
pub const PACKETS_MASK: u32 = 0x3FF;
