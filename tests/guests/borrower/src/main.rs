//! A board for the scenarios: its uberapp keeps storing a secret in the card's hidden sectors.
#![cfg_attr(target_os = "none", no_std, no_main)]
#![cfg_attr(not(target_os = "none"), allow(dead_code))]

use core::time::Duration;

use ravelin_boot_slots::{Card, CardError, SECTOR_SIZE};
use ravelin_rpi3::api::abi::call::{FIRST_USER_SERVICE, service};
use ravelin_rpi3::api::{Call, Error, Hypervisor, Reply, Setup, Uberapp};
use ravelin_rpi3::{BorrowError, borrow_card, map};
use ravelin_sd_card::{Error as CardFault, Host};
use spin::mutex::SpinMutex;

const HIDDEN: u32 = 64;
/// The upper half of each word stored. The lower counts the transfers.
const SECRET: u32 = 0x5ec2_0000;
const REST: Duration = Duration::from_millis(25);

static BORROWER: Borrower = Borrower(SpinMutex::new(State {
    next: Duration::ZERO,
    made: 0,
    spoilt: 0,
}));

#[cfg(target_os = "none")]
ravelin_rpi3::board!(&BORROWER);

#[cfg(not(target_os = "none"))]
fn main() {}

struct Borrower(SpinMutex<State>);

struct State {
    next: Duration,
    made: u32,
    spoilt: u32,
}

impl Uberapp for Borrower {
    fn name(&self) -> &'static str {
        "borrower"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(service(FIRST_USER_SERVICE))
    }

    /// Answers zeros during a transfer, so that the caller can get back to interfering.
    fn hypercall(&self, _: &dyn Hypervisor, _: &Call) -> Reply {
        let counts = self.0.try_lock().map(|state| [state.made, state.spoilt, 0]);
        Ok(counts.unwrap_or_default().map(u64::from))
    }

    fn tick(&self, hypervisor: &dyn Hypervisor) {
        let Some(mut state) = self
            .0
            .try_lock()
            .filter(|state| hypervisor.now() >= state.next)
        else {
            return;
        };
        let word = SECRET | state.made & 0xffff;
        let outcome = match borrow_card(|card| store(card, word)) {
            Err(BorrowError::Card(CardFault::NoCard)) => Ok(store_unguarded(hypervisor, word)),
            outcome => outcome,
        };
        state.next = hypervisor.now() + REST;
        if outcome == Err(BorrowError::Busy) {
            return;
        }
        state.made += 1;
        state.spoilt += u32::from(outcome != Ok(true));
        if state.made % 20 == 0 {
            hypervisor.log(format_args!(
                "{} transfers, {} spoilt",
                state.made, state.spoilt
            ));
        }
    }
}

/// Says whether it read back what it wrote.
fn store(card: &mut dyn Card, word: u32) -> bool {
    let sector: [u8; SECTOR_SIZE] = core::array::from_fn(|at| word.to_le_bytes()[at % 4]);
    let mut stored = [[0; SECTOR_SIZE]; 2];
    let outcome = card
        .write(HIDDEN, &[sector; 2])
        .and(card.read(HIDDEN, &mut stored));
    outcome.is_ok() && stored == [sector; 2]
}

/// The control, for when the guard is off: it simply drives the controller.
fn store_unguarded(hypervisor: &dyn Hypervisor, word: u32) -> bool {
    struct Direct<C>(Host<ravelin_rpi3::api::Mmio, C>, ravelin_sd_card::Card);

    impl<C: FnMut() -> u64> Card for Direct<C> {
        fn read(&mut self, first: u32, into: &mut [[u8; SECTOR_SIZE]]) -> Result<(), CardError> {
            self.0
                .read(&self.1, first, into.as_flattened_mut())
                .map_err(|_| CardError)
        }

        fn write(&mut self, first: u32, from: &[[u8; SECTOR_SIZE]]) -> Result<(), CardError> {
            self.0
                .write(&self.1, first, from.as_flattened())
                .map_err(|_| CardError)
        }
    }

    // A fast clock: stolen words make it wait out its time limits.
    let mut host = Host::new(map::SDHOST, || hypervisor.now().as_micros() as u64 * 100);
    ravelin_sd_card::route_pins(map::GPIO);
    host.initialise()
        .is_ok_and(|card| store(&mut Direct(host, card), word))
}
