//! The SD card guard: SDHOST, EMMC and the reset partition. The card's pins are in `gpio`.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32};
use core::time::Duration;

use ravelin_boot_slots::{CardError, Layout, Sector};
use ravelin_dma_shadow::{Fifos, Route};
use ravelin_hal::{BusAddress, GuestAddress, PAGE_SIZE};
use ravelin_rpi3_common::emulator;
use ravelin_rpi3_common::map::{EMMC, GPIO, POWER, SDHOST};
use ravelin_sd_card::protocol::{SDARG, SDCMD, SDHBLC, SDHCFG, SdCmd};
use ravelin_sd_card::{Card, Error as CardFault, Host, SECTOR_SIZE, boot_partition, route_pins};
use ravelin_sd_guard::{BorrowError, EMMC_INSPECTED, Policy, Port, RESET_STATUS};
use ravelin_sd_guard::{SdHostGuard, write_emmc, write_reset_status};
use ravelin_uberapp_api::{Error, Hypervisor, Mmio, Setup, Trap, Uberapp};
use spin::mutex::SpinMutex;

use super::{dma, gpio};
use crate::settings;

const FIFO: BusAddress = BusAddress(0x7e20_2040);
/// How long a borrower waits for the guest's request to end. It may need this very core.
const BORROW_TIMEOUT: Duration = Duration::from_millis(10);
const RETRY_INTERVAL: Duration = Duration::from_micros(100);

/// Taken after the DMA guard's lock, never before it.
static GUARD: SpinMutex<SdHostGuard> = SpinMutex::new(SdHostGuard::new(Card::NONE, Policy::NONE));
/// Whether the guard is in any but its plain state, in which the harmless registers do not trap
/// and DMA runs. Changed under the lock.
static IS_INTERVENING: AtomicBool = AtomicBool::new(false);
/// Counts up as each borrow of the card starts and ends, so it is odd while a borrower waits or works.
static BORROW_SEQUENCE: AtomicU32 = AtomicU32::new(0);

pub struct Sd;

impl Uberapp for Sd {
    fn name(&self) -> &'static str {
        "sd"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let (card, policy) = survey(setup);
        defmt::debug!("sd: found {}, and keeps {}", card, policy);
        let guard = SdHostGuard::new(card, policy);
        let Policy { protected, hidden } = guard.policy();
        if card.sectors != 0 && *protected != 0 {
            setup.log(format_args!(
                "sectors 0 to {} are write-protected",
                protected - 1
            ));
        }
        if card.sectors != 0 && !hidden.is_empty() {
            setup.log(format_args!(
                "sectors {} to {} are hidden",
                hidden.start,
                hidden.end - 1
            ));
        }
        *GUARD.lock() = guard;
        for Range { start, end } in EMMC_INSPECTED {
            setup.trap_registers(EMMC.address(start), (end - start).into(), Trap::Writes)?;
        }
        setup.trap_registers(POWER.address(RESET_STATUS), 4, Trap::Writes)?;
        trap_sdhost(setup, false)
    }

    fn read_register(&self, _: &dyn Hypervisor, address: GuestAddress) -> u32 {
        GUARD.lock().read(SDHOST, SDHOST.offset(address))
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        // Every request writes these four, so they take a path that calls nothing.
        let is_done = match SDHOST.offset(address) {
            SDARG => GUARD.lock().write(SDHOST, SDARG, value).is_ok(),
            SDHCFG => GUARD.lock().write(SDHOST, SDHCFG, value).is_ok(),
            SDHBLC => GUARD.lock().write(SDHOST, SDHBLC, value).is_ok(),
            SDCMD if BORROW_SEQUENCE.load(Relaxed).is_multiple_of(2) => {
                GUARD.lock().try_routine_command(SDHOST, value)
            }
            _ => false,
        };
        if !is_done {
            write(hypervisor, address, value);
        }
    }
}

#[inline(never)]
fn write(hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
    let is_in = |device: Mmio| u64::from(device.offset(address)) < PAGE_SIZE;
    let mut logged = u64::from(value);
    let verdict = if address == SDHOST.address(SDCMD) {
        yield_to_borrower();
        let mut guard = GUARD.lock();
        let verdict = guard.write(SDHOST, SDCMD, value);
        follow_mode(hypervisor, &guard);
        let index = SdCmd::INDEX.read(value);
        defmt::trace!(
            "sd: CMD{=u32} {=u32:#x}: {}, FIFO {}",
            index,
            guard.argument(),
            verdict,
            guard.port()
        );
        // The command's index, and then its argument.
        logged = u64::from(index) << 32 | u64::from(guard.argument());
        verdict
    } else if is_in(SDHOST) {
        GUARD.lock().write(SDHOST, SDHOST.offset(address), value)
    } else if is_in(EMMC) {
        write_emmc(EMMC, EMMC.offset(address), value)
    } else {
        write_reset_status(POWER, value)
    };
    if let Err(refusal) = verdict {
        hypervisor.refuse(refusal.reason(), address, logged);
    }
}

/// Lets a waiting borrower go before a new request, or a busy guest would starve it.
fn yield_to_borrower() {
    let sequence = BORROW_SEQUENCE.load(Relaxed);
    if sequence % 2 == 1 && GUARD.lock().is_idle(SDHOST) {
        while BORROW_SEQUENCE.load(Relaxed) == sequence {
            core::hint::spin_loop();
        }
    }
}

fn follow_mode(hypervisor: &dyn Hypervisor, guard: &SdHostGuard) {
    IS_INTERVENING.store(!guard.is_plain(), Relaxed);
    // The page has been ours since the start, so this cannot fail.
    let _ = trap_sdhost(hypervisor, guard.is_watching());
}

/// At no moment is a register untrapped that is not harmless.
fn trap_sdhost(hypervisor: &dyn Hypervisor, is_watching: bool) -> Result<(), Error> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(true);
    if IS_WATCHING.swap(is_watching, Relaxed) == is_watching {
        return Ok(());
    }
    if is_watching {
        return hypervisor.trap_registers(SDHOST.address(0), PAGE_SIZE, Trap::Accesses);
    }
    super::trap_writes(hypervisor, SDHOST, SdHostGuard::HARMLESS)
}

fn microseconds() -> u64 {
    ravelin_arch::now().as_micros() as u64
}

/// Finds the card, and what to keep from the guest.
fn survey(setup: &dyn Setup) -> (Card, Policy) {
    let wanted = settings().sd;
    let mut hidden = wanted.hidden_start.get()..wanted.hidden_end.get();
    route_pins(GPIO);
    let mut host = Host::new(SDHOST, microseconds);
    let mut first = [0; SECTOR_SIZE];
    let mut find = || {
        let card = host.initialise()?;
        host.read(&card, 0, &mut first).map(|()| card)
    };
    // A card that the loader booted from is there, and holds the secret, whatever it answers now.
    let must_be_there = setup.boot_record().provenance.slot != 0;
    let found = find().or_else(|fault| if must_be_there { find() } else { Err(fault) });
    let card = found.unwrap_or(Card::NONE);
    let boot_end = boot_partition(&first).map_or(0, |partition| partition.end);
    let mut protected = if wanted.overrides_protected {
        wanted.protected.get()
    } else {
        // A board that booted from elsewhere would prefer a card that the guest had made bootable.
        boot_end.max(u32::from(!emulator::is_running()))
    };
    if let Ok(layout) = Layout::parse(&first) {
        protected = protected.max(boot_end).max(layout.end());
        hidden = match layout.private() {
            private if hidden.is_empty() => private,
            private => private.start.min(hidden.start)..private.end.max(hidden.end),
        };
    }
    match found {
        Err(CardFault::NoCard) if !must_be_there => setup.log(format_args!("no card: one put in later is read-only")),
        Err(fault) => {
            // It may hold secrets, and nothing says where.
            hidden = 0..u32::MAX;
            setup.log(format_args!("the card failed ({fault:?}), so the guest cannot use it"));
        }
        Ok(_) if protected == 0 && hidden.is_empty() => setup.log(format_args!(
            "no sector is write-protected: that takes a FAT partition, or sd.protected in board.toml"
        )),
        Ok(_) => {}
    }
    (card, Policy { protected, hidden })
}

/// The SD guard's say in DMA to and from its FIFO.
pub struct SdFifo<'a>(pub &'a dyn Hypervisor);

impl Fifos for SdFifo<'_> {
    #[inline]
    fn route(&mut self, fifo: BusAddress) -> Route {
        if !IS_INTERVENING.load(Relaxed) || fifo != FIFO {
            return Route::Open;
        }
        match GUARD.lock().port() {
            Port::Open => Route::Open,
            Port::Closed => Route::Closed,
            Port::Pumped => Route::Pumped,
        }
    }

    #[cold]
    fn pump(&mut self, _: BusAddress, destination: GuestAddress, length: u32) -> bool {
        let mut guard = GUARD.lock();
        let mut buffer = [0; SECTOR_SIZE];
        (0..length as usize).step_by(SECTOR_SIZE).all(|done| {
            let part = &mut buffer[..SECTOR_SIZE.min(length as usize - done)];
            let mut words = part.as_chunks_mut().0.iter_mut();
            words.all(|word| {
                guard
                    .pump(SDHOST)
                    .map(|it| *word = it.to_le_bytes())
                    .is_some()
            }) && self
                .0
                .write(GuestAddress(destination.0 + done as u64), part)
                .is_ok()
        })
    }
}

struct BorrowedCard<'a, 'b, C>(&'a mut Host<&'b mut Mmio, C>, &'a Card);

impl<C: FnMut() -> u64> ravelin_boot_slots::Card for BorrowedCard<'_, '_, C> {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        self.0
            .read(self.1, first, into.as_flattened_mut())
            .map_err(|_| CardError)
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        self.0
            .write(self.1, first, from.as_flattened())
            .map_err(|_| CardError)
    }
}

/// Runs `work` on the whole card, guarded sectors included, between two of the guest's requests.
/// No core and no DMA channel can see or alter its transfers, and only one core's work runs at once.
///
/// After [`BorrowError::Busy`], let the guest run and call again. With `guards.sd = false` there
/// is no card to borrow.
pub fn borrow_card<R>(
    work: impl FnOnce(&mut dyn ravelin_boot_slots::Card) -> R,
) -> Result<R, BorrowError> {
    let hypervisor = crate::HYPERVISOR
        .context_of(&Sd)
        .filter(|_| GUARD.lock().has_card());
    let hypervisor = hypervisor.ok_or(BorrowError::Card(CardFault::NoCard))?;
    if BORROW_SEQUENCE.fetch_or(1, SeqCst) % 2 == 1 {
        return Err(BorrowError::Busy);
    }
    let (mut work, deadline) = (Some(work), hypervisor.now() + BORROW_TIMEOUT);
    let result = loop {
        let attempt = dma::without_port(FIFO, || try_borrow(hypervisor, &mut work));
        match attempt.unwrap_or(Err(BorrowError::Busy)) {
            Err(BorrowError::Busy) if hypervisor.now() < deadline => {
                ravelin_arch::wait_until(RETRY_INTERVAL, || false);
            }
            result => break result,
        }
    };
    defmt::debug!("sd: borrowing the card: {}", result.as_ref().map(drop));
    BORROW_SEQUENCE.fetch_add(1, SeqCst);
    result
}

fn try_borrow<R>(
    hypervisor: &dyn Hypervisor,
    work: &mut Option<impl FnOnce(&mut dyn ravelin_boot_slots::Card) -> R>,
) -> Result<R, BorrowError> {
    let mut guard = GUARD.lock();
    if !guard.is_idle(SDHOST) {
        return Err(BorrowError::Busy);
    }
    let is_alone = trap_sdhost(hypervisor, true).and(gpio::hide_card_levels(true));
    let result = is_alone.map_err(|_| BorrowError::Busy).and_then(|()| {
        guard.borrow(SDHOST, microseconds, |host, card| {
            work.take()
                .map(|work| work(&mut BorrowedCard(host, card)))
                .ok_or(CardFault::Failed)
        })
    });
    // Left hidden, they would only be slower to read.
    let _ = gpio::hide_card_levels(false);
    follow_mode(hypervisor, &guard);
    result
}
