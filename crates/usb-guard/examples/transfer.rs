//! A guest starts one transfer into its own RAM, and one that would run past the end of it.

use ravelin_hal::{Access, BusAddress, BusMap, Denied, GuestAddress, GuestMemory, Registers};
use ravelin_usb_guard::{Refusal, UsbGuard};

const HCCHAR: u32 = 0x500;
const HCTSIZ: u32 = 0x510;
const HCDMA: u32 = 0x514;
const ENABLE_IN: u32 = 1 << 31 | 1 << 15;
const ONE_PACKET: u32 = 1 << 19;

const BUS: BusMap = BusMap {
    alias_size: 0x4000_0000,
    uncached_alias: BusAddress(0xC000_0000),
    peripherals: BusAddress(0x7E00_0000),
};

struct Controller([u32; 1024]);

impl Registers for Controller {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

/// The USB guard only asks what is allowed: it copies nothing.
struct FirstMebibyte;

impl GuestMemory for FirstMebibyte {
    fn allows(&self, start: GuestAddress, length: u64, _: Access) -> bool {
        start.0 + length <= 1 << 20
    }

    fn read(&self, _: GuestAddress, _: &mut [u8]) -> Result<(), Denied> {
        Err(Denied)
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        Err(Denied)
    }
}

fn receive_at(buffer: u32) -> Result<(), Refusal> {
    let (mut guard, mut controller) = (UsbGuard::new(), Controller([0; 1024]));
    // A trap handler passes on each of the guest's writes.
    for (offset, value) in [
        (HCTSIZ, ONE_PACKET | 512),
        (HCDMA, buffer),
        (HCCHAR, ENABLE_IN | 512),
    ] {
        guard.write(&mut controller, &BUS, &FirstMebibyte, offset, value)?;
    }
    Ok(())
}

fn main() {
    assert_eq!(receive_at(0xC000_1000), Ok(()));
    assert_eq!(
        receive_at(0xC00F_FF00),
        Err(Refusal::Buffer(BusAddress(0xC00F_FF00)))
    );
}
