//! Maps 1 GiB of RAM with a hole, and prints the blocks that result.

use ravelin_hal::{GuestAddress, HostAddress, Permissions};
use ravelin_stage2::{AddressSpace, Error, Memory, Mmu};

struct NoTlb;

impl Mmu for NoTlb {
    fn invalidate(&self) {}
}

static GUEST: AddressSpace<NoTlb, 4> = AddressSpace::new(NoTlb);

fn main() -> Result<(), Error> {
    let mut editor = GUEST.edit();
    let (guest, host) = (GuestAddress(0), HostAddress(0));
    editor.map(guest, 1 << 30, host, Memory::Normal, Permissions::ALL)?;
    editor.unmap(GuestAddress(0x20_0000), 0x1000)?;
    for address in [0, 0x20_0000, 0x20_1000, 0x40_0000] {
        println!("{address:#x}: {:x?}", GUEST.look_up(GuestAddress(address)));
    }
    Ok(())
}
