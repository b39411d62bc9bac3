//! A GIC with one core, written from the architecture's manuals and not from the crate's tables.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use ravelin_gic_guard::{Gic, Hardware, SystemRegister, Version};
use ravelin_hal::Registers;

pub const DISTRIBUTOR: u64 = 0x800_0000;
/// A GICv2's CPU interface, or a GICv3's first redistributor.
pub const PER_CORE: u64 = 0x810_0000;

/// All that the distributor holds for one interrupt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub group: u32,
    pub enabled: u32,
    pub pending: u32,
    pub active: u32,
    pub priority: u32,
    pub targets: u32,
    pub trigger: u32,
    pub modifier: u32,
}

pub struct State {
    pub lines: Vec<Line>,
    /// Every other memory-mapped register, by address.
    pub words: BTreeMap<u64, u32>,
    /// Addresses at which writes are ignored.
    pub stuck: Vec<u64>,
    /// Each write to a system register.
    pub system: Vec<(SystemRegister, u64)>,
    pub priority_mask: u32,
    pub splits_end: bool,
    pub barriers: u32,
}

pub struct Model(RefCell<State>, Version);

pub struct Frame<'a>(&'a Model, u64);

impl Model {
    pub fn new(version: Version) -> Self {
        let state = State {
            lines: vec![Line::default(); 1024],
            words: BTreeMap::new(),
            stuck: Vec::new(),
            system: Vec::new(),
            priority_mask: 0xf0,
            splits_end: false,
            barriers: 0,
        };
        Self(state.into(), version)
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub fn gic(&self) -> Gic<&Self> {
        Gic {
            hardware: self,
            version: self.1,
            distributor: DISTRIBUTOR,
            per_core: PER_CORE,
            traps_guest: true,
        }
    }
}

impl State {
    /// Calls `visit` with each field in a word of the distributor, its shift and its mask.
    fn fields(&mut self, offset: u32, mut visit: impl FnMut(&mut u32, u32, u32)) {
        let (start, width, field): (_, _, fn(&mut Line) -> &mut u32) = match offset {
            0x080..0x100 => (0x080, 1, |line| &mut line.group),
            0x100..0x200 => (offset & !0x7f, 1, |line| &mut line.enabled),
            0x200..0x300 => (offset & !0x7f, 1, |line| &mut line.pending),
            0x300..0x400 => (offset & !0x7f, 1, |line| &mut line.active),
            0x400..0x800 => (0x400, 8, |line| &mut line.priority),
            0x800..0xc00 => (0x800, 8, |line| &mut line.targets),
            0xc00..0xd00 => (0xc00, 2, |line| &mut line.trigger),
            _ => (0xd00, 1, |line| &mut line.modifier),
        };
        for index in 0..32 / width {
            let line = &mut self.lines[((offset - start) * 8 / width + index) as usize];
            visit(field(line), index * width, (1 << width) - 1);
        }
    }

    fn acknowledge(&mut self) -> u32 {
        let mask = self.priority_mask;
        let ready = (0..).zip(&mut self.lines).filter(|(_, line)| {
            (line.enabled, line.pending, line.active) == (1, 1, 0) && line.priority < mask
        });
        ready
            .min_by_key(|(_, line)| line.priority)
            .map_or(1023, |(number, line)| {
                (line.pending, line.active) = (0, 1);
                number
            })
    }

    /// `is_second_step` tells the register that deactivates from the one that ends.
    fn end(&mut self, number: u32, is_second_step: bool) {
        if self.splits_end == is_second_step {
            self.lines[number as usize].active = 0;
        }
    }
}

impl Registers for Frame<'_> {
    fn read(&mut self, offset: u32) -> u32 {
        let (mut state, mut word) = (self.0.state(), 0);
        match (self.1, offset, self.0.1) {
            (DISTRIBUTOR, 0x080..0xd80, _) => {
                state.fields(offset, |field, shift, _| word |= *field << shift);
                word
            }
            (PER_CORE, 0x0, Version::V2) if state.splits_end => 0x201,
            (PER_CORE, 0x4, Version::V2) => state.priority_mask,
            (PER_CORE, 0xc, Version::V2) => state.acknowledge(),
            (base, ..) => *state.words.get(&(base + u64::from(offset))).unwrap_or(&0),
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        let (mut state, address) = (self.0.state(), self.1 + u64::from(offset));
        match (self.1, offset, self.0.1) {
            (DISTRIBUTOR, 0x40 | 0x48, _) => {
                state.lines[value as usize % 1024].pending = (offset == 0x40).into();
            }
            (DISTRIBUTOR, 0x100..0x400, _) => state.fields(offset, |field, shift, _| {
                if value >> shift & 1 != 0 {
                    *field = (offset & 0x80 == 0).into();
                }
            }),
            (DISTRIBUTOR, 0x080..0xd80, _) => {
                state.fields(offset, |field, shift, mask| *field = value >> shift & mask);
            }
            (PER_CORE, 0x04, Version::V2) => state.priority_mask = value,
            (PER_CORE, 0x10, Version::V2) => state.end(value, false),
            (_, _, Version::V2) if address == PER_CORE + 0x1000 => {
                assert!(state.splits_end, "unpredictable on a GICv2");
                state.end(value, true);
            }
            _ if state.stuck.contains(&address) => {}
            _ => _ = state.words.insert(address, value),
        }
    }
}

impl<'a> Hardware for &'a Model {
    type Frame = Frame<'a>;

    fn frame(&self, address: u64) -> Frame<'a> {
        Frame(self, address)
    }

    fn read(&self, register: SystemRegister) -> u64 {
        match (register, self.1) {
            (SystemRegister::Acknowledge, Version::V3) => self.state().acknowledge().into(),
            (SystemRegister::PriorityMask, Version::V3) => self.state().priority_mask.into(),
            other => panic!("{other:?} was read"),
        }
    }

    fn write(&self, register: SystemRegister, value: u64) {
        assert_eq!(self.1, Version::V3);
        let mut state = self.state();
        match register {
            SystemRegister::EndOfInterrupt => state.end(value as u32, false),
            SystemRegister::Deactivate => state.end(value as u32, true),
            SystemRegister::PriorityMask => state.priority_mask = value as u32,
            _ => state.system.push((register, value)),
        }
    }

    fn barrier(&self) {
        self.state().barriers += 1;
    }
}
