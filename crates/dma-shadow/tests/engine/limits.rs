//! Exactly where each of the guard's limits lies, and which bits of a register it passes on.

use std::cell::Cell;
use std::ops::Range;

use ravelin_dma_shadow::{DmaGuard, Fifos, Route, shadow_size};
use ravelin_hal::{GuestAddress, Registers};

use crate::*;

const GOOD: [u32; 5] = [COPY, RAM + 0x4000, RAM + 0x5000, 64, 0];

/// Expects a running transfer to cover this range of RAM, and not the byte on either side.
fn assert_covers(transfer: [u32; 5], range: Range<u64>) {
    let mut rig = Rig::new();
    rig.start(1, &[transfer], 0).unwrap();
    let bytes = [range.start - 1, range.start, range.end - 1, range.end];
    let covered = bytes.map(|byte| rig.guard.covers(GuestAddress(byte), 1));
    assert_eq!(covered, [false, true, true, false], "{transfer:x?}");
}

#[test]
fn transfer_reaches_all_its_rows_rounded_out_to_whole_beats() {
    let three_rows = 2 << 16 | 0x20;
    for (flags, start, length, stride, range) in [
        (DEST_INC, 0x4000, 0x40, 0, 0x4000..0x4040),
        (DEST_INC, 0x400F, 0x32, 0, 0x4000..0x4050),
        (0, 0x400C, 0x100, 0, 0x4000..0x4010),
        (DEST_WIDTH, 0x4004, 0x100, 0, 0x4000..0x4020),
        (DEST_INC | TDMODE, 0x4000, three_rows, 0x60, 0x4000..0x4120),
        (
            DEST_INC | TDMODE,
            0x4400,
            three_rows,
            0xFF00,
            0x4240..0x4420,
        ),
        (TDMODE, 0x4000, three_rows, 0x60, 0x4000..0x40D0),
    ] {
        let transfer = [SRC_IGNORE | flags, RAM, RAM + start, length, stride << 16];
        assert_covers(transfer, range);
    }
}

#[test]
fn ignored_end_covers_nothing_except_on_a_lite_channel() {
    for (channel, is_covered) in [(6, false), (7, true)] {
        let mut rig = Rig::new();
        let transfer = [SRC_IGNORE, RAM + 0x4000, RAM + 0x5000, 4, 0];
        rig.start(channel, &[transfer], 0).unwrap();
        assert_eq!(rig.guard.covers(GuestAddress(0x4000), 4), is_covered);
    }
}

#[test]
fn block_whose_reach_the_data_sheet_leaves_open_is_refused() {
    let unknown = Err(Refusal::BlockShape(BusAddress(BLOCKS)));
    for (channel, flags, length, outcome) in [
        (0, 0, 0, unknown),
        (0, 0, (1 << 30) - 1, Ok(())),
        (0, 0, 1 << 30, unknown),
        (0, TDMODE, 1 << 16, unknown),
        (6, TDMODE, 4, Ok(())),
        (7, TDMODE, 4, unknown),
    ] {
        let transfer = [flags, RAM, RAM + 0x4000, length, 0];
        assert_eq!(Rig::new().start(channel, &[transfer], 0), outcome);
    }
}

#[test]
fn shadow_may_end_with_the_bus_and_no_later() {
    assert_eq!(shadow_size(3), 16 * 3 * 32);
    let last = (shadow_size(CAPACITY) as u32).wrapping_neg();
    for (start, fits) in [(last, true), (last + 32, false), (last - 16, false)] {
        let shadow = BusAddress(start);
        let made = std::panic::catch_unwind(|| _ = Rig::with(Config { shadow, ..CONFIG }));
        assert_eq!(made.is_ok(), fits, "{start:#x}");
    }
}

#[test]
fn chain_in_the_next_channels_shadow_is_not_this_channels() {
    let mut rig = Rig::new();
    let after_the_last_block = CONFIG.shadow.0 + 32 * CAPACITY;
    rig.machine.write(CONBLK_AD, after_the_last_block);
    assert_eq!(rig.write(0, CS, ACTIVE), Err(Refusal::ChannelBusy));
}

#[test]
fn every_channel_runs_its_own_chain() {
    let mut rig = Rig::new();
    let target = |channel| 0x5000 + 0x100 * channel;
    for channel in 0..16 {
        let transfer = [COPY, RAM + 0x4000, RAM + target(channel), 8, 0];
        rig.start(channel, &[transfer], 0).unwrap();
    }
    rig.machine.run(20);
    for channel in 0..16 {
        let copied = rig.machine.bytes(target(channel), 8);
        assert_eq!(copied, rig.machine.bytes(0x4000, 8));
    }
}

#[test]
fn block_address_starts_nothing_until_the_channel_is_made_active() {
    let mut rig = Rig::new();
    put_chain(&rig.machine, &[GOOD], 0);
    rig.write(0, CONBLK_AD, BLOCKS).unwrap();
    rig.write(0, CS, END).unwrap();
    assert_eq!(rig.machine.read(CONBLK_AD), 0);
    rig.write(0, CS, ACTIVE | ABORT).unwrap();
    assert_eq!(rig.read(0, CS), ACTIVE);
}

#[test]
fn each_fifo_of_a_chain_is_in_use() {
    let mut rig = Rig::new();
    let chain = [PCM_FIFO, SPI_FIFO, PCM_FIFO].map(|fifo| [SRC_INC, RAM, fifo, 4, 0]);
    rig.start(0, &chain, 0).unwrap();
    let fifos = [SD_FIFO, PCM_FIFO, SPI_CS, SPI_FIFO, 0x7E00_0000];
    let used = fifos.map(|fifo| rig.guard.uses_fifo(BusAddress(fifo)));
    assert_eq!(used, [false, true, false, true, false]);
}

/// Pumps every FIFO, and succeeds if it holds `true`.
struct Pump(bool);

impl Fifos for Pump {
    fn route(&mut self, _: BusAddress) -> Route {
        Route::Pumped
    }

    fn pump(&mut self, _: BusAddress, _: GuestAddress, _: u32) -> bool {
        self.0
    }
}

fn run_pumped(chain: &[[u32; 5]], succeeds: bool) -> (Result<(), Refusal>, Rig) {
    let mut rig = Rig::new();
    put_chain(&rig.machine, chain, 0);
    rig.write(0, CONBLK_AD, BLOCKS).unwrap();
    let outcome = (rig.guard).write(&rig.machine, &mut Pump(succeeds), CS, ACTIVE);
    rig.machine.run(200);
    (outcome, rig)
}

#[test]
fn rest_of_a_pumped_chain_runs_only_if_the_pump_succeeds() {
    let chain = [[DEST_INC, SD_FIFO, RAM + 0x6000, 8, 0], GOOD];
    for succeeds in [false, true] {
        let (outcome, mut rig) = run_pumped(&chain, succeeds);
        let status = if succeeds { END } else { 0 };
        assert_eq!((outcome, rig.read(0, CS)), (Ok(()), status));
        let is_copied = rig.machine.bytes(0x5000, 64) == rig.machine.bytes(0x4000, 64);
        assert_eq!(is_copied, succeeds);
    }
    assert!(!().pump(BusAddress(SD_FIFO), GuestAddress(0), 4));
}

#[test]
fn pumped_block_touches_only_the_last_word_of_its_own_copy() {
    let (_, rig) = run_pumped(&[[DEST_INC, SD_FIFO, RAM + 0x6000, 8, 0]], true);
    let scratch = CONFIG.shadow.0 + 28;
    let copy = [0, scratch, scratch, 4].map(u32::to_le_bytes).concat();
    assert_eq!(rig.machine.bytes(SHADOW, 16), copy);
}

#[test]
fn pumped_fifo_is_refused_with_either_end_ignored() {
    for ignored in [SRC_IGNORE, DEST_IGNORE] {
        let plain = [DEST_INC, SD_FIFO, RAM + 0x6000, 8, 0];
        let odd = [DEST_INC | ignored, SD_FIFO, RAM + 0x6000, 8, 0];
        let refused = Err(Refusal::Target(BusAddress(SD_FIFO)));
        assert_eq!(run_pumped(&[plain, odd], true).0, refused);
    }
}

/// An engine whose registers all read as one value, and which remembers its last write.
struct Stuck<'a>(u32, &'a Cell<Option<(u32, u32)>>);

impl Registers for Stuck<'_> {
    fn read(&mut self, offset: u32) -> u32 {
        if offset == CONBLK_AD { 0 } else { self.0 }
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.1.set(Some((offset, value)));
    }
}

#[test]
fn registers_pass_only_their_safe_bits() {
    let (machine, written) = (Machine::new(), Cell::new(None));
    let config = Config {
        channels: 0x0F,
        ..CONFIG
    };
    let mut guard = DmaGuard::new(
        config,
        Stuck(0x104, &written),
        ShadowMemory(machine.clone()),
    );
    for (offset, value, forwarded) in [
        (ENABLE, 0xF6, Some(0x106)),
        (DEBUG, !0, Some(0b111)),
        (CS, !0, Some(!(ACTIVE | ABORT))),
        (0xFE0, 1, None),
        (register(4, CS), 0, None),
        (register(15, 0x100), 0, None),
    ] {
        let outcome = guard.write(&machine, &mut (), offset, value);
        assert_eq!(outcome.is_ok(), forwarded.is_some(), "{offset:#x}");
        assert_eq!(written.take(), forwarded.map(|value| (offset, value)));
    }
    let offsets = [
        0xFE0,
        ENABLE,
        0xF00,
        register(15, 0xFC),
        register(15, 0x100),
    ];
    assert_eq!(
        offsets.map(|offset| guard.read(offset)),
        [0x104, 0x104, 0, 0x104, 0]
    );

    // A refusal's error flags do not cancel the engine's own.
    guard.write(&machine, &mut (), CONBLK_AD, 4).unwrap();
    assert!(guard.write(&machine, &mut (), CS, ACTIVE).is_err());
    assert_eq!([CS, DEBUG].map(|offset| guard.read(offset)), [0x104; 2]);
}

#[test]
fn error_stays_until_its_own_bit_is_written() {
    let mut rig = Rig::new();
    rig.write(0, DEBUG, 0).unwrap();
    assert_eq!(rig.read(0, DEBUG), 0);
    assert!(rig.start(0, &[[COPY, RAM, RAM + HOLE, 4, 0]], 0).is_err());
    rig.write(0, DEBUG, 0b011).unwrap();
    assert_eq!((rig.read(0, CS), rig.read(0, DEBUG)), (ERROR, 0b100));
}

#[test]
fn only_a_channel_that_is_itself_paused_is_sent_on_to_another_chain() {
    for (paused, outcome) in [(0, Err(Refusal::Register)), (3, Ok(()))] {
        let mut rig = Rig::new();
        rig.start(0, &[GOOD], 0).unwrap();
        rig.start(3, &[GOOD], 0).unwrap();
        rig.write(paused, CS, 0).unwrap();
        assert_eq!(rig.write(3, NEXTCONBK, BLOCKS), outcome);
    }
}

#[test]
fn ring_is_copied_once_and_not_unrolled() {
    let mut rig = Rig::new();
    rig.start(0, &[GOOD, GOOD], BLOCKS).unwrap();
    let second_blocks_next = rig.machine.bytes(SHADOW + 32 + 20, 4);
    assert_eq!(second_blocks_next, CONFIG.shadow.0.to_le_bytes());
}
