//! Turns the processor's debug logic off. Its registers are not banked, so a guest's breakpoints
//! would stop the kernel, the tasks and other guests.

use ravelin_hal::register_bitfields;

register_bitfields![u32,
    Control [DBGEN 3, SPIDEN 5, SPNIDEN 6],
    Lock [DEBUG 0],
];

const DEVCFG_CTRL: usize = 0xf800_7000;
const DEVCFG_LOCK: usize = 0xf800_7004;

/// Fails if something has locked debug on.
pub fn disable(read: impl Fn(usize) -> u32, write: impl Fn(usize, u32)) -> bool {
    // NIDEN stays, for guests' performance counters.
    let off = Control::DBGEN::CLEAR + Control::SPIDEN::CLEAR + Control::SPNIDEN::CLEAR;
    write(DEVCFG_CTRL, off.modify(read(DEVCFG_CTRL)));
    write(DEVCFG_LOCK, Lock::DEBUG::SET.value);
    off.matches_all(read(DEVCFG_CTRL))
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    /// The result and the two registers, on a model of them: QEMU's read as zero.
    fn disable(control: u32, lock: u32) -> (bool, u32, u32) {
        let (control, lock) = (Cell::new(control), Cell::new(lock));
        let write = |address, value: u32| match (address, lock.get() & 1) {
            (0xf800_7000, 0) => control.set(value),
            (0xf800_7000, _) => control.set(value & !0x7f | control.get() & 0x7f),
            (0xf800_7004, _) => lock.set(lock.get() | value),
            _ => panic!("a write to {address:#x}"),
        };
        let is_off = super::disable(|_| control.get(), write);
        (is_off, control.get(), lock.get())
    }

    #[test]
    fn debug_is_locked_off_and_nothing_else_changes() {
        assert_eq!(disable(0x4e00_e07f, 0x1a), (true, 0x4e00_e017, 0x1b));
    }

    #[test]
    fn an_earlier_lock_is_a_failure_only_if_debug_is_on() {
        assert!(!disable(0x4e00_e07f, 1).0);
        assert!(disable(0x4e00_e000, 1).0);
    }
}
