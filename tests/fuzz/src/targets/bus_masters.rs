//! Register streams for the guards of the devices that reach memory, on their crates' own models.

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[
    Target {
        name: "guard-dma",
        asserts: "the engine touches only the guest's memory and the allowed FIFOs",
        run: dma::run,
        seeds: noise::<4096>,
        quick_runs: 120,
    },
    Target {
        name: "guard-usb",
        asserts: "the controller touches only the guest's memory, and enters no unchecked mode",
        run: usb::run,
        seeds: noise::<2048>,
        quick_runs: 200,
    },
    Target {
        name: "guard-mailbox",
        asserts: "the firmware sees only allowed tags in private copies, and still answers",
        run: mailbox::run,
        seeds: noise::<2048>,
        quick_runs: 80,
    },
];

/// Near one of `edges`, in any of the bus's four aliases of RAM.
fn address(input: &mut Input, edges: &[u32]) -> u32 {
    input.near(edges) ^ input.below(4) << 30
}

mod dma {
    use ravelin_dma_shadow_fake::*;

    use super::{Input, address};

    fn link(input: &mut Input) -> u32 {
        input.mostly(&[
            0,
            0,
            0,
            block_address(0),
            block_address(1),
            block_address(2),
            RAM + SHADOW,
        ])
    }

    fn block(input: &mut Input) -> [u32; 6] {
        let mut end = || match input.below(8) {
            0 => input.pick(&[SD_FIFO, SPI_CS, SD_FIFO - 0x40, 0x7E00_7004]),
            1 | 2 => address(
                input,
                &[0, HOLE, HOLE + 0x1000, READ_ONLY, PRIVATE, 0x3E00_0000],
            ),
            _ => address(input, &[0x4000, 0x5000]),
        };
        let (source, destination) = (end(), end());
        let length = input.mostly(&[0, 0, 0, 0, 1 << 16, 3 << 16]) | input.below(64);
        let stride = input.near(&[0]) << 16 | input.near(&[0]) & 0xffff;
        [
            input.mostly(&[0]) | input.below(0x1000),
            source,
            destination,
            length,
            stride,
            link(input),
        ]
    }

    pub fn run(bytes: &[u8]) -> bool {
        let mut rig = Rig::with(ravelin_dma_shadow::Config {
            blocks_per_channel: 12,
            ..CONFIG
        });
        let mut has_finished = false;
        let steps = Input(bytes).steps(|input| {
            let channel = input.pick(&[0, 0, 8, 15]);
            match input.below(14) {
                0..3 => Step::PutBlock(input.below(3), block(input)),
                3..5 => Step::Start(channel, input.below(3)),
                5 => Step::Write(
                    channel,
                    CS,
                    input.mostly(&[0, ACTIVE, INT | ACTIVE, ABORT, ABORT | ACTIVE, RESET]),
                ),
                6 => Step::Write(channel, input.pick(&[CONBLK_AD, NEXTCONBK]), link(input)),
                7 => Step::Write(0, 4 * input.below(0x440), input.word()),
                8 => Step::Race(input.bytes(6).iter().map(|steps| steps % 20).collect()),
                9 => Step::OverwriteBlocks(input.rarely().then(|| block(input))),
                10 if input.rarely() => Step::TakePage(input.pick(&[0x3000, 0x4000, 0x5000])),
                _ => Step::Run(input.below(100)),
            }
        });
        for step in steps {
            take(&mut rig, step);
            has_finished |= [0, 8, 15]
                .iter()
                .any(|&channel| rig.read(channel, CS) & END != 0);
        }
        rig.machine.run(500);
        assert_eq!(rig.escapes(), [""; 0]);
        has_finished
    }
}

mod usb {
    use ravelin_usb_guard_fake::*;

    use super::{Input, address};

    pub fn run(bytes: &[u8]) -> bool {
        let mut input = Input(bytes);
        let mut rig = Rig {
            shortcut: input.below(2) == 0,
            ..Rig::new(true)
        };
        let character = |input: &mut Input| {
            input.pick(&[0, IN, IN | INTERRUPT]) | input.mostly(&[0, 8, 9, 64, 512])
        };
        let length =
            |input: &mut Input| input.mostly(&[0]) | size(input.below(5), input.below(300));
        let buffer = |input: &mut Input| {
            address(
                input,
                &[
                    GUEST,
                    0x4000,
                    0x5000,
                    READ_ONLY,
                    PRIVATE - 512,
                    PRIVATE,
                    0x3E00_0000,
                ],
            ) & input.pick(&[!3, !3, !0])
        };
        let steps = input.steps(|input| {
            let index = input.pick(&[0, 7]);
            match input.below(10) {
                0 | 1 => Step::Start(index, character(input), length(input), buffer(input)),
                2 | 3 => Step::Write(
                    channel(index, HCCHAR),
                    input.below(4) << 30 | character(input),
                ),
                4 => Step::Write(channel(index, HCTSIZ), length(input)),
                5 => Step::Write(channel(index, HCDMA), buffer(input)),
                6 => Step::Write(4 * input.below(1024), input.word()),
                7 => Step::Race(input.bytes(4).iter().map(|packets| packets % 2).collect()),
                8 if input.rarely() => Step::TakePage(input.pick(&[0x3000, 0x4000])),
                _ => Step::Run(input.below(4)),
            }
        });
        steps.for_each(|step| take(&mut rig, step));
        rig.controller.run(64);
        assert_eq!(rig.escapes(), [""; 0]);
        rig.controller.0.borrow().bytes_moved > 0
    }
}

mod mailbox {
    use ravelin_mailbox_guard_fake::*;

    use super::Input;

    const WORDS: &[u32] = &[1, 4, 6, 8, 48, 130, EXECUTE_CODE, u32::MAX];
    const TAGS: &[u32] = &[
        GET_MAC_ADDRESS,
        GET_TEMPERATURE,
        SET_CLOCK_RATE,
        SET_CLOCK_RATE,
        SET_GPIO_STATE,
        EXECUTE_CODE,
    ];

    fn any_request(input: &mut Input) -> Vec<u32> {
        let tag = |input: &mut Input| {
            [
                input.mostly(TAGS),
                input.mostly(&[8, 8, 8, 6, 4]),
                input.mostly(WORDS),
                input.mostly(WORDS),
                input.mostly(WORDS),
            ]
        };
        let mut words = request(&Vec::from_iter(
            (0..input.below(4)).flat_map(|_| tag(input)),
        ));
        if input.rarely() {
            let index = input.below(words.len() as u32);
            words[index as usize] = input.near(&[0, 4096]);
        }
        words
    }

    pub fn run(bytes: &[u8]) -> bool {
        let rig =
            ravelin_mailbox_guard_fake::run(Input(bytes).steps(|input| match input.below(12) {
                0..3 => Step::Post(
                    input.pick(&[BUFFER, BUFFER + 16, 0x1000, PRIVATE - 32]),
                    any_request(input),
                ),
                3 => Step::Write(4 * input.below(16), input.word()),
                4 => Step::Overwrite(input.rarely().then(|| input.mostly(WORDS))),
                5 | 6 => Step::Serve,
                _ => Step::Read(4 * input.below(7)),
            }));
        rig.machine.0.borrow().clock_rate != 0
    }
}
