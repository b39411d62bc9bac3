//! The hypervisor's own memory.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use ravelin_arch::mmu::{self, El2, map_in_place};
use ravelin_arch::{address_of, cache};
use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Error, Memory};

use crate::vcpu::{self, Word};

const PAGE_WORDS: usize = PAGE_SIZE as usize / 4;
const UNCACHED_WORDS: usize = 160 * PAGE_WORDS;

#[repr(align(4096))]
struct Uncached([AtomicU32; UNCACHED_WORDS]);

static SPACE: AddressSpace<El2, 8> = AddressSpace::new(El2);
static UNCACHED: Uncached = Uncached([const { AtomicU32::new(0) }; _]);
/// The root table, for the other cores, which read it before their caches are on.
pub static ROOT: Word = Word::new();

/// All that is taken from the guest.
pub fn reserved() -> Range<u64> {
    address_of!(__image_start)..address_of!(__reserved_end)
}

pub fn address<T>(of: &T) -> u64 {
    core::ptr::from_ref(of).expose_provenance() as u64
}

/// Turns on the MMU and caches.
///
/// # Safety
/// The MMU is off, one core runs, and the ranges are what they are said to be.
pub unsafe fn start(ram: Range<u64>, devices: Range<u64>) -> Result<(), Error> {
    let mut editor = SPACE.edit_unlocked();
    map_in_place(
        &mut editor,
        devices,
        Memory::Device,
        Permissions::READ_WRITE,
    )?;
    map_in_place(&mut editor, ram, Memory::Normal, Permissions::READ_WRITE)?;
    ROOT.set(SPACE.root().0);
    let uncached = address(&UNCACHED)..address(&UNCACHED) + size_of::<Uncached>() as u64;
    // SAFETY: as the caller promises.
    unsafe {
        mmu::start(&SPACE, |editor| {
            map_in_place(editor, uncached, Memory::Uncached, Permissions::READ_WRITE)?;
            map_in_place(
                editor,
                mmu::image().end..reserved().end,
                Memory::Normal,
                Permissions::READ,
            )?;
            let mut guards = vcpu::stacks()
                .iter()
                .map(|stack| GuestAddress(address(stack)));
            guards.try_for_each(|guard| editor.unmap(guard, PAGE_SIZE))
        })
    }
}

/// Hands out whole pages of uncached memory, for good.
pub fn uncached(words: usize) -> Option<&'static [AtomicU32]> {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let taken = UNCACHED.0.get(USED.load(Relaxed)..)?.get(..words)?;
    USED.fetch_add(words.next_multiple_of(PAGE_WORDS), Relaxed);
    Some(taken)
}

/// Writes all of the hypervisor's data back to RAM.
pub fn flush() {
    for page in mmu::image().step_by(PAGE_SIZE as usize) {
        if SPACE.look_up(GuestAddress(page)).is_some() {
            cache::flush(page..page + PAGE_SIZE);
        }
    }
}
