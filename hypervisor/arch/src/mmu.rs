//! EL2's own translation: every address is its physical one, and no page is writable and executable.

use core::ops::Range;

use ravelin_hal::{GuestAddress, HostAddress, Permissions};
use ravelin_stage2::{AddressSpace, Editor, Error, Memory, Mmu, Regime};

use crate::{address_of, cache, instructions};

/// The TLBs of EL2 itself.
pub struct El2;

impl Mmu for El2 {
    const REGIME: Regime = Regime::El2;

    fn invalidate(&self) {
        // SAFETY: dropping TLB entries changes no mapping, since they refill from the tables.
        unsafe { instructions!("dsb ishst", "tlbi alle2is", "dsb ish", "isb") };
    }
}

/// Maps a range at its own address.
pub fn map_in_place<M: Mmu, const N: usize>(
    editor: &mut Editor<'_, M, N>,
    range: Range<u64>,
    memory: Memory,
    permissions: Permissions,
) -> Result<(), Error> {
    let (start, length) = (range.start, range.end.saturating_sub(range.start));
    editor.map(
        GuestAddress(start),
        length,
        HostAddress(start),
        memory,
        permissions,
    )
}

/// The memory of the running program, from its linker script.
pub fn image() -> Range<u64> {
    address_of!(__image_start)..address_of!(__image_end)
}

/// Maps the running program's sections over whatever is there, then turns on the MMU and caches.
///
/// # Safety
/// The MMU is off and one core runs. `space` maps the devices and RAM that the caller goes on to use.
pub unsafe fn start<const N: usize>(
    space: &'static AddressSpace<El2, N>,
    adjust: impl FnOnce(&mut Editor<'_, El2, N>) -> Result<(), Error>,
) -> Result<(), Error> {
    prepare(space, adjust)?;
    // SAFETY: the caller guarantees that the MMU is off. The tables map the program at its own
    // addresses, and the caller has mapped all else that it uses, so every pointer stays valid.
    unsafe { ravelin_enable_mmu(space.root().0) };
    Ok(())
}

fn prepare<const N: usize>(
    space: &AddressSpace<El2, N>,
    adjust: impl FnOnce(&mut Editor<'_, El2, N>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (constants, data) = (address_of!(__constants_start), address_of!(__data_start));
    let mut editor = space.edit_unlocked();
    for (range, permissions) in [
        (image().start..constants, Permissions::READ_EXECUTE),
        (constants..data, Permissions::READ),
        (data..image().end, Permissions::READ_WRITE),
    ] {
        map_in_place(&mut editor, range, Memory::Normal, permissions)?;
    }
    adjust(&mut editor)?;
    // Lines cached by an earlier boot stage would hide what we have written past the cache.
    cache::flush(image());
    Ok(())
}

unsafe extern "C" {
    /// Uses no stack, so that a core can call it before its first access to shared memory.
    fn ravelin_enable_mmu(root: u64);
}

#[cfg(target_os = "none")]
mod assembly {
    use aarch64_cpu::registers::{SCTLR_EL2, TCR_EL2};

    const SCTLR_RES1: u64 = 0x30c5_0830;
    const TCR_RES1: u64 = 1 << 31 | 1 << 23;
    const TCR: u64 = TCR_RES1
        | TCR_EL2::T0SZ.val(32).value
        | TCR_EL2::SH0::Inner.value
        | TCR_EL2::ORGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable.value
        | TCR_EL2::IRGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable.value;
    const SCTLR_ON: u64 = SCTLR_RES1
        | SCTLR_EL2::M::SET.value
        | SCTLR_EL2::C::SET.value
        | SCTLR_EL2::I::SET.value
        | SCTLR_EL2::SA::SET.value
        | SCTLR_EL2::WXN::SET.value;

    core::arch::global_asm!(
        include_str!("mmu.S"),
        MAIR = const ravelin_stage2::MAIR_EL2,
        TCR = const TCR,
        SCTLR_OFF = const SCTLR_RES1,
        SCTLR_ON = const SCTLR_ON,
    );
}
