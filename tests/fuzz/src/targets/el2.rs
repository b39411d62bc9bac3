//! What a guest makes EL2 decode: its writes to the interrupt controller, and its syndromes.

use ravelin_el2::pstate::{advance_it_block, banked};
use ravelin_el2::syndrome::Syndrome;
use ravelin_fiq_timer::{write_fiq_control, write_local};

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[
    Target {
        name: "guard-timer",
        asserts: "the EL2 timer stays the only FIQ, at its full rate",
        run: timer,
        seeds: noise::<256>,
        quick_runs: 200,
    },
    Target {
        name: "el2-syndrome",
        asserts: "registers stay in the saved frame, and skipping an instruction changes only the IT state",
        run: decode,
        seeds: || {
            vec![
                [Syndrome::WORD_WRITE.0, 0x4600_1833]
                    .map(u64::to_le_bytes)
                    .concat(),
            ]
        },
        quick_runs: 6000,
    },
];

fn timer(bytes: &[u8]) -> bool {
    let (mut local, mut has_written) = (ravelin_fiq_timer_fake::Local::claimed(), false);
    let writes = Input(bytes).steps(|input| {
        (
            input.below(32) + input.mostly(&[0]) % 992,
            input.near(&[128]),
        )
    });
    for (word, value) in writes {
        has_written |= write_local(&mut local, 4 * word, value).is_ok();
        assert!(local.is_sound());
        assert_eq!(write_fiq_control(value).is_ok(), value & 0x80 == 0);
    }
    has_written
}

fn decode(bytes: &[u8]) -> bool {
    const IT_STATE: u64 = 0x0600_fc00;
    /// For each condition, the values of NZCV that meet it, a bit each.
    const MET: [u16; 16] = [
        0xf0f0, 0x0f0f, 0xcccc, 0x3333, 0xff00, 0x00ff, 0xaaaa, 0x5555, 0x0c0c, 0xf3f3, 0xaa55,
        0x55aa, 0x0a05, 0xf5fa, 0xffff, 0xffff,
    ];
    let mut input = Input(bytes);
    let (syndrome, pstate) = (Syndrome(input.long()), input.long());
    let condition = match (syndrome.0 >> 24 & 1, pstate & IT_STATE) {
        (1, _) => syndrome.0 >> 20 & 15,
        (_, 0) => 14,
        _ => pstate >> 12 & 15,
    };
    assert_eq!(
        syndrome.condition_holds(pstate),
        MET[condition as usize] >> (pstate >> 28 & 15) & 1 == 1
    );
    assert_eq!(advance_it_block(pstate) & !IT_STATE, pstate & !IT_STATE);
    assert_eq!(
        (0..4).fold(pstate, |pstate, _| advance_it_block(pstate)) & IT_STATE,
        0
    );
    _ = (syndrome.fault(), syndrome.access(), syndrome.class());
    let Some(transfer) = syndrome.transfer() else {
        return false;
    };
    let register = banked(transfer.register, pstate);
    assert!(register < 32 && banked(register, pstate) == register);
    assert_eq!(transfer.bytes, 1 << (syndrome.0 >> 22 & 3));
    true
}
