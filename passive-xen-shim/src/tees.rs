//! Each domain's signed image, as a TEE.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use dtoolkit::model::DeviceTree;
use ravelin_abi::machine::{Grant, Machine};
use ravelin_abi::tee::{Header, MAX_TEES, Placement};
use ravelin_loader::tee_placement;
use ravelin_loader_runtime::place;
use ravelin_signed_image::{Digest, Kind, Manifest, Part};
use ravelin_xen_shim::{Chosen, Devices, Domain, Error, grant};
use zerocopy::{FromBytes, IntoBytes};

use crate::boot::verify;
use crate::bytes;

/// Its fast calls and its interrupts would wait for each other, on the first thread.
const OPTEE_WITH_INTERRUPTS: u32 = Header::OPTEE | Header::HAS_INTERRUPTS;

struct Tee {
    part: Part<'static>,
    bytes: &'static [u8],
    /// The signed one, with the memory and the interrupts that the device tree gives it.
    header: Header,
}

pub struct Tees(Vec<Tee>);

impl Tee {
    fn verify(domain: &Domain, shim: &Manifest<'_>) -> Result<Self, Error> {
        let production_version = shim.is_production().then_some(shim.version());
        let fail = |problem| format!("the domain {} is refused: {problem}", domain.name);
        // A TEE's keys depend only on its name, so an older or a debug build would get them too.
        let image = verify(
            bytes(domain.image.clone()),
            shim.board(),
            production_version.unwrap_or(0),
        );
        let image = image.map_err(|error| {
            fail(format!(
                "{error}; its kernel must be a TEE image from the `cargo xtask build` that made the shim"
            ))
        })?;
        if production_version.is_some() && !image.manifest().is_production() {
            return Err(fail(
                "the shim is a production build, and it is not; build it with --production".into(),
            ));
        }
        let (part, bytes) = image
            .find(Kind::TEE)
            .ok_or_else(|| fail("its image has no TEE".into()))?;
        let (mut header, _) =
            Header::read_from_prefix(bytes).map_err(|_| fail("its TEE is cut short".into()))?;
        let (least, most) = (header.memory_size, Header::LARGEST_MEMORY);
        header.memory_size = domain.memory.unwrap_or(least);
        if !(least..=most).contains(&header.memory_size) || !header.memory_size.is_multiple_of(4096)
        {
            return Err(fail(format!(
                "its memory must be whole pages, from {} to {} KiB",
                least >> 10,
                most >> 10
            )));
        }
        Ok(Self {
            part,
            bytes,
            header,
        })
    }

    fn size(&self) -> u64 {
        self.header.reserved_size(self.bytes.len() as u64)
    }
}

impl Tees {
    /// `shim` is the manifest of the shim's own image.
    pub fn verify(
        shim: &Manifest<'_>,
        tree: &DeviceTree,
        chosen: &Chosen,
        devices: &mut Devices,
        machine: &mut Machine,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if chosen.domains.len() > MAX_TEES {
            return Err(format!(
                "there can be at most {MAX_TEES} domains besides dom0"
            ));
        }
        let (mut tees, mut grants) = (Vec::<Tee>::new(), Vec::new());
        for (index, domain) in (0..).zip(&chosen.domains) {
            let mut tee = Tee::verify(domain, shim)?;
            if let Some(partial) = domain.devices.clone() {
                grant(
                    (tree, devices),
                    (domain, index),
                    bytes(partial),
                    &mut grants,
                    notes,
                )?;
            }
            if grants
                .iter()
                .any(|grant| grant.tee == index && grant.kind == Grant::INTERRUPT)
            {
                tee.header.flags |= Header::HAS_INTERRUPTS;
            }
            let is_twin = |other: &Tee| other.header.name == tee.header.name;
            let is_second =
                |other: &Tee| other.header.flags & tee.header.flags & Header::OPTEE != 0;
            let problem = if tees.iter().any(is_twin) {
                "has the name of another, and would share its keys"
            } else if tees.iter().any(is_second) {
                "is a second TEE with OP-TEE's ABI"
            } else if tee.header.flags & Header::TRUSTZONE != 0 && machine.gic_version != 3 {
                "is OP-TEE, which needs a GICv3"
            } else if tee.header.flags & OPTEE_WITH_INTERRUPTS == OPTEE_WITH_INTERRUPTS {
                "speaks OP-TEE's ABI, so it can have no interrupt: give its devices an empty `interrupts`"
            } else if tee.header.flags & Header::HAS_INTERRUPTS != 0 && tee.header.threads < 2 {
                "needs two threads, since one is kept for its interrupts"
            } else {
                tees.push(tee);
                continue;
            };
            return Err(format!("the domain {} {problem}", domain.name));
        }
        let most = machine.grants.len();
        let slots = machine.grants.get_mut(..grants.len());
        slots
            .ok_or(format!(
                "TEEs can have at most {most} ranges and interrupts"
            ))?
            .copy_from_slice(&grants);
        Ok(Self(tees))
    }

    /// OP-TEE's own binary cannot ask for the boot's measurements.
    pub fn has_trusted_os(&self) -> bool {
        let kind = |tee: &Tee| tee.header.flags & (Header::OPTEE | Header::TRUSTZONE);
        self.0.iter().any(|tee| kind(tee) == Header::OPTEE)
    }

    pub fn measurements(&self) -> Vec<(&str, Digest)> {
        self.0
            .iter()
            .map(|tee| (tee.part.name(), *tee.part.digest()))
            .collect()
    }

    pub fn size(&self) -> u64 {
        self.0.iter().map(Tee::size).sum()
    }

    /// Copies the TEEs to `address`, one after another, and returns the boot record's entries.
    ///
    /// # Safety
    /// The [`Self::size`] bytes at `address` are RAM that nothing else uses.
    pub unsafe fn place(&self, mut address: u64) -> Vec<Placement> {
        let mut placements = Vec::new();
        for tee in &self.0 {
            // SAFETY: both fit in `tee.size()`, which is this TEE's share of the caller's range.
            unsafe {
                place(address, tee.bytes);
                place(address, tee.header.as_bytes());
            }
            let memory = address..address + tee.size();
            defmt::debug!(
                "TEE {=str} at {=u64:#x}..{=u64:#x}",
                tee.part.name(),
                memory.start,
                memory.end
            );
            address = memory.end;
            placements.push(tee_placement(tee.part, tee.bytes, memory));
        }
        placements
    }
}
