//! A driver written against `Registers` runs unchanged on a model of its device.

use ravelin_hal::{Register, Registers, register_bitfields};

register_bitfields![u32, Control [ENABLE 0]];

const CONTROL: Register<Control::Register> = Register::at(0x4);

struct Model([u32; 2]);

impl Registers for Model {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

fn enable(device: impl Registers) {
    CONTROL.modify(device, Control::ENABLE::SET);
}

fn main() {
    let mut model = Model([0, 0x80]);
    enable(&mut model);
    assert_eq!(model.read(CONTROL.offset), 0x81);
}
