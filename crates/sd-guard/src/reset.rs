//! The partition number that the firmware finds in the power manager after a reset.

use crate::Refusal;
use ravelin_hal::Registers;

/// The offset of `PM_RSTS` in the power manager's block.
pub const RESET_STATUS: u32 = 0x20;

/// The number is spread over the even bits. All ones, 63, means halt.
const PARTITION: u32 = 0x555;

/// Takes the guest's write to `PM_RSTS`, which may ask for the default partition or a halt.
pub fn write_reset_status(mut power: impl Registers, value: u32) -> Result<(), Refusal> {
    if !matches!(value & PARTITION, 0 | PARTITION) {
        return Err(Refusal::BootPartition);
    }
    power.write(RESET_STATUS, value);
    Ok(())
}
