//! Devices that Linux shares with TEEs, bit by bit.
//!
//! Each side reads the other's bits as zero. Its writes put the other's bits back as they read, so
//! those must be plain bits, or ones that read as zero and ignore a zero.

use ravelin_abi::machine::Grant;
use ravelin_uberapp_api::{Error, GuestAddress, Hypervisor, PAGE_SIZE, Setup, Tee, Trap, Uberapp};
use spin::mutex::SpinMutex;

use crate::{device, grants};

static LOCK: SpinMutex<()> = SpinMutex::new(());

pub struct SharedBits;

/// The bits of a word that Linux keeps.
fn guest_mask(address: GuestAddress) -> u32 {
    let covering =
        grants(Grant::BITS).filter(|grant| address.0.wrapping_sub(grant.host) < grant.size);
    covering.fold(u32::MAX, |bits, grant| bits & !grant.value)
}

/// Accesses `bytes` bytes at `host`, for a side that has these bits of their word.
fn access(host: u64, bytes: u64, bits: u32, value: Option<u32>) -> u32 {
    let all = u32::MAX >> (32 - 8 * bytes);
    let (bits, _lock) = (bits >> (8 * (host % 4)) & all, LOCK.lock());
    // Each access keeps its width, since a wider one may touch another register.
    let (page, offset) = (device(host & !(PAGE_SIZE - 1)), host as u32);
    let read = || match bytes {
        1 => page.read_byte(offset).into(),
        2 => page.read_halfword(offset).into(),
        _ => page.read(offset),
    };
    let write = |value: u32| match bytes {
        1 => page.write_byte(offset, value as u8),
        2 => page.write_halfword(offset, value as u16),
        _ => page.write(offset, value),
    };
    match value {
        // Even a read may change a register, so a side that has none of it does not touch it.
        _ if bits == 0 => {}
        None => return read() & bits,
        Some(value) if bits == all => write(value),
        Some(value) => write(read() & !bits | value & bits),
    }
    0
}

impl Uberapp for SharedBits {
    fn name(&self) -> &'static str {
        "shared-bits"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        // The whole page, so that Linux's narrow accesses to the rest of it come here too.
        let page = |grant: &Grant| GuestAddress(grant.host / PAGE_SIZE * PAGE_SIZE);
        grants(Grant::BITS)
            .try_for_each(|grant| setup.trap_registers(page(grant), PAGE_SIZE, Trap::Accesses))
    }

    fn read_register(&self, _: &dyn Hypervisor, address: GuestAddress) -> u32 {
        access(address.0, 4, guest_mask(address), None)
    }

    fn write_register(&self, _: &dyn Hypervisor, address: GuestAddress, value: u32) {
        access(address.0, 4, guest_mask(address), Some(value));
    }

    fn narrow_access(
        &self,
        _: &dyn Hypervisor,
        address: GuestAddress,
        bytes: u64,
        value: Option<u32>,
    ) -> Option<u32> {
        Some(access(address.0, bytes, guest_mask(address), value))
    }

    fn tee_access(
        &self,
        _: &dyn Hypervisor,
        tee: &dyn Tee,
        address: GuestAddress,
        bytes: u64,
        value: Option<u64>,
    ) -> Option<u64> {
        let offset = |grant: &Grant| address.0.wrapping_sub(grant.seen_at);
        let is_granted_to_it =
            |grant: &&Grant| usize::from(grant.tee) == tee.index() && offset(grant) < grant.size;
        let grant = grants(Grant::BITS)
            .find(is_granted_to_it)
            .filter(|_| bytes <= 4 && address.0.is_multiple_of(bytes))?;
        let bits = grants(Grant::BITS)
            .filter(is_granted_to_it)
            .fold(0, |bits, grant| bits | grant.value);
        Some(
            access(
                grant.host + offset(grant),
                bytes,
                bits,
                value.map(|value| value as u32),
            )
            .into(),
        )
    }
}
