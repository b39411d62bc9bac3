//! The devices that OP-TEE's QEMU build expects in its secure world: a UART, whose lines go to the
//! console, and a GICv3 that never interrupts it. The guest does not get those lines: OP-TEE takes
//! its UART to be private, and dumps a failed application's registers there.

use ravelin_uberapp_api::{GuestAddress, Hypervisor, Tee, Uberapp};
use spin::mutex::SpinMutex;

use crate::HYPERVISOR;

const UART: u64 = 0x0904_0000;
const UART_FLAGS: u64 = UART + 0x18;
const BOTH_FIFOS_EMPTY: u64 = 0x90;
const DISTRIBUTOR: u64 = 0x0800_0000;
const DISTRIBUTOR_TYPE: u64 = DISTRIBUTOR + 4;
const SET_ENABLE: u64 = DISTRIBUTOR + 0x100;
const SET_ENABLE_END: u64 = DISTRIBUTOR + 0x180;
const REVISION: u64 = DISTRIBUTOR + 0xffe8;
const REDISTRIBUTORS: u64 = 0x080a_0000;
const REDISTRIBUTOR_SIZE: u64 = 0x2_0000;
const REDISTRIBUTORS_END: u64 = REDISTRIBUTORS + 4 * REDISTRIBUTOR_SIZE;

struct State {
    line: [u8; 160],
    length: usize,
    /// It counts the GIC's interrupts by enabling them all, and reading that back.
    last_enabled: u64,
}

static STATE: SpinMutex<State> = SpinMutex::new(State {
    line: [0; _],
    length: 0,
    last_enabled: 0,
});

pub struct SecureWorld;

impl Uberapp for SecureWorld {
    fn name(&self) -> &'static str {
        "secure-world"
    }

    fn tee_access(
        &self,
        _: &dyn Hypervisor,
        tee: &dyn Tee,
        address: GuestAddress,
        _: u64,
        value: Option<u64>,
    ) -> Option<u64> {
        let mut state = tee.speaks_optee().then(|| STATE.lock())?;
        Some(match (address.0, value) {
            (UART, Some(byte)) => state.put(tee, byte as u8),
            (UART_FLAGS, None) => BOTH_FIFOS_EMPTY,
            (DISTRIBUTOR_TYPE, None) => 8,
            (REVISION, None) => 3 << 4,
            (SET_ENABLE..SET_ENABLE_END, _) => {
                core::mem::replace(&mut state.last_enabled, value.unwrap_or(0))
            }
            (at @ REDISTRIBUTORS..REDISTRIBUTORS_END, None) if at % REDISTRIBUTOR_SIZE == 8 => {
                let core = (at - REDISTRIBUTORS) / REDISTRIBUTOR_SIZE;
                let is_last = at + REDISTRIBUTOR_SIZE > REDISTRIBUTORS_END;
                core << 32 | u64::from(is_last) << 4
            }
            (at, _) if at & !0xfff == UART || (DISTRIBUTOR..REDISTRIBUTORS_END).contains(&at) => 0,
            _ => return None,
        })
    }
}

impl State {
    fn put(&mut self, tee: &dyn Tee, byte: u8) -> u64 {
        if byte == b' ' || byte.is_ascii_graphic() {
            self.line[self.length] = byte;
            self.length += 1;
        }
        if byte == b'\n' || self.length == self.line.len() {
            HYPERVISOR.print_for_tee(tee.index(), &self.line[..self.length]);
            self.length = 0;
        }
        0
    }
}
