//! A board that lets its guest ask for the temperature, and for nothing else.

use ravelin_hal::{Access, BusAddress, BusMap, Denied, GuestAddress, GuestMemory, Registers};
use ravelin_mailbox_guard::{Config, MailboxGuard, Refusal, SHADOW_SIZE, Tag};

const WRITE: u32 = 0x20;
const PROPERTY_CHANNEL: u32 = 8;
const GET_TEMPERATURE: u32 = 0x3_0006;
const EXECUTE_CODE: u32 = 0x3_0010;

const CONFIG: Config = Config {
    bus: BusMap {
        alias_size: 0x4000_0000,
        uncached_alias: BusAddress(0xC000_0000),
        peripherals: BusAddress(0x7E00_0000),
    },
    tags: &[Tag::new(GET_TEMPERATURE, 8)],
    shadow: BusAddress(0xC010_0000),
};

/// Stands in for the mailbox's registers, and for uncached memory.
struct Plain(Vec<u32>);

impl Registers for Plain {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

/// A guest whose whole RAM is one request.
struct Guest(Vec<u8>);

impl GuestMemory for Guest {
    fn allows(&self, start: GuestAddress, length: u64, _: Access) -> bool {
        start.0 + length <= self.0.len() as u64
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        let start = start.0 as usize;
        into.copy_from_slice(self.0.get(start..start + into.len()).ok_or(Denied)?);
        Ok(())
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        Err(Denied)
    }
}

fn ask(tag: u32) -> Result<(), Refusal> {
    let mut guard = MailboxGuard::new(CONFIG, Plain(vec![0; 16]), Plain(vec![0; SHADOW_SIZE / 4]));
    let guest = Guest([32, 0, tag, 8, 0, 0, 0, 0].map(u32::to_le_bytes).concat());
    // A trap handler passes on the guest's write: address zero, on the property channel.
    guard.write(&guest, WRITE, PROPERTY_CHANNEL)
}

fn main() {
    assert_eq!(ask(GET_TEMPERATURE), Ok(()));
    assert_eq!(ask(EXECUTE_CODE), Err(Refusal::Tag(EXECUTE_CODE)));
}
