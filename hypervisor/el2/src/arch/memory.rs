//! The hypervisor's own memory, and its translation tables.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use ravelin_arch::mmu::{self, El2, map_in_place};
use ravelin_arch::{address_of, cache};
use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Editor, Error, Memory};

use super::stack::stacks;
use crate::hypervisor::address_of;

const TABLES: usize = 8;
const PAGE_WORDS: usize = PAGE_SIZE as usize / 4;
const UNCACHED_WORDS: usize = 160 * PAGE_WORDS;

#[repr(align(4096))]
struct Uncached([AtomicU32; UNCACHED_WORDS]);

pub static SPACE: AddressSpace<El2, TABLES> = AddressSpace::new(El2);
static UNCACHED: Uncached = Uncached([const { AtomicU32::new(0) }; _]);
/// The root table, for the other cores, which read it before their caches are on.
pub static ROOT: AtomicU64 = AtomicU64::new(0);

/// All that the hypervisor itself takes from the guest.
pub fn reserved() -> Range<u64> {
    address_of!(__image_start)..address_of!(__reserved_end)
}

/// Maps the board's devices, and its RAM over them, before the MMU is on.
pub fn map_board(ram: Range<u64>, devices: Range<u64>) -> Result<(), Error> {
    let editor = &mut SPACE.edit_unlocked();
    ROOT.store(SPACE.root().0, Relaxed);
    map_in_place(editor, devices, Memory::Device, Permissions::READ_WRITE)?;
    map_in_place(editor, ram, Memory::Normal, Permissions::READ_WRITE)
}

/// Maps what differs from the image's sections: the uncached pool, the settings and stack guards.
pub fn map_exceptions(editor: &mut Editor<'_, El2, TABLES>) -> Result<(), Error> {
    let uncached = address_of(&UNCACHED)..address_of(&UNCACHED) + size_of::<Uncached>() as u64;
    map_in_place(editor, uncached, Memory::Uncached, Permissions::READ_WRITE)?;
    let settings = mmu::image().end..reserved().end;
    map_in_place(editor, settings, Memory::Normal, Permissions::READ)?;
    let mut guards = stacks().iter().map(|stack| GuestAddress(address_of(stack)));
    guards.try_for_each(|guard| editor.unmap(guard, PAGE_SIZE))
}

/// Hands out whole pages of uncached memory, for good.
pub fn uncached(words: usize) -> Option<&'static [AtomicU32]> {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let taken = UNCACHED.0.get(USED.load(Relaxed)..)?.get(..words)?;
    USED.fetch_add(words.next_multiple_of(PAGE_WORDS), Relaxed);
    Some(taken)
}

/// Writes all of the hypervisor's data back to RAM.
pub fn flush_image() {
    for page in mmu::image().step_by(PAGE_SIZE as usize) {
        if SPACE.look_up(GuestAddress(page)).is_some() {
            cache::flush(page..page + PAGE_SIZE);
        }
    }
}
