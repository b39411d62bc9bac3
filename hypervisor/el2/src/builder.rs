//! Setting the guest, its TEEs and the uberapps up, before the guest runs.

use core::ops::Range;

use ravelin_abi::boot::BootRecord;
use ravelin_hal::{Access, GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::Uberapp;

use crate::claims::MAX_UBERAPPS;
use crate::debug::debug;
use crate::hypervisor::{Context, Hypervisor};
use crate::pages::Tables;
use crate::physical::Physical;
use crate::platform::{Entry, Guest, Platform};
use crate::tee::Tee;
use crate::vcpu::Frame;
use crate::vm::Space;
use crate::{passive, psci, pstate};

/// A boot record that is known to describe this machine.
pub struct Loaded<'a> {
    record: &'a BootRecord,
    image: Range<u64>,
}

impl<'a> Loaded<'a> {
    /// Vouches for a record, and for the addresses that the hypervisor's own `image` takes.
    ///
    /// # Safety
    /// - The platform reaches all of the record's RAM, and no Rust value lies there outside `image`,
    ///   but for the record itself.
    /// - The record's TEEs are verified, and lie right below `image` without overlap.
    pub unsafe fn new(record: &'a BootRecord, image: Range<u64>) -> Self {
        Self { record, image }
    }
}

/// The guest's address space, before it runs. It starts with RAM alone.
pub struct Builder<P: Platform> {
    pub(crate) hypervisor: &'static Hypervisor<P>,
}

impl<P: Platform> Builder<P> {
    /// Maps the guest's RAM and loads its TEEs. The guest gets an abort for an access to protected
    /// memory if `aborts_on_protected_access`, and otherwise zeros.
    pub fn new(
        hypervisor: &'static Hypervisor<P>,
        Loaded { record, image }: Loaded<'_>,
        cores: usize,
        aborts_on_protected_access: bool,
    ) -> Self {
        let placements = record.tees.iter().take_while(|tee| tee.address != 0);
        let lowest = placements
            .clone()
            .map(|tee| tee.address)
            .fold(image.start, u64::min);
        let Guest { ram, reserved, .. } = hypervisor.guest.call_once(|| Guest {
            ram: record.ram_start..record.ram_start + record.ram_size,
            reserved: lowest..image.end,
            is_64_bit: record.kernel_width == 64,
            entry: record.kernel_address,
            boot_data: record.boot_data,
            cores,
            aborts_on_protected_access,
        });
        hypervisor.print(format_args!(
            "version {} at {:#x}..{:#x}, under a {}-bit guest on {cores} cores",
            env!("CARGO_PKG_VERSION"),
            reserved.start,
            reserved.end,
            record.kernel_width,
        ));

        let (builder, vm) = (Self { hypervisor }, &hypervisor.vm);
        for part in [ram.start..reserved.start, reserved.end..ram.end] {
            let at = GuestAddress(part.start);
            builder.map(&vm.space, at, part, Memory::Normal, Permissions::ALL);
        }
        vm.find_open_blocks(ram.clone());
        vm.traps.initialise();

        let tees = placements.enumerate().map(|(index, placement)| {
            debug!(
                "TEE {} takes {:#x} bytes at {:#x}",
                index, placement.size, placement.address
            );
            // SAFETY: `Loaded` vouches for the placement, and the guest's RAM leaves it out.
            let placed = unsafe { Physical::new(placement.address, placement.size) };
            let tee = Tee::load(
                &hypervisor.platform,
                index,
                (placement, placed),
                ram.clone(),
            );
            tee.unwrap_or_else(|| {
                hypervisor.fatal(format_args!(
                    "TEE {index} is malformed: build the image again"
                ))
            })
        });
        hypervisor.tees.call_once(|| tees.collect());
        let mirrored = hypervisor
            .ledger
            .lock()
            .start_mirror(&Tables(hypervisor), ram.clone());
        if mirrored.is_err() {
            hypervisor.fatal(format_args!(
                "the guest's RAM is in too many pieces for a TEE to see it"
            ));
        }
        builder
    }

    /// Gives the guest whole pages of device registers.
    pub fn pass_device(&self, range: Range<u64>) {
        let (space, at) = (&self.hypervisor.vm.space, GuestAddress(range.start));
        self.map(space, at, range, Memory::Device, Permissions::READ_WRITE);
    }

    /// Gives the guest whole pages of a frame buffer outside its RAM. They are never cached or run,
    /// and the hypervisor refuses them as buffers.
    pub fn pass_frame_buffer(&self, range: Range<u64>) {
        let (space, at) = (&self.hypervisor.vm.space, GuestAddress(range.start));
        self.map(space, at, range, Memory::Uncached, Permissions::READ_WRITE);
    }

    /// Lets the guest run, and read, one page of the hypervisor's code at an address outside RAM.
    pub fn share_code(&self, at: GuestAddress, page: HostAddress) {
        let (space, page) = (&self.hypervisor.vm.space, page.0..page.0 + PAGE_SIZE);
        self.map(space, at, page, Memory::Normal, Permissions::READ_EXECUTE);
    }

    /// Gives a TEE whole pages of device registers, at an address of its choosing.
    pub fn give_device(&self, tee: usize, at: GuestAddress, range: Range<u64>) {
        let space = self.hypervisor.tees()[tee].space;
        self.map(space, at, range, Memory::Device, Permissions::READ_WRITE);
    }

    /// Takes whole pages that are not RAM away from the guest, and from the TEE that sees its RAM.
    /// The hypervisor then refuses them as buffers.
    pub fn remove_ram(&self, hole: Range<u64>) {
        let hypervisor = self.hypervisor;
        if hypervisor
            .ledger
            .lock()
            .remove(&Tables(hypervisor), hole)
            .is_err()
        {
            hypervisor.fatal(format_args!("the guest's RAM has too many holes"));
        }
    }

    /// Names, by starts and ends, RAM that no boot scrubs. No TEE is given any of it, since its
    /// secrets there would outlive a reset that the hypervisor does not see.
    pub fn never_give(&self, ranges: &'static [[u64; 2]]) {
        self.hypervisor.unscrubbed.call_once(|| ranges);
    }

    #[inline(never)]
    fn map(
        &self,
        space: &Space<P::Tlb>,
        at: GuestAddress,
        host: Range<u64>,
        memory: Memory,
        permissions: Permissions,
    ) {
        let (start, length) = (HostAddress(host.start), host.end - host.start);
        let mapped = space.edit().map(at, length, start, memory, permissions);
        if let Err(error) = mapped {
            let reason = format_args!("the memory map cannot be built: {error}");
            self.hypervisor.fatal(reason);
        }
    }

    /// Starts the core's own service, and then these uberapps in order.
    pub fn start_uberapps(
        &self,
        record: &BootRecord,
        uberapps: &mut dyn Iterator<Item = &'static dyn Uberapp>,
    ) {
        let hypervisor = self.hypervisor;
        let all = core::iter::once::<&dyn Uberapp>(hypervisor).chain(uberapps);
        let mut contexts = heapless::Vec::new();
        for (index, uberapp) in all.enumerate() {
            let context = Context {
                uberapp,
                hypervisor,
                index,
                record: None,
            };
            if contexts.push(context).is_err() {
                let most = MAX_UBERAPPS - 1;
                hypervisor.fatal(format_args!("an image takes at most {most} uberapps"));
            }
        }
        for context in hypervisor.contexts.call_once(|| contexts) {
            let setup = Context {
                record: Some(record),
                ..*context
            };
            debug!("uberapp {=str} starts", context.uberapp.name());
            if let Err(error) = context.uberapp.start(&setup) {
                let name = context.uberapp.name();
                hypervisor.fatal(format_args!("{name} cannot start: {error}"));
            }
        }
    }

    /// Bytes of the guest's RAM that the loader has named.
    ///
    /// # Safety
    /// The boot record lies there too, so no reference to it may be live while the result is in use.
    pub(crate) unsafe fn guest_ram(&self, start: u64, length: u64) -> Physical {
        self.require_guest_ram(start, length);
        // SAFETY: it is the guest's RAM, where the caller holds no reference.
        unsafe { Physical::new(start, length) }
    }

    fn require_guest_ram(&self, start: u64, length: u64) {
        if !self
            .hypervisor
            .vm
            .allows(GuestAddress(start), length, Access::Write)
        {
            let reason = format_args!("the guest's kernel does not lie in the guest's RAM");
            self.hypervisor.fatal(reason);
        }
    }

    /// Boots a TEE that must run before the guest. The guest may then start.
    pub fn finish(self) {
        passive::boot_trustzone(self.hypervisor);
    }
}

impl<P: Platform> Hypervisor<P> {
    /// Prepares this core for the guest, and returns the registers that it enters the guest with.
    pub fn start_core(&self) -> Frame {
        let (core, guest) = (self.platform.core(), self.guest());
        let entry = self.platform.prepare_core(core, guest);
        let Entry { pc, registers } = psci::wake_up(self, core).unwrap_or(entry);
        debug!("core {} enters the guest at {:#x}", core, pc);
        self.apply_watchers();
        let mut x = [0; _];
        x[..registers.len()].copy_from_slice(&registers);
        let pstate = match guest.is_64_bit {
            true => pstate::EL1,
            false => pstate::SUPERVISOR,
        };
        Frame { x, pc, pstate }
    }
}
