//! A guest that sets every priority changes all but that of a reserved interrupt.

use ravelin_gic_guard::{Error, Guard, Trigger, Version};
use ravelin_hal::Registers;

/// The priorities of interrupts 32 to 35.
const PRIORITIES: u32 = 0x420;

struct Distributor([u32; 1024]);

impl Registers for Distributor {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

fn main() -> Result<(), Error> {
    let (mut guard, mut distributor) = (Guard::new(), Distributor([0; _]));
    guard.reserve(&mut distributor, Version::V2, 34, Trigger::Level)?;

    guard.write(&mut distributor, PRIORITIES, 0xa0a0_a0a0);
    assert_eq!(distributor.read(PRIORITIES), 0xa080_a0a0);
    Ok(())
}
