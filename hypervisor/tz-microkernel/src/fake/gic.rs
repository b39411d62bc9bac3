//! A model of a version 1 GIC, whose software-generated interrupts are always enabled.

use alloc::vec::Vec;

use ravelin_tz_platform::config::INTERRUPTS;

use crate::gic::{
    Bits, Controls, GUEST_PRIORITY, Gic, IDLE_PRIORITY, InterruptSet, SOFTWARE_INTERRUPTS,
};

#[derive(Clone, Hash)]
pub struct FakeGic {
    pub group_1: InterruptSet,
    pub enabled: InterruptSet,
    pending: InterruptSet,
    edge: InterruptSet,
    /// The interrupts that are being handled, innermost last.
    pub active: Vec<usize>,
    priorities: [u8; INTERRUPTS],
    mask: u8,
    binary_point: u32,
    controls: Controls,
    acknowledges_group_1: bool,
}

fn union(InterruptSet(one): InterruptSet, InterruptSet(other): InterruptSet) -> InterruptSet {
    InterruptSet(core::array::from_fn(|word| one[word] | other[word]))
}

impl FakeGic {
    pub fn new(alarm: usize) -> Self {
        let mut gic = Self {
            group_1: InterruptSet::default(),
            enabled: InterruptSet::SOFTWARE,
            pending: InterruptSet::default(),
            edge: InterruptSet::default(),
            active: Vec::new(),
            priorities: [GUEST_PRIORITY; _],
            mask: IDLE_PRIORITY,
            binary_point: 0,
            controls: Self::INITIAL_CONTROLS,
            acknowledges_group_1: false,
        };
        gic.set_priority(alarm, 0);
        gic.write_bit(Bits::Enabled, alarm);
        gic
    }

    /// The interrupt that is signalled to the processor.
    fn signalled(&self) -> Option<usize> {
        let running = self.active.last().map(|&active| self.priorities[active]);
        let limit = self.mask.min(running.unwrap_or(IDLE_PRIORITY));
        let waiting = (self.pending & self.enabled) - self.read_set(Bits::Active);
        let most_urgent = waiting.members().min_by_key(|&it| self.priorities[it]);
        most_urgent.filter(|&it| self.priorities[it] < limit)
    }

    pub fn signals_fiq(&self) -> bool {
        (self.signalled()).is_some_and(|it| !self.group_1.contains(it))
    }

    /// Acknowledges the signalled interrupt, if it is in this group.
    pub fn acknowledge_in(&mut self, group_1: bool) -> Option<usize> {
        let interrupt = (self.signalled()).filter(|&it| self.group_1.contains(it) == group_1)?;
        self.pending.set(interrupt, false);
        self.active.push(interrupt);
        Some(interrupt)
    }
}

impl Gic for FakeGic {
    const INITIAL_CONTROLS: Controls = Controls {
        distributor: 0,
        cpu_interface: 0,
    };

    fn read_set(&self, bits: Bits) -> InterruptSet {
        match bits {
            Bits::Group => self.group_1,
            Bits::Enabled | Bits::Disable => self.enabled,
            Bits::Pending | Bits::ClearPending => self.pending,
            Bits::Active => {
                let mut active = InterruptSet::default();
                self.active.iter().for_each(|&it| active.set(it, true));
                active
            }
        }
    }

    fn write_set(&mut self, bits: Bits, &set: &InterruptSet) {
        let wired = set - InterruptSet::SOFTWARE;
        match bits {
            Bits::Group => self.group_1 = set,
            Bits::Enabled => self.enabled = union(self.enabled, wired),
            Bits::Disable => self.enabled = self.enabled - wired,
            Bits::Pending => self.pending = union(self.pending, wired),
            Bits::ClearPending => self.pending = self.pending - wired,
            Bits::Active => panic!("a version 1 controller's active bits are read-only"),
        }
    }

    fn write_bit(&mut self, bits: Bits, interrupt: usize) {
        let mut set = InterruptSet::default();
        set.set(interrupt, true);
        self.write_set(bits, &set);
    }

    fn priority(&self, interrupt: usize) -> u8 {
        self.priorities[interrupt]
    }

    fn set_priority(&mut self, interrupt: usize, priority: u8) {
        self.priorities[interrupt] = priority;
    }

    fn software_priorities(&self) -> [u32; SOFTWARE_INTERRUPTS / 4] {
        let (words, _) = self.priorities.as_chunks();
        core::array::from_fn(|word| u32::from_le_bytes(words[word]))
    }

    fn set_software_priorities(&mut self, priorities: &[u32; SOFTWARE_INTERRUPTS / 4]) {
        let bytes = priorities.map(u32::to_le_bytes);
        self.priorities[..SOFTWARE_INTERRUPTS].copy_from_slice(bytes.as_flattened());
    }

    fn is_edge(&self, interrupt: usize) -> bool {
        self.edge.contains(interrupt)
    }

    fn set_edge(&mut self, interrupt: usize, is_edge: bool) {
        self.edge.set(interrupt, is_edge);
    }

    fn raise(&mut self, interrupt: usize) {
        self.pending.set(interrupt, true);
    }

    fn acknowledge(&mut self) -> Option<usize> {
        self.acknowledge_in(self.acknowledges_group_1 && !self.signals_fiq())
    }

    fn end(&mut self, interrupt: usize) {
        let innermost = self.active.pop();
        assert_eq!(innermost, Some(interrupt), "ended out of order");
    }

    fn is_in_handler(&self) -> bool {
        !self.active.is_empty()
    }

    fn priority_mask(&self) -> u8 {
        self.mask
    }

    fn set_priority_mask(&mut self, mask: u8) {
        self.mask = mask;
    }

    fn guest_binary_point(&self) -> u32 {
        self.binary_point
    }

    fn set_guest_binary_point(&mut self, binary_point: u32) {
        self.binary_point = binary_point;
    }

    fn controls(&self) -> Controls {
        self.controls
    }

    fn set_controls(&mut self, controls: Controls) {
        self.controls = controls;
    }

    fn set_acknowledges_group_1(&mut self, acknowledges: bool) {
        self.acknowledges_group_1 = acknowledges;
    }
}
