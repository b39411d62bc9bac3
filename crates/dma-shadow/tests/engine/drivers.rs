//! What real drivers do must work.

use ravelin_dma_shadow::{Fifos, Route};
use ravelin_hal::GuestAddress;

use crate::*;

const FROM_DEVICE: u32 = WAIT_RESP | SRC_DREQ | DEST_INC;
const TO_DEVICE: u32 = WAIT_RESP | DEST_DREQ | SRC_INC;

#[test]
fn sd_read_of_128_segments_completes_as_linux_expects() {
    let mut rig = Rig::new();
    let segment = |index: u32| RAM + 0x4000 + 0x200 * index;
    let mut chain: Vec<_> = (0..128)
        .map(|index| [FROM_DEVICE, SD_FIFO, segment(index), 256, 0])
        .collect();
    chain[127][0] |= INTEN;
    for channel in [2, 8] {
        rig.start(channel, &chain, 0).unwrap();
        rig.machine.run(100_000);
        assert_eq!(rig.read(channel, CS), END | INT);
        // The interrupt handler sets ACTIVE on the idle channel, and takes zero as finished.
        rig.write(channel, CS, INT | ACTIVE).unwrap();
        rig.machine.run(100);
        assert_eq!(
            (rig.read(channel, CS), rig.read(channel, CONBLK_AD)),
            (END, 0)
        );
    }
    assert_eq!(rig.machine.0.borrow().fifo_reads, 2 * 128 * 256);
    assert_eq!(rig.machine.bytes(segment(127), 3), [1, 2, 3]);
}

#[test]
fn spi_transmit_of_an_odd_length_runs_beside_a_loop_that_clears_the_receiver() {
    let mut rig = Rig::new();
    rig.start(4, &[[TO_DEVICE, RAM + 0x4001, SPI_FIFO, 97, 0]], 0)
        .unwrap();
    rig.start(5, &[[TO_DEVICE, RAM + 0x5000, SPI_CS, 4, 0]], BLOCKS)
        .unwrap();
    rig.machine.run(500);
    assert_eq!(rig.fifo_output(SPI_FIFO), rig.machine.bytes(0x4001, 97));
    assert_eq!(
        rig.fifo_output(SPI_CS),
        rig.machine.bytes(0x5000, 4).repeat(100)
    );
    assert_eq!(rig.read(5, CONBLK_AD), BLOCKS);
    rig.write(5, CS, 0).unwrap();
    rig.write(5, CS, RESET).unwrap();
    assert_eq!(rig.read(5, CONBLK_AD), 0);
}

#[test]
fn spi_receive_is_fed_by_a_loop_of_ignored_reads() {
    let mut rig = Rig::new();
    rig.start(
        4,
        &[[DEST_DREQ | SRC_IGNORE, RAM + PRIVATE, SPI_FIFO, 4, 0]],
        BLOCKS,
    )
    .unwrap();
    rig.machine.run(50);
    assert_eq!(rig.fifo_output(SPI_FIFO), [0; 40]);
    assert_eq!(rig.escapes(), [""; 0]);
}

#[test]
fn audio_ring_plays_new_samples_and_reports_its_position() {
    let mut rig = Rig::new();
    let period = |index: u32| RAM + 0x4000 + 64 * index;
    let ring: Vec<_> = (0..4)
        .map(|index| [TO_DEVICE | INTEN, period(index), PCM_FIFO, 64, 0])
        .collect();
    rig.start(9, &ring, BLOCKS).unwrap();
    let mut expected = Vec::new();
    for turn in 0..12 {
        rig.machine.0.borrow_mut().ram[0x4000 + 64 * (turn % 4) as usize] = turn as u8;
        expected.extend(rig.machine.bytes(period(turn % 4), 64));
        rig.machine.run(11);
        assert_eq!(rig.read(9, SOURCE_AD), period(turn % 4) + 10);
        assert_eq!(rig.read(9, CONBLK_AD), block_address(turn % 4));
        assert_eq!(rig.read(9, NEXTCONBK), block_address((turn + 1) % 4));
        rig.machine.run(54);
        assert_ne!(rig.read(9, CS) & INT, 0);
        rig.write(9, CS, INT | ACTIVE).unwrap();
    }
    assert_eq!(rig.fifo_output(PCM_FIFO), expected);
}

#[test]
fn clearing_the_next_block_and_aborting_stops_a_ring() {
    let mut rig = Rig::new();
    rig.start(0, &[[TO_DEVICE, RAM + 0x4000, PCM_FIFO, 64, 0]], BLOCKS)
        .unwrap();
    rig.machine.run(10);
    rig.write(0, NEXTCONBK, 0).unwrap();
    rig.write(0, CS, ABORT | ACTIVE).unwrap();
    assert_eq!(rig.read(0, CONBLK_AD), 0);
}

#[test]
fn paused_channel_resumes_into_an_appended_chain() {
    let mut rig = Rig::new();
    rig.start(0, &[[COPY, RAM + 0x4000, RAM + 0x5000, 64, 0]], 0)
        .unwrap();
    rig.machine.run(10);
    rig.machine
        .put_block(RAM + 0x3000, [COPY, RAM + 0x5000, RAM + 0x6000, 64, 0, 0]);
    assert_eq!(
        rig.write(0, NEXTCONBK, RAM + 0x3000),
        Err(Refusal::Register)
    );
    rig.write(0, CS, 0).unwrap();
    rig.write(0, NEXTCONBK, RAM + 0x3000).unwrap();
    assert_eq!(rig.read(0, NEXTCONBK), RAM + 0x3000);
    rig.write(0, CS, ACTIVE).unwrap();
    rig.machine.run(200);
    assert_eq!(rig.machine.bytes(0x6000, 64), rig.machine.bytes(0x4000, 64));
}

#[test]
fn block_may_be_filled_in_after_its_address_is_written() {
    let mut rig = Rig::new();
    rig.write(15, CONBLK_AD, BLOCKS).unwrap();
    assert_eq!(rig.read(15, CONBLK_AD), BLOCKS);
    put_chain(&rig.machine, &[[COPY, 0x4000, 0x8000_5000, 64, 0]], 0);
    rig.write(15, CS, ACTIVE).unwrap();
    rig.machine.run(100);
    assert_eq!(rig.machine.bytes(0x5000, 64), rig.machine.bytes(0x4000, 64));
}

#[test]
fn fifo_and_ram_are_in_use_until_a_paused_chain_is_reset() {
    let mut rig = Rig::new();
    let in_use = |rig: &mut Rig| {
        let covered = [0x3000, 0x4000].map(|page| rig.guard.covers(GuestAddress(page), 0x1000));
        (
            covered,
            [SD_FIFO, PCM_FIFO].map(|fifo| rig.guard.uses_fifo(BusAddress(fifo))),
        )
    };
    rig.start(3, &[[FROM_DEVICE, SD_FIFO, RAM + 0x4000, 512, 0]], 0)
        .unwrap();
    rig.write(3, CS, 0).unwrap();
    assert_eq!(in_use(&mut rig), ([false, true], [true, false]));
    rig.write(3, CS, RESET).unwrap();
    assert_eq!(in_use(&mut rig), ([false; 2], [false; 2]));
}

struct Routed(Route, Vec<(u64, u32)>);

impl Fifos for Routed {
    fn route(&mut self, _: BusAddress) -> Route {
        self.0
    }

    fn pump(&mut self, _: BusAddress, destination: GuestAddress, length: u32) -> bool {
        self.1.push((destination.0, length));
        true
    }
}

/// Returns the outcome, the channel's final status, and what was pumped.
fn run_routed(route: Route, chain: &[[u32; 5]]) -> (Result<(), Refusal>, u32, Vec<(u64, u32)>) {
    let (mut rig, mut fifos) = (Rig::new(), Routed(route, Vec::new()));
    put_chain(&rig.machine, chain, 0);
    rig.write(8, CONBLK_AD, BLOCKS).unwrap();
    let outcome = rig
        .guard
        .write(&rig.machine, &mut fifos, register(8, CS), ACTIVE);
    assert!(!rig.guard.uses_fifo(BusAddress(SD_FIFO)));
    rig.machine.run(2000);
    assert_eq!(
        (
            rig.machine.0.borrow().fifo_reads,
            rig.fifo_output(SD_FIFO).len()
        ),
        (0, 0)
    );
    (outcome, rig.read(8, CS), fifos.1)
}

const SD_READ: [[u32; 5]; 2] = [
    [FROM_DEVICE, SD_FIFO, RAM + 0x4000, 512, 0],
    [FROM_DEVICE | INTEN, SD_FIFO, RAM + 0x6000, 1024, 0],
];

#[test]
fn chain_for_a_closed_fifo_stays_idle_without_an_error() {
    assert_eq!(run_routed(Route::Closed, &SD_READ), (Ok(()), 0, vec![]));
}

#[test]
fn chain_for_a_pumped_fifo_only_raises_its_interrupt() {
    let pumped = vec![(0x4000, 512), (0x6000, 1024)];
    assert_eq!(
        run_routed(Route::Pumped, &SD_READ),
        (Ok(()), END | INT, pumped)
    );
}

#[test]
fn other_uses_of_a_pumped_fifo_are_refused() {
    for block in [
        [TO_DEVICE, RAM + 0x4000, SD_FIFO, 512, 0],
        [SRC_DREQ, SD_FIFO, RAM + 0x4000, 512, 0],
        [SRC_DREQ, SD_FIFO, SD_FIFO, 512, 0],
    ] {
        let refused = Err(Refusal::Target(BusAddress(SD_FIFO)));
        assert_eq!(
            run_routed(Route::Pumped, &[block]),
            (refused, ERROR, vec![])
        );
    }
}
