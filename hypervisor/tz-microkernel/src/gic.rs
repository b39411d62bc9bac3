//! The interrupt controller, as the kernel sees it. Group 0 is the kernel's and arrives as FIQ.
//! Group 1 is the resident guest's, which programs it directly.

use core::ops::{BitAnd, Sub};

use ravelin_tz_platform::config::INTERRUPTS;

/// The software-generated interrupts are numbered below this.
pub const SOFTWARE_INTERRUPTS: usize = 16;
/// The most urgent priority that a guest can set. All of the kernel's are lower numbers, and so
/// more urgent.
pub const GUEST_PRIORITY: u8 = 0x80;
/// The running priority outside any handler, and the mask that lets everything through.
pub const IDLE_PRIORITY: u8 = 0xff;

/// The secure priority for an interrupt of a partition with this priority. It is less urgent than
/// the alarm, which has 0.
pub fn secure_priority(partition: u8) -> u8 {
    (!partition / 2).max(8)
}

/// A bit for each interrupt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InterruptSet(pub [u32; INTERRUPTS / 32]);

impl InterruptSet {
    /// Every interrupt that belongs to one core: those below 32.
    pub const PRIVATE: Self = Self::private(u32::MAX);
    /// The software-generated interrupts.
    pub const SOFTWARE: Self = Self::private((1 << SOFTWARE_INTERRUPTS) - 1);

    /// The interrupts below 32 that have their bit in `bits`.
    pub const fn private(bits: u32) -> Self {
        Self([bits, 0, 0])
    }

    /// Whether it has no member.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let [first, second, third] = self.0;
        first | second | third == 0
    }

    /// Whether `interrupt` is a member.
    pub fn contains(&self, interrupt: usize) -> bool {
        self.0[interrupt / 32] & 1 << (interrupt % 32) != 0
    }

    /// Adds or removes `interrupt`.
    pub fn set(&mut self, interrupt: usize, is_member: bool) {
        let (word, bit) = (&mut self.0[interrupt / 32], 1 << (interrupt % 32));
        *word = if is_member { *word | bit } else { *word & !bit };
    }

    /// Takes the lowest member out.
    #[inline(never)]
    pub fn pop(&mut self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        let bit = self.0[word].trailing_zeros() as usize;
        self.0[word] &= !(1 << bit);
        Some(word * 32 + bit)
    }

    /// Its members, lowest first.
    pub fn members(mut self) -> impl Iterator<Item = usize> {
        core::iter::from_fn(move || self.pop())
    }
}

impl BitAnd for InterruptSet {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, Self(other): Self) -> Self {
        let Self([first, second, third]) = self;
        Self([first & other[0], second & other[1], third & other[2]])
    }
}

impl Sub for InterruptSet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, Self([first, second, third]): Self) -> Self {
        self & Self([!first, !second, !third])
    }
}

/// The distributor's arrays of one bit for each interrupt, by their offsets. In all but `Group`,
/// writing a zero has no effect.
#[derive(Clone, Copy, Debug)]
pub enum Bits {
    /// Set for group 1.
    Group = 0x080,
    /// Reads which are enabled, and enables.
    Enabled = 0x100,
    /// Disables.
    Disable = 0x180,
    /// Reads which are pending, and raises any but the software-generated ones.
    Pending = 0x200,
    /// Lowers any but the software-generated ones.
    ClearPending = 0x280,
    /// Reads which are being handled.
    Active = 0x300,
}

/// The controller's settings that a guest can change, as the registers hold them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Controls {
    /// GICD_CTLR.
    pub distributor: u32,
    /// GICC_CTLR.
    pub cpu_interface: u32,
}

/// A GIC of version 1 or 2, seen from the secure world.
pub trait Gic {
    /// Group 0 is on and signals FIQs, and group 1 is off.
    const INITIAL_CONTROLS: Controls;

    /// Reads one of the arrays.
    fn read_set(&self, bits: Bits) -> InterruptSet;

    /// Writes one of the arrays.
    fn write_set(&mut self, bits: Bits, set: &InterruptSet);

    /// Writes a one for `interrupt`, in an array where zeros have no effect.
    fn write_bit(&mut self, bits: Bits, interrupt: usize);

    /// An interrupt's priority.
    fn priority(&self, interrupt: usize) -> u8;

    /// Sets it.
    fn set_priority(&mut self, interrupt: usize, priority: u8);

    /// The software-generated interrupts' priorities, four to a word.
    fn software_priorities(&self) -> [u32; SOFTWARE_INTERRUPTS / 4];

    /// Sets them.
    fn set_software_priorities(&mut self, priorities: &[u32; SOFTWARE_INTERRUPTS / 4]);

    /// Whether an interrupt is edge-triggered.
    fn is_edge(&self, interrupt: usize) -> bool;

    /// Makes it edge-triggered or level-sensitive.
    fn set_edge(&mut self, interrupt: usize, is_edge: bool);

    /// Makes an interrupt pending. A software-generated one is raised in group 1.
    fn raise(&mut self, interrupt: usize);

    /// Starts handling the most urgent pending interrupt.
    fn acknowledge(&mut self) -> Option<usize>;

    /// Ends the handling of the interrupt that was acknowledged last.
    fn end(&mut self, interrupt: usize);

    /// Whether any interrupt is being handled.
    fn is_in_handler(&self) -> bool;

    /// Only priorities below this number are signalled.
    fn priority_mask(&self) -> u8;

    /// Sets it.
    fn set_priority_mask(&mut self, mask: u8);

    /// Group 1's binary point, which says how much of a priority decides preemption.
    fn guest_binary_point(&self) -> u32;

    /// Sets it.
    fn set_guest_binary_point(&mut self, binary_point: u32);

    /// The control registers.
    fn controls(&self) -> Controls;

    /// Sets them.
    fn set_controls(&mut self, controls: Controls);

    /// Turns group 1 on and lets [`acknowledge`](Self::acknowledge) take its interrupts, or undoes
    /// that in the CPU interface.
    fn set_acknowledges_group_1(&mut self, acknowledges: bool);
}
