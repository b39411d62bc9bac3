//! The DWC2's registers. Comments give the names that its drivers use.

use ravelin_hal::register_bitfields;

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

pub const CHANNELS: usize = 8;
pub const FIRST_CHANNEL: u32 = 0x500;
pub const CHANNEL_STRIDE: u32 = 0x20;
pub const CHANNELS_END: u32 = FIRST_CHANNEL + CHANNELS as u32 * CHANNEL_STRIDE;

pub const CHARACTERISTICS: u32 = 0x00; // HCCHAR
pub const SPLIT: u32 = 0x04; // HCSPLT
pub const CHANNEL_INTERRUPTS: u32 = 0x08; // HCINT
pub const CHANNEL_MASK: u32 = 0x0C; // HCINTMSK
pub const SIZE: u32 = 0x10; // HCTSIZ
pub const ADDRESS: u32 = 0x14; // HCDMA

register_bitfields![u32,
    pub UsbConfig [HOST_NEGOTIATION 9, FORCE_DEVICE_MODE 30],
    // The periodic schedule is a list of descriptors too.
    pub HostConfig [DESCRIPTOR_DMA 23, PERIODIC_SCHEDULE 26],
    /// A FIFO's place, in words. The receive FIFO starts at zero, and has its depth in `START`.
    pub Fifo [START OFFSET(0) NUMBITS(16) [], DEPTH OFFSET(16) NUMBITS(16) []],
    pub HardwareConfig3 [FIFO_RAM_WORDS OFFSET(16) NUMBITS(16) []],
    pub Characteristics [
        PACKET_SIZE OFFSET(0) NUMBITS(11) [],
        DIRECTION_IN OFFSET(15) NUMBITS(1) [],
        // Set in the two periodic endpoint types, interrupt and isochronous.
        PERIODIC OFFSET(18) NUMBITS(1) [],
        REQUEST OFFSET(30) NUMBITS(2) [Start = 0b10],
        DISABLE OFFSET(30) NUMBITS(1) [],
        ENABLE OFFSET(31) NUMBITS(1) [],
    ],
    pub Size [BYTES OFFSET(0) NUMBITS(19) [], PACKETS OFFSET(19) NUMBITS(10) []],
];
