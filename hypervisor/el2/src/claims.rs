//! Which uberapp answers which hypercall functions.

use core::marker::PhantomData;
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::call::{function, service};
use ravelin_abi::tee;
use ravelin_uberapp_api::Error;
use spin::Once;

/// The core's own service is one of them.
pub const MAX_UBERAPPS: usize = 32;
/// All but the last, which holds the calling convention's own queries.
const SERVICES: usize = 0xff;

/// Ranges of functions, each with its owner. They are added by one core, before the guest starts.
#[repr(C)]
pub struct Claims<'a, T> {
    /// The owner of each service that is claimed whole, as most are, or null. It spares a search.
    services: [AtomicPtr<T>; SERVICES],
    ranges: [Once<(RangeInclusive<u32>, &'a T)>; MAX_UBERAPPS],
    invariant: PhantomData<fn(&'a T) -> &'a T>,
}

/// The number of a function's service, or a larger one if it belongs to no service.
#[inline(always)]
fn service_of(function_id: u32) -> usize {
    ((function_id ^ function(0, 0)) >> u8::BITS) as usize
}

impl<'a, T> Claims<'a, T> {
    pub const fn new() -> Self {
        Self {
            services: [const { AtomicPtr::new(core::ptr::null_mut()) }; _],
            ranges: [const { Once::new() }; _],
            invariant: PhantomData,
        }
    }

    fn ranges(&self) -> impl Iterator<Item = &(RangeInclusive<u32>, &'a T)> {
        self.ranges.iter().map_while(Once::get)
    }

    pub fn add(&self, new: RangeInclusive<u32>, owner: &'a T) -> Result<(), Error> {
        let overlaps =
            |old: &RangeInclusive<u32>| old.start() <= new.end() && new.start() <= old.end();
        if self.ranges().any(|(old, _)| overlaps(old)) {
            return Err(Error::Taken);
        }
        let free = self.ranges.get(self.ranges().count()).ok_or(Error::Full)?;
        let number = service_of(*new.start());
        // Calls to TEEs come before any claim, so the short way must not find theirs.
        if number < SERVICES && new == service(number as u8) && !new.contains(&tee::call(0)) {
            self.services[number].store(core::ptr::from_ref(owner).cast_mut(), Relaxed);
        }
        free.call_once(|| (new, owner));
        Ok(())
    }

    /// The function's owner, if that claimed its whole service.
    #[inline(always)]
    pub fn owner_of_service(&self, function: u32) -> Option<&'a T> {
        let owner = self.services.get(service_of(function))?.load(Relaxed);
        // SAFETY: `add` makes the only stores, each of a `&'a T`. It has finished before another
        // core is let into the guest, which orders the stores.
        unsafe { owner.as_ref() }
    }

    pub fn owner(&self, function: u32) -> Option<&'a T> {
        let claim = self.ranges().find(|(range, _)| range.contains(&function));
        claim.map(|&(_, owner)| owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_has_at_most_one_owner() {
        let claims = Claims::new();
        claims.add(10..=19, &1).unwrap();
        assert_eq!(claims.add(0..=10, &2), Err(Error::Taken));
        claims.add(20..=20, &2).unwrap();
        let owners = [9, 19, 20].map(|n| claims.owner(n));
        assert_eq!(owners, [None, Some(&1), Some(&2)]);
    }

    #[test]
    fn the_short_way_finds_whole_services_and_nothing_of_the_cores() {
        let claims = Claims::new();
        for whole in [0x80, 0xff, service_of(tee::call(0)) as u8] {
            claims.add(service(whole), &1).unwrap();
        }
        claims
            .add(function(0x81, 0)..=function(0x81, 9), &2)
            .unwrap();
        let found = |function| claims.owner_of_service(function);
        assert_eq!(
            service(0x80)
                .map(found)
                .filter(|it| *it == Some(&1))
                .count(),
            256
        );
        let others = [
            function(0x81, 0),
            function(0xff, 1),
            tee::call(0),
            0x8000,
            0x8601_8000,
        ];
        assert_eq!(others.map(found), [None; 5]);
    }
}
