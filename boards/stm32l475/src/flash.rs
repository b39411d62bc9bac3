//! The flash controller: wait states, option bytes, ECC errors, and the checked calls that erase
//! and write the granted flash.

use ravelin_hal::{FieldValue, Mmio, Register, Registers, register_bitfields};
use ravelin_kage_abi::Span;

use crate::{KERNEL, LOADER};

register_bitfields![u32,
    ACR [
        LATENCY OFFSET(0) NUMBITS(3) [],
        PRFTEN OFFSET(8) NUMBITS(1) [],
        DCEN OFFSET(10) NUMBITS(1) [],
        DCRST OFFSET(12) NUMBITS(1) [],
    ],
    ECCR [
        ADDR_ECC OFFSET(0) NUMBITS(19) [],
        BK_ECC OFFSET(19) NUMBITS(1) [],
        SYSF_ECC OFFSET(20) NUMBITS(1) [],
        ECCC OFFSET(30) NUMBITS(1) [],
        ECCD OFFSET(31) NUMBITS(1) [],
    ],
    OPTR [
        BFB2 OFFSET(20) NUMBITS(1) [],
    ],
];

/// The controller's registers.
// SAFETY: their page holds only this controller. It can change only flash, and `calls` lets it
// change only the granted flash, which holds no Rust object.
pub const CONTROLLER: Mmio = unsafe { Mmio::new(0x4002_2000) };
const ACCESS: Register<ACR::Register> = Register::at(0x00);
const ECC: Register<ECCR::Register> = Register::at(0x18);
const OPTIONS: Register<OPTR::Register> = Register::at(0x20);

/// Slows flash accesses down to what 80 MHz needs.
pub fn set_wait_states() {
    ACCESS.modify(CONTROLLER, ACR::LATENCY.val(4) + ACR::PRFTEN::SET);
    // Reading it back is what makes it take effect.
    ACCESS.read(CONTROLLER);
}

/// Undoes that, once the clock is slow again.
pub fn clear_wait_states() {
    ACCESS.modify(CONTROLLER, ACR::LATENCY.val(0) + ACR::PRFTEN::CLEAR);
}

/// Whether the option bytes tell the boot ROM to try the second bank first. It would then start
/// any image there that looks bootable, without the loader's check of its signature.
pub fn boots_second_bank(controller: impl Registers) -> bool {
    OPTIONS.read(controller).is_set(OPTR::BFB2)
}

/// Empties the data cache, and leaves it on or off.
fn reset_data_cache(mut controller: impl Registers, afterwards: FieldValue<u32, ACR::Register>) {
    for step in [
        ACR::DCEN::CLEAR,
        ACR::DCRST::SET,
        ACR::DCRST::CLEAR,
        afterwards,
    ] {
        ACCESS.modify(&mut controller, step);
    }
}

/// Clears an uncorrectable ECC error if it lies in `granted`, and says whether it did.
///
/// A power cut during a write or an erase leaves words that raise an NMI whenever they are read.
/// The program must outlive that to erase them, or one cut would stop every later boot.
pub fn clear_ecc_error(mut controller: impl Registers, granted: Span) -> bool {
    let error = ECC.read(&mut controller);
    let bank = if error.is_set(ECCR::BK_ECC) {
        KERNEL.start
    } else {
        LOADER.start
    };
    let is_granted = error.matches_all(ECCR::ECCD::SET + ECCR::SYSF_ECC::CLEAR)
        && granted.holds(bank + error.read(ECCR::ADDR_ECC), 1);
    if is_granted {
        ECC.write(&mut controller, ECCR::ECCD::SET + ECCR::ECCC::SET);
        // A second read must fail too, and not find the bad word in the cache.
        let was_on = ACCESS.read(&mut controller).read(ACR::DCEN);
        reset_data_cache(controller, ACR::DCEN.val(was_on));
    }
    is_granted
}

/// Each call only starts the work, so that interrupts are not masked for the 22 ms of an erase.
#[cfg(target_os = "none")]
mod calls {
    use core::sync::atomic::{AtomicU32, Ordering, fence};

    use ravelin_kage_trusted::machine::{Refusal, program};
    use ravelin_kage_trusted::{Violation, gates};

    use super::*;
    use crate::FLASH_PAGE;

    register_bitfields![u32,
        SR [
            // Of its bits, only those in `ERRORS` are error flags.
            FLAGS OFFSET(0) NUMBITS(16) [],
            BSY OFFSET(16) NUMBITS(1) [],
        ],
        CR [
            PG OFFSET(0) NUMBITS(1) [],
            PER OFFSET(1) NUMBITS(1) [],
            PNB OFFSET(3) NUMBITS(8) [],
            STRT OFFSET(16) NUMBITS(1) [],
            LOCK OFFSET(31) NUMBITS(1) [],
        ],
    ];

    const KEY: u32 = 0x08;
    const STATUS: Register<SR::Register> = Register::at(0x10);
    const CONTROL: Register<CR::Register> = Register::at(0x14);
    const UNLOCK_SEQUENCE: [u32; 2] = [0x4567_0123, 0xcdef_89ab];
    /// OPERR, PROGERR to FASTERR, RDERR and OPTVERR.
    const ERRORS: FieldValue<u32, SR::Register> = SR::FLAGS.val(0xc3fa);

    /// How many reads of the granted flash have failed their ECC check.
    static READ_ERRORS: AtomicU32 = AtomicU32::new(0);

    /// The kernel's NMI entry calls this. Any NMI that it does not recover from is a violation.
    #[unsafe(no_mangle)]
    extern "C" fn __kage_recover_from_nmi() -> bool {
        let recovered = clear_ecc_error(CONTROLLER, program().flash_data);
        READ_ERRORS.fetch_add(recovered.into(), Ordering::Relaxed);
        recovered
    }

    /// Checks an aligned unit of `size` bytes, and unlocks the controller unless it is busy.
    fn begin(address: u32, size: u32) -> Result<bool, Refusal> {
        if !program().flash_data.holds(address, size) || !address.is_multiple_of(size) {
            return Err((Violation::BadPointer, address));
        }
        if STATUS.read(CONTROLLER).is_set(SR::BSY) {
            return Ok(false);
        }
        // An erratum: the data cache can be corrupted by reads of one bank while the other is written.
        ACCESS.modify(CONTROLLER, ACR::DCEN::CLEAR);
        STATUS.write(CONTROLLER, ERRORS);
        if CONTROL.read(CONTROLLER).is_set(CR::LOCK) {
            UNLOCK_SEQUENCE
                .into_iter()
                .for_each(|key| CONTROLLER.write(KEY, key));
        }
        Ok(true)
    }

    gates! {
        /// Returns whether the erase began.
        task fn flash_erase(_, address) {
            let began = begin(address, FLASH_PAGE)?;
            if began {
                CONTROL.write(CONTROLLER, CR::PER::SET + CR::PNB.val((address - LOADER.start) / FLASH_PAGE));
                CONTROL.modify(CONTROLLER, CR::STRT::SET);
            }
            Ok(began.into())
        }

        /// Returns whether the write of eight bytes began.
        task fn flash_write(_, address, low, high) {
            let began = begin(address, 8)?;
            if began {
                CONTROL.write(CONTROLLER, CR::PG::SET);
                fence(Ordering::SeqCst);
                let words = address as *mut u32;
                // SAFETY: `begin` checked that the eight bytes are aligned and lie in the granted
                // flash, which holds no Rust object.
                unsafe {
                    words.write_volatile(low);
                    words.add(1).write_volatile(high);
                }
            }
            Ok(began.into())
        }

        /// Returns FLASH_SR's busy and error bits, and locks the controller once it is idle.
        task fn flash_status(_) {
            let status = STATUS.read(CONTROLLER);
            if !status.is_set(SR::BSY) && !ACCESS.read(CONTROLLER).is_set(ACR::DCEN) {
                CONTROL.write(CONTROLLER, CR::LOCK::SET);
                reset_data_cache(CONTROLLER, ACR::DCEN::SET);
            }
            Ok((status.get() & (ERRORS + SR::BSY::SET).value).into())
        }

        /// Returns how many reads have failed so far.
        any fn flash_read_errors(_) {
            // The controller records no new error's address while a corrected error is flagged.
            ECC.write(CONTROLLER, ECCR::ECCC::SET);
            Ok(READ_ERRORS.load(Ordering::Relaxed).into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FLASH_DATA;

    const DOUBLE_ERROR: u32 = 1 << 31;

    /// The registers that these tests need, at the offsets of ST's device header.
    #[derive(Default)]
    struct Controller {
        access: u32,
        ecc: u32,
        options: u32,
        cache_resets: u32,
    }

    impl Registers for Controller {
        fn read(&mut self, offset: u32) -> u32 {
            match offset {
                0x00 => self.access,
                0x18 => self.ecc,
                0x20 => self.options,
                _ => panic!("read at {offset:#x}"),
            }
        }

        fn write(&mut self, offset: u32, value: u32) {
            match offset {
                0x00 => {
                    // The cache can be reset only while it is off.
                    self.cache_resets += u32::from(value & 0x1400 == 0x1000);
                    self.access = value;
                }
                0x18 => self.ecc &= !(value & 0xc000_0000),
                _ => panic!("write at {offset:#x}"),
            }
        }
    }

    #[test]
    fn torn_word_in_the_granted_flash_is_cleared_and_leaves_the_cache() {
        for access in [0x704, 0x304] {
            let ecc = DOUBLE_ERROR | 0x1_0ff8;
            let mut controller = Controller {
                access,
                ecc,
                ..Controller::default()
            };
            assert!(clear_ecc_error(
                &mut controller,
                Span::new(FLASH_DATA.start, 4096)
            ));
            assert_eq!(
                (controller.ecc & DOUBLE_ERROR, controller.access),
                (0, access)
            );
            assert_eq!(controller.cache_resets, 1);
        }
    }

    #[test]
    fn any_other_nmi_is_not_recovered_from() {
        let (second_bank, system_flash) = (1 << 19, 1 << 20);
        for ecc in [
            0x1_0000,
            DOUBLE_ERROR | 0xfff8,
            DOUBLE_ERROR | 0x1_1000,
            DOUBLE_ERROR | second_bank | 0x1_0000,
            DOUBLE_ERROR | system_flash | 0x1_0000,
        ] {
            let mut controller = Controller {
                ecc,
                ..Controller::default()
            };
            assert!(!clear_ecc_error(
                &mut controller,
                Span::new(FLASH_DATA.start, 4096)
            ));
        }
    }

    #[test]
    fn only_bfb2_makes_the_option_bytes_unsafe_to_boot_with() {
        const FROM_THE_FACTORY: u32 = 0xffef_f8aa;
        for (options, expected) in [
            (FROM_THE_FACTORY, false),
            (FROM_THE_FACTORY | 1 << 20, true),
        ] {
            let controller = Controller {
                options,
                ..Controller::default()
            };
            assert_eq!(boots_second_bank(controller), expected);
        }
    }
}
