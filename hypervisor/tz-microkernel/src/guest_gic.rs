//! A guest's share of the interrupt controller, kept while it does not run.
//!
//! A version 1 controller has no way to save or restore which interrupts are being handled. So a
//! guest that is preempted in a handler has those interrupts ended for it, and raised and
//! acknowledged again, in the same nesting, when it returns.

use ravelin_tz_platform::config::INTERRUPTS;

use crate::gic::{
    Bits, Controls, GUEST_PRIORITY, Gic, IDLE_PRIORITY, InterruptSet, SOFTWARE_INTERRUPTS,
    secure_priority,
};

/// A raised interrupt takes a few bus cycles to reach the CPU interface.
const ACKNOWLEDGE_ATTEMPTS: usize = 32;
/// A priority mask below this keeps out interrupts that a guest normally takes.
const LOWEST_USUAL_MASK: u8 = 0xf0;
const INITIAL_SOFTWARE_PRIORITIES: [u32; SOFTWARE_INTERRUPTS / 4] =
    [u32::from_ne_bytes([GUEST_PRIORITY; 4]); _];

#[derive(Clone, Hash)]
#[repr(C)]
pub struct GuestGic {
    /// The interrupts that may preempt other partitions.
    pub critical: InterruptSet,
    /// Critical interrupts that go to the kernel while the guest does not run.
    diverted: InterruptSet,
    /// Its devices' interrupts, and the private ones of which every guest has a copy.
    owned: InterruptSet,
    enabled: InterruptSet,
    pending: InterruptSet,
    active: InterruptSet,
    controls: Controls,
    binary_point: u32,
    priority_mask: u8,
    software_priorities: [u32; SOFTWARE_INTERRUPTS / 4],
    /// Of the timers and the diverted interrupts. The others' stay in the hardware.
    priorities: [u8; INTERRUPTS],
}

impl GuestGic {
    /// The state after a reset, for a guest whose timers have these interrupts.
    pub fn new<G: Gic>(timer_interrupts: u32) -> Self {
        let none = InterruptSet::default();
        Self {
            critical: none,
            diverted: none,
            owned: InterruptSet::private(InterruptSet::SOFTWARE.0[0] | timer_interrupts),
            enabled: none,
            pending: none,
            active: none,
            controls: G::INITIAL_CONTROLS,
            binary_point: 0,
            priority_mask: IDLE_PRIORITY,
            software_priorities: INITIAL_SOFTWARE_PRIORITIES,
            priorities: [GUEST_PRIORITY; INTERRUPTS],
        }
    }

    pub fn assign(&mut self, interrupt: usize, is_critical: bool) {
        self.owned.set(interrupt, true);
        self.critical.set(interrupt, is_critical);
    }

    /// Whether the running guest's handler or priority mask keeps interrupts out.
    pub fn is_masked(gic: &impl Gic) -> bool {
        gic.is_in_handler() || gic.priority_mask() < LOWEST_USUAL_MASK
    }

    /// Sends the resident guest's critical interrupts to the kernel, as it stops running.
    #[inline(always)]
    pub fn divert(&mut self, gic: &mut impl Gic, guest_priority: impl FnOnce() -> u8) {
        if !self.critical.is_empty() {
            self.divert_critical(gic, guest_priority());
        }
    }

    #[inline(never)]
    fn divert_critical(&mut self, gic: &mut impl Gic, guest_priority: u8) {
        let awaited = gic.read_set(Bits::Enabled) - gic.read_set(Bits::Active);
        self.diverted = self.critical & awaited;
        gic.write_set(Bits::Group, &self.direct());
        for interrupt in self.diverted.members() {
            self.priorities[interrupt] = gic.priority(interrupt);
            gic.set_priority(interrupt, secure_priority(guest_priority));
        }
    }

    /// Undoes [`divert`](Self::divert), as the guest is about to run.
    #[inline(always)]
    pub fn undivert(&mut self, gic: &mut impl Gic) {
        if !self.diverted.is_empty() {
            self.undivert_critical(gic);
        }
    }

    #[inline(never)]
    fn undivert_critical(&mut self, gic: &mut impl Gic) {
        let diverted = core::mem::take(&mut self.diverted);
        for interrupt in diverted.members() {
            gic.set_priority(interrupt, self.priorities[interrupt]);
        }
        gic.write_set(Bits::Group, &self.owned);
        gic.write_set(Bits::Enabled, &diverted);
    }

    /// Takes the guest's state out of the controller. Its timers have stopped.
    pub fn save(&mut self, gic: &mut impl Gic) {
        let (direct, timers) = (self.direct(), self.timers());
        self.enabled = gic.read_set(Bits::Enabled) & direct;
        self.active = gic.read_set(Bits::Active) & direct;
        self.pending = gic.read_set(Bits::Pending) & direct;
        // A device's interrupt stays pending in the hardware, unless acknowledging it again
        // would swallow a second edge.
        for interrupt in (self.pending - InterruptSet::PRIVATE).members() {
            let is_second_edge = self.active.contains(interrupt) && gic.is_edge(interrupt);
            self.pending.set(interrupt, is_second_edge);
        }
        self.controls = gic.controls();
        self.priority_mask = gic.priority_mask();
        self.binary_point = gic.guest_binary_point();
        for interrupt in private_members(timers) {
            self.priorities[interrupt] = gic.priority(interrupt);
        }
        self.software_priorities = gic.software_priorities();

        gic.write_set(Bits::Disable, &direct);
        gic.write_set(Bits::ClearPending, &timers);
        if gic.is_in_handler() || !(self.pending & InterruptSet::SOFTWARE).is_empty() {
            self.end_handlers(gic);
        }
        gic.write_set(Bits::Group, &(self.owned & InterruptSet::PRIVATE));
    }

    /// Puts the guest's state back. Its timers start afterwards.
    pub fn restore(&self, gic: &mut impl Gic) {
        gic.write_set(Bits::Group, &self.direct());
        // Restoring a timer's event flag makes an edge that the guest may have had already.
        gic.write_set(Bits::ClearPending, &self.timers());
        for interrupt in private_members(self.timers()) {
            gic.set_priority(interrupt, self.priorities[interrupt]);
        }
        gic.set_software_priorities(&self.software_priorities);
        gic.set_guest_binary_point(self.binary_point);
        if !self.active.is_empty() {
            self.reenter_handlers(gic);
        }
        for interrupt in self.pending.members() {
            gic.raise(interrupt);
        }
        gic.write_set(Bits::Enabled, &self.enabled);
        gic.set_priority_mask(self.priority_mask);
        gic.set_controls(self.controls);
    }

    /// The interrupts that go straight to the guest while it is resident.
    #[inline(never)]
    fn direct(&self) -> InterruptSet {
        self.owned - self.diverted
    }

    fn timers(&self) -> InterruptSet {
        self.owned & (InterruptSet::PRIVATE - InterruptSet::SOFTWARE)
    }

    /// Ends the active interrupts, innermost first, and clears the software-generated ones, which
    /// only acknowledging can do.
    #[inline(never)]
    fn end_handlers(&self, gic: &mut impl Gic) {
        let others = begin_acknowledging(gic);
        let mut active = self.active;
        while let Some(interrupt) = pop_nearest(gic, &mut active, 0) {
            gic.end(interrupt);
        }
        gic.set_software_priorities(&INITIAL_SOFTWARE_PRIORITIES);
        for _ in (self.pending & InterruptSet::SOFTWARE).members() {
            if let Some(interrupt) = acknowledge(gic) {
                gic.end(interrupt);
            }
        }
        finish_acknowledging(gic, &others);
    }

    /// Makes the interrupts that were active so again, outermost first.
    #[inline(never)]
    fn reenter_handlers(&self, gic: &mut impl Gic) {
        let others = begin_acknowledging(gic);
        let mut active = self.active;
        while let Some(interrupt) = pop_nearest(gic, &mut active, u8::MAX) {
            gic.write_bit(Bits::Enabled, interrupt);
            gic.raise(interrupt);
            acknowledge(gic);
            gic.write_bit(Bits::Disable, interrupt);
        }
        finish_acknowledging(gic, &others);
    }
}

/// The members below 32, more cheaply than [`InterruptSet::members`].
fn private_members(InterruptSet([mut rest, ..]): InterruptSet) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let interrupt = rest.checked_ilog2()?;
        rest ^= 1 << interrupt;
        Some(interrupt as usize)
    })
}

/// Lets the kernel acknowledge a guest's interrupts, with nothing else in the way. Returns the
/// interrupts that it disabled for that.
#[inline(never)]
fn begin_acknowledging(gic: &mut impl Gic) -> InterruptSet {
    let enabled = gic.read_set(Bits::Enabled);
    gic.write_set(Bits::Disable, &enabled);
    gic.set_acknowledges_group_1(true);
    gic.set_priority_mask(IDLE_PRIORITY);
    enabled
}

#[inline(never)]
fn finish_acknowledging(gic: &mut impl Gic, enabled: &InterruptSet) {
    gic.set_acknowledges_group_1(false);
    gic.write_set(Bits::Enabled, enabled);
}

#[inline(never)]
fn acknowledge(gic: &mut impl Gic) -> Option<usize> {
    (0..ACKNOWLEDGE_ATTEMPTS).find_map(|_| gic.acknowledge())
}

/// Takes out the interrupt whose priority is nearest to `extreme`, which is 0 or 255.
#[inline(never)]
fn pop_nearest(gic: &impl Gic, set: &mut InterruptSet, extreme: u8) -> Option<usize> {
    let distance = |&interrupt: &usize| gic.priority(interrupt) ^ extreme;
    let interrupt = set.members().min_by_key(distance)?;
    set.set(interrupt, false);
    Some(interrupt)
}
