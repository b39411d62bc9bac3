//! The level-2 cache, an L2C-310 (DDI 0246, chapter 3).

use ravelin_hal::{Mmio, Register, register_bitfields};

// SAFETY: the controller is in a mebibyte that the kernel maps as device memory. Lines are
// invalidated without being written back only while the cache is off.
const L2: Mmio = unsafe { Mmio::new(0xf8f0_2000) };

register_bitfields![u32,
    Control [ENABLE 0],
    Auxiliary [
        /// Shareable uncached accesses bypass the cache.
        SHARED_OVERRIDE 22,
        NON_SECURE_LOCKDOWN 26,
        NON_SECURE_INTERRUPTS 27,
        DATA_PREFETCH 28,
        INSTRUCTION_PREFETCH 29,
    ],
    /// Each is one less than the number of cycles.
    Latency [
        SETUP OFFSET(0) NUMBITS(3) [],
        READ OFFSET(4) NUMBITS(3) [],
        WRITE OFFSET(8) NUMBITS(3) [],
    ],
];

const CONTROL: Register<Control::Register> = Register::at(0x100);
const AUXILIARY: Register<Auxiliary::Register> = Register::at(0x104);
const TAG_LATENCY: Register<Latency::Register> = Register::at(0x108);
const DATA_LATENCY: Register<Latency::Register> = Register::at(0x10c);
const SYNC: u32 = 0x730;
const INVALIDATE_WAYS: u32 = 0x77c;
const CLEAN_WAYS: u32 = 0x7bc;
const FLUSH_WAYS: u32 = 0x7fc;
const ALL_WAYS: u32 = 0xff;

#[inline(never)]
fn operate_on_all_ways(register: u32) {
    let wait_for = |register| while L2.read(register) & ALL_WAYS != 0 {};
    // A guest may have started any of these, and starting a second is an error.
    for operation in [INVALIDATE_WAYS, CLEAN_WAYS, FLUSH_WAYS] {
        wait_for(operation);
    }
    L2.write(register, ALL_WAYS);
    wait_for(register);
    L2.write(SYNC, 0);
}

/// Writes back and empties the cache.
pub fn flush() {
    operate_on_all_ways(FLUSH_WAYS);
}

/// Turns the cache off, if the boot loader left it on.
pub fn disable() {
    if CONTROL.read(L2).is_set(Control::ENABLE) {
        flush();
        CONTROL.write(L2, Control::ENABLE::CLEAR);
    }
}

/// Configures the cache, which is off, and turns it on empty.
pub fn enable() {
    let setup_and_write = Latency::SETUP.val(1) + Latency::WRITE.val(1);
    TAG_LATENCY.write(L2, setup_and_write + Latency::READ.val(1));
    DATA_LATENCY.write(L2, setup_and_write + Latency::READ.val(2));
    let settings = Auxiliary::SHARED_OVERRIDE::SET
        + Auxiliary::DATA_PREFETCH::SET
        + Auxiliary::INSTRUCTION_PREFETCH::SET
        + Auxiliary::NON_SECURE_LOCKDOWN::CLEAR
        + Auxiliary::NON_SECURE_INTERRUPTS::CLEAR;
    AUXILIARY.modify(L2, settings);
    operate_on_all_ways(INVALIDATE_WAYS);
    CONTROL.write(L2, Control::ENABLE::SET);
}
