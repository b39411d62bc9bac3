//! A guest's share of the interrupt controller, kept while it does not run.
//!
//! A version 1 controller has no way to save or restore which interrupts are being handled. So a
//! guest that is preempted in a handler has those interrupts ended for it, and raised and
//! acknowledged again, in the same nesting, when it returns.

use ravelin_tz_platform::config::INTERRUPTS;

use crate::gic::{
    ACKNOWLEDGE_GROUP_1, Bits, CONTROL, ENABLE_GROUP_0, ENABLE_GROUP_1, GROUP_0_IS_FIQ,
    GUEST_BINARY_POINT, GUEST_PRIORITY, Gic, IDLE_PRIORITY, PRIORITIES, PRIORITY_MASK, Set, WORDS,
    combine, insert, is_empty, pop,
};

const SOFTWARE_INTERRUPTS: usize = 16;
const SOFTWARE: u32 = (1 << SOFTWARE_INTERRUPTS) - 1;
/// A raised interrupt takes a few bus cycles to reach the CPU interface.
const ACKNOWLEDGE_ATTEMPTS: usize = 32;
const LOWEST_USUAL_MASK: u32 = 0xf0;

pub struct GuestGic {
    /// Its devices' interrupts, and in the first word those that every guest has a copy of.
    owned: Set,
    pub critical: Set,
    /// Critical interrupts that go to the kernel for now.
    diverted: Set,
    enabled: Set,
    pending: Set,
    active: Set,
    software_priorities: [u32; SOFTWARE_INTERRUPTS / 4],
    /// Of the timers and the diverted interrupts. The others' stay in the hardware.
    priorities: [u8; INTERRUPTS],
    distributor_control: u32,
    cpu_control: u32,
    priority_mask: u32,
    binary_point: u32,
}

impl GuestGic {
    pub fn at_reset() -> Self {
        Self {
            owned: [SOFTWARE, 0, 0],
            critical: [0; WORDS],
            diverted: [0; WORDS],
            enabled: [0; WORDS],
            pending: [0; WORDS],
            active: [0; WORDS],
            software_priorities: [u32::from_ne_bytes([GUEST_PRIORITY; 4]); SOFTWARE_INTERRUPTS / 4],
            priorities: [GUEST_PRIORITY; INTERRUPTS],
            distributor_control: ENABLE_GROUP_0,
            cpu_control: ENABLE_GROUP_0 | GROUP_0_IS_FIQ,
            priority_mask: IDLE_PRIORITY,
            binary_point: 0,
        }
    }

    pub fn assign(&mut self, interrupt: usize, critical: bool) {
        insert(&mut self.owned, interrupt, true);
        insert(&mut self.critical, interrupt, critical);
    }

    pub fn assign_timers(&mut self, interrupts: u32) {
        self.owned[0] |= interrupts;
    }

    fn timers(&self) -> impl Iterator<Item = usize> + use<> {
        let mut rest = self.owned[0] & !SOFTWARE;
        core::iter::from_fn(move || {
            let interrupt = rest.checked_ilog2()?;
            rest ^= 1 << interrupt;
            Some(interrupt as usize)
        })
    }

    fn clear_pending_timers(&self, gic: Gic) {
        let timers = self.owned[0] & !SOFTWARE;
        gic.distributor.write(Bits::ClearPending as usize, timers);
    }

    /// Whether the running guest's handler or priority mask keeps interrupts out.
    pub fn is_masked(gic: Gic) -> bool {
        gic.is_in_handler() || gic.cpu.read(PRIORITY_MASK) < LOWEST_USUAL_MASK
    }

    /// Sends the resident guest's critical interrupts to the kernel, as it stops running.
    #[inline]
    pub fn divert(&mut self, gic: Gic, priority: impl FnOnce() -> u8) {
        if !is_empty(self.critical) {
            self.divert_critical(gic, priority());
        }
    }

    #[inline(never)]
    fn divert_critical(&mut self, gic: Gic, priority: u8) {
        let (enabled, active) = (gic.read_set(Bits::Enabled), gic.read_set(Bits::Active));
        let wanted = combine(enabled, active, |enabled, active| enabled & !active);
        self.diverted = combine(self.critical, wanted, |critical, wanted| critical & wanted);
        gic.write_set(Bits::Group, &self.direct());
        let mut diverted = self.diverted;
        while let Some(interrupt) = pop(&mut diverted) {
            self.priorities[interrupt] = gic.priority(interrupt);
            gic.set_priority(interrupt, Gic::priority_for(priority));
        }
    }

    /// Undoes [`divert`](Self::divert), as the guest is about to run.
    #[inline]
    pub fn give_back(&mut self, gic: Gic) {
        if !is_empty(self.diverted) {
            self.give_back_critical(gic);
        }
    }

    #[inline(never)]
    fn give_back_critical(&mut self, gic: Gic) {
        let diverted = self.diverted;
        while let Some(interrupt) = pop(&mut self.diverted) {
            gic.set_priority(interrupt, self.priorities[interrupt]);
        }
        gic.write_set(Bits::Group, &self.owned);
        gic.write_set(Bits::Enabled, &diverted);
    }

    /// Takes the guest's state out of the controller. Its timers have stopped.
    pub fn evict(&mut self, gic: Gic) {
        let direct = self.direct();
        let own = |bits| combine(gic.read_set(bits), direct, |set, direct| set & direct);
        (self.enabled, self.active) = (own(Bits::Enabled), own(Bits::Active));
        // A device's interrupt stays pending in the hardware, unless acknowledging it again
        // would swallow a second edge.
        self.pending = own(Bits::Pending);
        let mut devices = [0, self.pending[1], self.pending[2]];
        while let Some(interrupt) = pop(&mut devices) {
            let is_active = self.active[interrupt / 32] & 1 << (interrupt % 32) != 0;
            insert(
                &mut self.pending,
                interrupt,
                is_active && gic.is_edge(interrupt),
            );
        }
        self.distributor_control = gic.distributor.read(CONTROL);
        self.cpu_control = gic.cpu.read(CONTROL);
        self.priority_mask = gic.cpu.read(PRIORITY_MASK);
        self.binary_point = gic.cpu.read(GUEST_BINARY_POINT);
        for interrupt in self.timers() {
            self.priorities[interrupt] = gic.priority(interrupt);
        }
        for (word, priorities) in self.software_priorities.iter_mut().enumerate() {
            *priorities = gic.distributor.read(PRIORITIES + word * 4);
        }

        gic.write_set(Bits::Disable, &direct);
        self.clear_pending_timers(gic);
        if gic.is_in_handler() || self.pending[0] & SOFTWARE != 0 {
            self.unwind(gic);
        }
        gic.write_set(Bits::Group, &[self.owned[0], 0, 0]);
    }

    /// Puts the guest's state back. Its timers start afterwards.
    pub fn admit(&self, gic: Gic) {
        gic.write_set(Bits::Group, &self.direct());
        // Restoring a timer's event flag makes an edge that the guest may have had already.
        self.clear_pending_timers(gic);
        for interrupt in self.timers() {
            gic.set_priority(interrupt, self.priorities[interrupt]);
        }
        for (word, &priorities) in self.software_priorities.iter().enumerate() {
            gic.distributor.write(PRIORITIES + word * 4, priorities);
        }
        gic.cpu.write(GUEST_BINARY_POINT, self.binary_point);
        if !is_empty(self.active) {
            self.rewind(gic);
        }
        let mut pending = self.pending;
        while let Some(interrupt) = pop(&mut pending) {
            gic.raise(interrupt);
        }
        gic.write_set(Bits::Enabled, &self.enabled);
        gic.cpu.write(PRIORITY_MASK, self.priority_mask);
        gic.cpu.write(CONTROL, self.cpu_control);
        gic.distributor.write(CONTROL, self.distributor_control);
    }

    #[inline(never)]
    fn direct(&self) -> Set {
        combine(self.owned, self.diverted, |owned, diverted| {
            owned & !diverted
        })
    }

    /// Ends the active interrupts, innermost first, and clears the software-generated ones, which
    /// only acknowledging can do.
    #[inline(never)]
    fn unwind(&self, gic: Gic) {
        let others = take_over(gic);
        let mut active = self.active;
        while let Some(interrupt) = pop_by_priority(gic, &mut active, 0) {
            gic.end(interrupt);
        }
        (0..SOFTWARE_INTERRUPTS).for_each(|interrupt| gic.set_priority(interrupt, GUEST_PRIORITY));
        for _ in 0..(self.pending[0] & SOFTWARE).count_ones() {
            if let Some(interrupt) = acknowledge(gic) {
                gic.end(interrupt);
            }
        }
        hand_back(gic, others);
    }

    #[inline(never)]
    fn rewind(&self, gic: Gic) {
        let others = take_over(gic);
        let mut active = self.active;
        while let Some(interrupt) = pop_by_priority(gic, &mut active, u8::MAX) {
            gic.set(Bits::Enabled, interrupt);
            gic.raise(interrupt);
            acknowledge(gic);
            gic.set(Bits::Disable, interrupt);
        }
        hand_back(gic, others);
    }
}

/// Lets the kernel acknowledge guests' interrupts, with nothing else in the way.
fn take_over(gic: Gic) -> Set {
    let enabled = gic.read_set(Bits::Enabled);
    gic.write_set(Bits::Disable, &enabled);
    let both = ENABLE_GROUP_0 | ENABLE_GROUP_1;
    gic.distributor.write(CONTROL, both);
    gic.cpu
        .write(CONTROL, both | GROUP_0_IS_FIQ | ACKNOWLEDGE_GROUP_1);
    gic.cpu.write(PRIORITY_MASK, IDLE_PRIORITY);
    enabled
}

#[inline(never)]
fn hand_back(gic: Gic, enabled: Set) {
    gic.cpu.write(CONTROL, ENABLE_GROUP_0 | GROUP_0_IS_FIQ);
    gic.write_set(Bits::Enabled, &enabled);
}

#[inline(never)]
fn acknowledge(gic: Gic) -> Option<usize> {
    (0..ACKNOWLEDGE_ATTEMPTS).find_map(|_| gic.acknowledge())
}

/// Takes out the interrupt whose priority is nearest to `extreme`.
fn pop_by_priority(gic: Gic, set: &mut Set, extreme: u8) -> Option<usize> {
    let mut rest = *set;
    let members = core::iter::from_fn(|| pop(&mut rest));
    let interrupt = members.min_by_key(|&interrupt| gic.priority(interrupt) ^ extreme)?;
    insert(set, interrupt, false);
    Some(interrupt)
}
