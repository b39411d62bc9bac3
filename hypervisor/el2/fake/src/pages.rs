//! Who should hold each page, going by the guest's calls that succeeded.

use std::collections::BTreeMap;
use std::ops::Range;

use ravelin_abi::doorbell::{SIZE, WINDOW_OFFSET};
use ravelin_abi::tee::{GIVE, LEND};
use ravelin_el2::Hypervisor;
use ravelin_hal::{Access, GuestAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::Mapping;
use ravelin_uberapp_api::Call;

use crate::invariant::{Checked, Invariant, Violation, require};
use crate::map::{self, OPTEE, PLAIN, PRIVATE, RAM};
use crate::platform::Fake;

/// A TEE's index, or `None` for the guest.
pub type Vm = Option<usize>;
const VMS: [Vm; 3] = [None, Some(PLAIN), Some(OPTEE)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Guest,
    Lent { tee: usize, is_writable: bool },
    Given(usize),
}

impl Holder {
    fn permissions(self, vm: Vm) -> Permissions {
        match (self, vm) {
            (Self::Guest | Self::Lent { .. }, None) => Permissions::ALL,
            (Self::Guest, Some(OPTEE)) => Permissions::READ_WRITE,
            (
                Self::Lent {
                    tee,
                    is_writable: false,
                },
                _,
            ) if vm == Some(tee) => Permissions::READ,
            (Self::Lent { tee, .. } | Self::Given(tee), _) if vm == Some(tee) => {
                Permissions::READ_WRITE
            }
            _ => Permissions::NONE,
        }
    }

    /// Whose data the page may hold.
    fn author(self) -> Vm {
        match self {
            Self::Given(tee) => Some(tee),
            _ => None,
        }
    }
}

/// The bytes that a lend, a give or a take-back names.
pub fn range_of(call: &Call) -> Range<u64> {
    call.arguments[1]..call.arguments[1].saturating_add(call.arguments[2])
}

pub fn look_up(hypervisor: &Hypervisor<Fake>, vm: Vm, address: u64) -> Option<Mapping> {
    let space = vm.map_or(hypervisor.guest_space(), |tee| {
        &hypervisor.platform().tee(tee).space
    });
    space.look_up(GuestAddress(address))
}

/// The pages that are watched: the first few, the last, and any that has ever moved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pages(BTreeMap<u64, Holder>);

impl Pages {
    pub fn new() -> Self {
        let watched = (0..4)
            .map(|page| RAM.start + page * PAGE_SIZE)
            .chain([RAM.end - PAGE_SIZE]);
        Self(watched.map(|page| (page, Holder::Guest)).collect())
    }

    fn holder(&self, page: u64) -> Option<Holder> {
        let unmoved = RAM.contains(&page).then_some(Holder::Guest);
        self.0.get(&page).copied().or(unmoved)
    }

    /// Whether the call takes back a given page, which must wait for its TEE's calls.
    pub fn has_given(&self, range: Range<u64>) -> bool {
        self.0
            .range(range)
            .any(|(_, holder)| holder.author().is_some())
    }

    /// Follows a lend, a give or a take-back that succeeded.
    pub fn transfer(&mut self, call: &Call) -> Checked {
        let (tee, is_writable) = (call.arguments[0] as usize, call.arguments[3] != 0);
        for page in range_of(call).step_by(PAGE_SIZE as usize) {
            let old = self.holder(page).filter(|_| page % PAGE_SIZE == 0);
            // OP-TEE sees the guest's pages anyway, so a page that is lent to it is still free.
            let is_free = matches!(old, Some(Holder::Guest | Holder::Lent { tee: OPTEE, .. }));
            let is_tees = old.is_some_and(|it| it.permissions(Some(tee)) != Permissions::NONE);
            let (is_allowed, new) = match call.function {
                LEND => (is_free, Holder::Lent { tee, is_writable }),
                GIVE => (is_free, Holder::Given(tee)),
                _ => (is_tees, Holder::Guest),
            };
            require!(
                is_allowed,
                Reach,
                "page {page:#x} went from {old:?} to {new:?}"
            );
            self.0.insert(page, new);
        }
        Ok(())
    }

    /// Compares every VM's tables with the record. Nobody may reach the pages that are `moving`.
    /// Then each holder writes in its pages.
    pub fn check(&self, hypervisor: &Hypervisor<Fake>, moving: Range<u64>) -> Checked {
        let authors = &mut hypervisor.platform().world().authors;
        for (&page, &holder) in &self.0 {
            for vm in VMS {
                let mapping = look_up(hypervisor, vm, page);
                let has = mapping.map_or(Permissions::NONE, |to| to.permissions);
                let due = match moving.contains(&page) {
                    true => Permissions::NONE,
                    false => holder.permissions(vm),
                };
                let is_right = has == due && mapping.is_none_or(|to| to.host.0 == page);
                require!(
                    is_right,
                    Reach,
                    "{vm:?} has {mapping:x?} at {page:#x}, which is {holder:?}"
                );
            }
            if !moving.contains(&page) {
                let author = *authors.entry(page).or_insert(holder.author());
                require!(
                    author == holder.author(),
                    Scrub,
                    "{page:#x} is {holder:?}, with data of {author:?}"
                );
            }
        }
        for vm in VMS {
            let tees = [PLAIN, OPTEE]
                .into_iter()
                .flat_map(|tee| [map::placement(tee), map::private_page(tee)]);
            for address in tees.chain([map::IMAGE.start, PRIVATE]) {
                let due = vm.filter(|_| address == PRIVATE).map(map::private_page);
                let has = look_up(hypervisor, vm, address).map(|to| to.host.0);
                require!(has == due, Reach, "{vm:?} has {has:x?} at {address:#x}");
            }
        }
        Ok(())
    }

    /// Checks the copies that the hypervisor has just made for a VM.
    pub fn check_copies(&self, hypervisor: &Hypervisor<Fake>, vm: Vm) -> Checked {
        for (range, access) in std::mem::take(&mut hypervisor.platform().world().copies) {
            let own = match vm {
                Some(tee) => map::private_page(tee)..map::private_page(tee) + PAGE_SIZE,
                None => window(hypervisor)..window(hypervisor) + SIZE - WINDOW_OFFSET,
            };
            for byte in [range.start, range.end - 1] {
                let holder = self.holder(byte & !(PAGE_SIZE - 1));
                let holds =
                    holder.is_some_and(|it| it.permissions(vm).contains(Access::into(access)));
                require!(
                    holds || own.contains(&byte),
                    Reach,
                    "{access:?} of {byte:#x} for {vm:?}"
                );
            }
        }
        Ok(())
    }
}

/// Where the doorbell's window really is.
pub fn window(hypervisor: &Hypervisor<Fake>) -> u64 {
    look_up(hypervisor, None, map::DOORBELL + WINDOW_OFFSET)
        .unwrap()
        .host
        .0
}
