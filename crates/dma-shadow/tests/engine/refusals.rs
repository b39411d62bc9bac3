//! Each way out of the guest's memory, with the unguarded engine as the control.

use ravelin_hal::Registers;

use crate::*;

const GOOD: [u32; 5] = [COPY, RAM + 0x4000, RAM + 0x5000, 64, 0];

fn assert_refused_and_needed(channel: u32, transfer: [u32; 5]) {
    let mut bare = Machine::new();
    put_chain(&bare, &[GOOD, transfer], 0);
    bare.write(register(channel, CONBLK_AD), BLOCKS);
    bare.write(register(channel, CS), ACTIVE);
    bare.run(1000);
    assert!(
        !bare.0.borrow().escapes.is_empty(),
        "{transfer:x?} is harmless"
    );

    let mut rig = Rig::new();
    let before = rig.machine.bytes(0x5000, 64);
    assert!(
        rig.start(channel, &[GOOD, transfer], 0).is_err(),
        "{transfer:x?}"
    );
    rig.machine.run(1000);
    assert_eq!(
        (rig.escapes().len(), rig.machine.bytes(0x5000, 64)),
        (0, before)
    );
    assert_eq!(
        (rig.read(channel, CS), rig.read(channel, CONBLK_AD)),
        (ERROR, 0)
    );

    rig.start(channel, &[GOOD], 0).unwrap();
    rig.machine.run(1000);
    assert_eq!(rig.read(channel, CS), END);
}

#[test]
fn reads_and_writes_of_private_ram_are_refused_on_every_channel_and_alias() {
    for channel in 0..16 {
        let private = (channel % 4) << 30 | (RAM_SIZE - 0x1000);
        assert_refused_and_needed(channel, [COPY, RAM, private, 4, 0]);
        assert_refused_and_needed(channel, [COPY, private, RAM, 4, 0]);
    }
}

#[test]
fn transfer_that_ends_outside_the_guests_ram_is_refused() {
    assert_refused_and_needed(0, [COPY, RAM, RAM + HOLE - 64, 65, 0]);
    assert_refused_and_needed(0, [COPY, RAM, RAM + READ_ONLY, 4, 0]);
    assert_refused_and_needed(0, [DEST_WIDTH, RAM, RAM + HOLE - 4, 16, 0]);
}

#[test]
fn strides_that_leave_the_guests_ram_are_refused() {
    let two_rows = 1 << 16 | 16;
    assert_refused_and_needed(
        0,
        [COPY | TDMODE, RAM, RAM + HOLE - 0x100, two_rows, 0xF0 << 16],
    );
    assert_refused_and_needed(0, [TDMODE, RAM + HOLE + 0x1000, RAM, two_rows, 0xFFFC]);
    assert_refused_and_needed(0, [COPY | TDMODE, 0x10, RAM, two_rows, 0x8000]);
}

#[test]
fn peripherals_are_refused_except_for_one_word_of_a_listed_fifo() {
    assert_refused_and_needed(0, [SRC_INC, RAM, 0x7E00_7004, 4, 0]);
    assert_refused_and_needed(0, [COPY, RAM, SD_FIFO, 8, 0]);
    assert_refused_and_needed(0, [DEST_WIDTH, RAM, SD_FIFO, 16, 0]);
    assert_refused_and_needed(0, [TDMODE, RAM, SD_FIFO, 1 << 16 | 4, 0xFFC0 << 16]);
}

#[test]
fn lite_channel_cannot_hide_an_address_behind_an_ignore_flag() {
    assert_refused_and_needed(8, [SRC_IGNORE, RAM + HOLE, RAM, 4, 0]);
    assert_refused_and_needed(8, [DEST_IGNORE, RAM, RAM + HOLE, 4, 0]);
}

#[test]
fn odd_length_is_refused_on_an_engine_that_would_never_finish_it() {
    let mut rig = Rig::with(Config {
        whole_words_only: true,
        ..CONFIG
    });
    let refused = Err(Refusal::BlockShape(BusAddress(BLOCKS)));
    assert_eq!(rig.start(0, &[[COPY, RAM, RAM + 0x4000, 6, 0]], 0), refused);
    assert_eq!(
        rig.start(0, &[[COPY | TDMODE, RAM, RAM + 0x4000, 2 << 16 | 6, 0]], 0),
        refused
    );
}

#[test]
fn block_outside_the_guests_ram_or_misaligned_is_refused() {
    for next in [RAM + SHADOW, RAM + HOLE, BLOCKS + 4, SD_FIFO] {
        assert_eq!(
            Rig::new().start(0, &[GOOD], next),
            Err(Refusal::BlockAddress(BusAddress(next)))
        );
    }
}

#[test]
fn chain_may_fill_the_shadow_however_it_ends_but_not_exceed_it() {
    let full = [GOOD; CAPACITY as usize];
    for then in [0, BLOCKS, block_address(7), block_address(CAPACITY - 1)] {
        assert_eq!(Rig::new().start(0, &full, then), Ok(()));
    }
    let too_long = [GOOD; CAPACITY as usize + 1];
    assert_eq!(
        Rig::new().start(0, &too_long, 0),
        Err(Refusal::ChainTooLong)
    );
}

#[test]
fn channel_that_the_board_keeps_or_the_firmware_is_using_is_refused() {
    let mut rig = Rig::with(Config {
        channels: 0x7F35,
        ..CONFIG
    });
    assert_eq!(rig.start(1, &[GOOD], 0), Err(Refusal::Register));
    rig.machine
        .write(register(2, CONBLK_AD), RAM + RAM_SIZE - 32);
    assert_eq!(rig.write(2, CS, ACTIVE), Err(Refusal::ChannelBusy));
}

#[test]
fn paused_channels_live_registers_cannot_be_written() {
    let mut rig = Rig::new();
    rig.start(0, &[GOOD], 0).unwrap();
    rig.machine.run(10);
    rig.write(0, CS, 0).unwrap();
    for offset in [TI, SOURCE_AD, DEST_AD, TXFR_LEN, STRIDE] {
        assert_eq!(rig.write(0, offset, RAM + HOLE), Err(Refusal::Register));
    }
}

#[test]
fn error_is_cleared_through_the_debug_register() {
    let mut rig = Rig::new();
    assert!(rig.start(0, &[[COPY, RAM, RAM + HOLE, 4, 0]], 0).is_err());
    let errors = rig.read(0, DEBUG);
    rig.write(0, DEBUG, errors).unwrap();
    assert_eq!((errors, rig.read(0, CS)), (0b100, 0));
}
