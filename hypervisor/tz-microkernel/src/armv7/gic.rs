//! The registers of a GIC of version 1 or 2 (IHI 0048, chapter 4), in their secure view.

use ravelin_hal::{Mmio, Register, UnboundedMmio, register_bitfields};
use ravelin_tz_platform::Layout;
use ravelin_tz_platform::config::INTERRUPTS;

use crate::gic::{
    Bits, Controls, GUEST_PRIORITY, Gic, IDLE_PRIORITY, InterruptSet, SOFTWARE_INTERRUPTS,
};

register_bitfields![u32,
    DistributorControl [GROUP_0 0, GROUP_1 1],
    SoftwareInterrupt [
        NUMBER OFFSET(0) NUMBITS(4) [],
        GROUP_1 OFFSET(15) NUMBITS(1) [],
        TARGETS OFFSET(24) NUMBITS(2) [ThisCore = 2],
    ],
    CpuControl [GROUP_0 0, GROUP_1 1, ACKNOWLEDGE_GROUP_1 2, GROUP_0_IS_FIQ 3],
    Acknowledge [NUMBER OFFSET(0) NUMBITS(10) []],
];

const DISTRIBUTOR_CONTROL: Register<DistributorControl::Register> = Register::at(0x000);
const PRIORITIES: u32 = 0x400;
const TARGETS: u32 = 0x800;
const TRIGGERS: u32 = 0xc00;
const SOFTWARE_INTERRUPT: Register<SoftwareInterrupt::Register> = Register::at(0xf00);

const CPU_CONTROL: Register<CpuControl::Register> = Register::at(0x00);
const PRIORITY_MASK: u32 = 0x04;
const BINARY_POINT: u32 = 0x08;
const ACKNOWLEDGE: Register<Acknowledge::Register> = Register::at(0x0c);
const END: u32 = 0x10;
const RUNNING_PRIORITY: u32 = 0x14;
const GUEST_BINARY_POINT: u32 = 0x1c;

pub struct GicRegisters {
    distributor: UnboundedMmio,
    cpu: UnboundedMmio,
}

impl GicRegisters {
    /// Puts every interrupt in group 0, and disables all but the alarm.
    ///
    /// # Safety
    /// The layout's addresses are those of the controller, and are mapped as device memory.
    pub unsafe fn initialise(layout: &Layout) -> Self {
        // SAFETY: the caller vouches for both. Every offset here is a register of a controller
        // with `INTERRUPTS` lines, as the kernel passes no higher number, and a GIC cannot reach
        // memory.
        let [distributor, cpu] = [layout.distributor, layout.cpu_interface]
            .map(|address| unsafe { Mmio::unbounded(address) });
        let mut gic = Self { distributor, cpu };
        let all = InterruptSet([u32::MAX; _]);
        gic.write_set(Bits::Disable, &all);
        gic.write_set(Bits::ClearPending, &all);
        gic.write_set(Bits::Group, &InterruptSet::default());
        for interrupt in 0..INTERRUPTS {
            gic.set_priority(interrupt, GUEST_PRIORITY);
            distributor.write_byte(TARGETS + interrupt as u32, 1);
        }
        gic.set_priority(layout.alarm, 0);
        gic.write_bit(Bits::Enabled, layout.alarm);
        gic.set_priority_mask(IDLE_PRIORITY);
        cpu.write(BINARY_POINT, 0);
        gic.set_controls(Self::INITIAL_CONTROLS);
        gic
    }
}

/// The offset of the register with an interrupt's two bits of configuration, and the mask of the
/// one that means edge-triggered.
fn edge_bit(interrupt: usize) -> (u32, u32) {
    let interrupt = interrupt as u32;
    (TRIGGERS + interrupt / 16 * 4, 0b10 << (interrupt % 16 * 2))
}

impl Gic for GicRegisters {
    const INITIAL_CONTROLS: Controls = Controls {
        distributor: DistributorControl::GROUP_0::SET.value,
        cpu_interface: CpuControl::GROUP_0::SET.value | CpuControl::GROUP_0_IS_FIQ::SET.value,
    };

    #[inline(always)]
    fn read_set(&self, bits: Bits) -> InterruptSet {
        let array = self.distributor.at(bits as u32);
        InterruptSet([array.read(0), array.read(4), array.read(8)])
    }

    #[inline(always)]
    fn write_set(&mut self, bits: Bits, &InterruptSet([first, second, third]): &InterruptSet) {
        let array = self.distributor.at(bits as u32);
        array.write(0, first);
        array.write(4, second);
        array.write(8, third);
    }

    #[inline(always)]
    fn write_bit(&mut self, bits: Bits, interrupt: usize) {
        let array = self.distributor.at(bits as u32);
        array.write(interrupt as u32 / 32 * 4, 1 << (interrupt % 32));
    }

    fn priority(&self, interrupt: usize) -> u8 {
        self.distributor.at(PRIORITIES).read_byte(interrupt as u32)
    }

    fn set_priority(&mut self, interrupt: usize, priority: u8) {
        let priorities = self.distributor.at(PRIORITIES);
        priorities.write_byte(interrupt as u32, priority);
    }

    fn software_priorities(&self) -> [u32; SOFTWARE_INTERRUPTS / 4] {
        let array = self.distributor.at(PRIORITIES);
        [array.read(0), array.read(4), array.read(8), array.read(12)]
    }

    fn set_software_priorities(&mut self, priorities: &[u32; SOFTWARE_INTERRUPTS / 4]) {
        for (index, &word) in priorities.iter().enumerate() {
            self.distributor.write(PRIORITIES + index as u32 * 4, word);
        }
    }

    fn is_edge(&self, interrupt: usize) -> bool {
        let (offset, bit) = edge_bit(interrupt);
        self.distributor.read(offset) & bit != 0
    }

    fn set_edge(&mut self, interrupt: usize, is_edge: bool) {
        let (offset, bit) = edge_bit(interrupt);
        let others = self.distributor.read(offset) & !bit;
        let value = if is_edge { others | bit } else { others };
        self.distributor.write(offset, value);
    }

    #[inline(never)]
    fn raise(&mut self, interrupt: usize) {
        if interrupt < SOFTWARE_INTERRUPTS {
            let request = SoftwareInterrupt::TARGETS::ThisCore
                + SoftwareInterrupt::GROUP_1::SET
                + SoftwareInterrupt::NUMBER.val(interrupt as u32);
            SOFTWARE_INTERRUPT.write(self.distributor, request);
        } else {
            self.write_bit(Bits::Pending, interrupt);
        }
    }

    #[inline(always)]
    fn acknowledge(&mut self) -> Option<usize> {
        // The other bits name the sending core, and only core 0 runs.
        let interrupt = ACKNOWLEDGE.read(self.cpu).read(Acknowledge::NUMBER) as usize;
        (interrupt < INTERRUPTS).then_some(interrupt)
    }

    fn end(&mut self, interrupt: usize) {
        self.cpu.write(END, interrupt as u32);
    }

    fn is_in_handler(&self) -> bool {
        self.cpu.read(RUNNING_PRIORITY) != u32::from(IDLE_PRIORITY)
    }

    fn priority_mask(&self) -> u8 {
        self.cpu.read(PRIORITY_MASK) as u8
    }

    fn set_priority_mask(&mut self, mask: u8) {
        self.cpu.write(PRIORITY_MASK, mask.into());
    }

    fn guest_binary_point(&self) -> u32 {
        self.cpu.read(GUEST_BINARY_POINT)
    }

    fn set_guest_binary_point(&mut self, binary_point: u32) {
        self.cpu.write(GUEST_BINARY_POINT, binary_point);
    }

    fn controls(&self) -> Controls {
        Controls {
            distributor: DISTRIBUTOR_CONTROL.read(self.distributor).get(),
            cpu_interface: CPU_CONTROL.read(self.cpu).get(),
        }
    }

    fn set_controls(&mut self, controls: Controls) {
        self.cpu.write(CPU_CONTROL.offset, controls.cpu_interface);
        self.distributor
            .write(DISTRIBUTOR_CONTROL.offset, controls.distributor);
    }

    fn set_acknowledges_group_1(&mut self, acknowledges: bool) {
        let mut control = CpuControl::GROUP_0::SET + CpuControl::GROUP_0_IS_FIQ::SET;
        if acknowledges {
            let both = DistributorControl::GROUP_0::SET + DistributorControl::GROUP_1::SET;
            DISTRIBUTOR_CONTROL.write(self.distributor, both);
            control += CpuControl::GROUP_1::SET + CpuControl::ACKNOWLEDGE_GROUP_1::SET;
        }
        CPU_CONTROL.write(self.cpu, control);
    }
}
