//! A driver written against `Registers` runs unchanged on a model of its device.

use ravelin_hal::Registers;

const CONTROL: u32 = 0x4;
const ENABLE: u32 = 1;

struct Model([u32; 2]);

impl Registers for Model {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

fn enable(mut device: impl Registers) {
    let control = device.read(CONTROL);
    device.write(CONTROL, control | ENABLE);
}

fn main() {
    let mut model = Model([0, 0x80]);
    enable(&mut model);
    assert_eq!(model.read(CONTROL), 0x81);
}
