//! DMA shadowing on the Pi's sixteen channels.

use heapless::Vec;
use ravelin_dma_shadow::{CHANNEL_15, Config, DmaGuard, Fifos, Refusal, shadow_size};
use ravelin_hal::{BusAddress, GuestAddress, PAGE_SIZE, Register, Registers, register_bitfields};
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Trap, Uberapp};
use spin::Once;
use spin::mutex::SpinMutex;

use super::bus::{BUS, Ordered, Shadow};
use super::is_the_guests;
use crate::map;

/// Linux's longest card transfer takes 128 blocks, and an audio ring one for each period.
const BLOCKS_PER_CHANNEL: u32 = 1024;
const LITE_CHANNELS: u16 = 0xFF80;

/// Registers through which a transfer can do nothing that the guest's cores cannot.
const FIFOS: &[BusAddress] = &[
    BusAddress(0x7E20_2040), // SDHOST
    BusAddress(0x7E20_3004), // PCM
    BusAddress(0x7E20_4000), // SPI0's control register, which Linux writes to drain the receiver
    BusAddress(0x7E20_4004), // SPI0
    BusAddress(0x7E20_C018), // PWM
    BusAddress(0x7E30_0020), // EMMC
    BusAddress(0x7E60_000C), // SMI
    BusAddress(0x7E80_8020), // HDMI audio
];

register_bitfields![u32, Diagnostics [VERSION OFFSET(25) NUMBITS(3) []]];

const DEBUG: Register<Diagnostics::Register> = Register::at(0x20);

static GUARD: SpinMutex<Option<DmaGuard<Engine, Shadow>>> = SpinMutex::new(None);

pub struct Dma;

/// Runs `action` while no channel can start, unless a running or paused chain names `fifo`.
pub fn without_port<R>(fifo: BusAddress, action: impl FnOnce() -> R) -> Option<R> {
    let mut guard = GUARD.lock();
    let in_use = guard.as_mut().is_some_and(|guard| guard.uses_fifo(fifo));
    (!in_use).then(action)
}

/// Decides how chains reach the FIFOs. It is asked under this guard's lock.
fn fifos(hypervisor: &dyn Hypervisor) -> impl Fifos {
    super::sd::SdFifo(hypervisor)
}

impl Uberapp for Dma {
    fn name(&self) -> &'static str {
        "dma"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let shadow = Shadow::new(setup, shadow_size(BLOCKS_PER_CHANNEL))?;
        let config = Config {
            bus: BUS,
            // Which channels the firmware keeps depends on its own settings. The guest can reset
            // a channel whose chain the guard did not load, but cannot steer it.
            channels: u16::MAX,
            lite_channels: LITE_CHANNELS,
            fifos: permitted_fifos(),
            shadow: shadow.bus_address(),
            blocks_per_channel: BLOCKS_PER_CHANNEL,
            // The chip reports version 2. QEMU's engine has none, and moves only whole words.
            whole_words_only: DEBUG.read(Engine).read(Diagnostics::VERSION) == 0,
        };
        defmt::debug!("dma: {}", config);
        *GUARD.lock() = Some(DmaGuard::new(config, Engine, shadow));
        setup.trap_registers(map::DMA.address(0), PAGE_SIZE, Trap::Accesses)?;
        setup.trap_registers(map::DMA_15.address(0), PAGE_SIZE, Trap::Accesses)
    }

    fn read_register(&self, _: &dyn Hypervisor, address: GuestAddress) -> u32 {
        GUARD
            .lock()
            .as_mut()
            .map_or(0, |guard| guard.read(offset(address)))
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        let prepare = |guard: &mut DmaGuard<_, _>| guard.try_prepare(offset(address), value);
        if !GUARD
            .try_lock_weak()
            .is_some_and(|mut guard| guard.as_mut().is_some_and(prepare))
        {
            write(hypervisor, address, value);
        }
    }

    fn transfer_covers(&self, start: GuestAddress, length: u64) -> bool {
        GUARD
            .lock()
            .as_mut()
            .is_some_and(|guard| guard.covers(start, length))
    }
}

/// Out of line, so that the shortcut saves no registers.
#[inline(never)]
fn write(hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
    let outcome = match &mut *GUARD.lock() {
        Some(guard) => guard.write(hypervisor, &mut fifos(hypervisor), offset(address), value),
        None => Ok(()),
    };
    defmt::trace!(
        "dma: {=u32:#x} to offset {=u32:#x}: {}",
        value,
        offset(address),
        outcome
    );
    if let Err(refusal) = outcome {
        report(hypervisor, refusal, address, value);
    }
}

/// The FIFOs of the peripherals that the guest has: one that board.toml reserves is out of reach.
fn permitted_fifos() -> &'static [BusAddress] {
    static PERMITTED: Once<Vec<BusAddress, { FIFOS.len() }>> = Once::new();
    let register = |fifo: BusAddress| map::DEVICES.start + u64::from(fifo.0 - BUS.peripherals.0);
    let is_permitted = |&fifo: &BusAddress| is_the_guests(GuestAddress(register(fifo)));
    PERMITTED.call_once(|| FIFOS.iter().copied().filter(is_permitted).collect())
}

#[cold]
fn report(hypervisor: &dyn Hypervisor, refusal: Refusal, address: GuestAddress, value: u32) {
    let (reason, value) = match refusal {
        Refusal::Target(at) => ("transfer outside the guest's RAM and FIFOs", at.0),
        Refusal::BlockAddress(at) => ("control block misaligned or outside the guest's RAM", at.0),
        Refusal::BlockShape(at) => (
            "control block with a length or mode that its channel lacks",
            at.0,
        ),
        Refusal::ChainTooLong => ("chain of more than 1024 control blocks", value),
        Refusal::ChannelBusy => ("write to a busy channel", value),
        _ => ("write to a register that is not the guest's", value),
    };
    hypervisor.refuse(reason, address, value.into());
}

/// The guard's offset for a register in either page.
fn offset(address: GuestAddress) -> u32 {
    let page = if address < map::DMA_15.address(0) {
        0
    } else {
        CHANNEL_15
    };
    page | (address.0 % PAGE_SIZE) as u32
}

/// Both pages of registers.
struct Engine;

impl Engine {
    /// Offsets wrap within the page.
    fn page(offset: u32) -> Ordered {
        Ordered(if offset < CHANNEL_15 {
            map::DMA
        } else {
            map::DMA_15
        })
    }
}

impl Registers for Engine {
    fn read(&mut self, offset: u32) -> u32 {
        Self::page(offset).read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        Self::page(offset).write(offset, value);
    }
}
