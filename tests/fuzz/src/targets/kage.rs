//! Kage-M's tools: assembly for the hardener, and linked code for the scanner.

use ravelin_kage_hardener::{harden, harden_trusted};
use ravelin_kage_scanner::scan;

use crate::Target;

pub const TARGETS: &[Target] = &[
    Target {
        name: "hardener",
        asserts: "its output has no privileged store but the shadow stack's and `strex`, and no bare return",
        run: hardener,
        seeds: || {
            BODIES
                .map(|body| format!(".thumb_func\nf: {body}\n.size f, .-f\n").into())
                .into()
        },
        quick_runs: 3000,
    },
    Target {
        name: "scanner-code",
        asserts: "accepted code runs no privileged store or `cps` before its first branch",
        run: scanner,
        seeds: || CODE.map(halves).into(),
        quick_runs: 4000,
    },
    Target {
        name: "scanner-file",
        asserts: "a damaged ELF file gives an error that can be printed",
        run: |file| {
            scan(file)
                .map_err(|error| assert!(!error.to_string().is_empty()))
                .is_ok()
        },
        seeds: || vec![elf(&halves(CODE[0]))],
        quick_runs: 4000,
    },
];

const BODIES: [&str; 6] = [
    "push {r4, lr}; sub sp, #8; str r1, [r0, #400]; strb r2, [r0, #-300]; bl g; add sp, #8; pop {r4, pc}",
    "\n@ args = 0\npush {r4, r5, lr}; sub sp, #12; mov r0, sp; blx r3; add sp, #12; pop {r4, r5, pc}",
    "strd r2, [r0, #-8]!; vstmdb r1!, {d8-d9}; it eq; streq r1, [r0, r2, lsl #2]; strex r0, r1, [r2, #4]; bx lr",
    "cmp r0, #1; bhi .L1; tbb [pc, r0]; .L2: .byte (.L1-.L2)/2; .byte (.L1-.L2)/2; .p2align 1; .L1: cbz r0, .L3; nop; .L3: bx r2",
    "ldr r0, .L1+4; vstr s0, [r0, #1020]; stmia r0!, {r1, r2}; strh r1, [r0], #2; bx lr; .balign 4; .L1: .space 8; .word f",
    "push {r7, lr}; mov r7, sp; sub sp, sp, r1; sub sp, #16384; vpush {d8}; str r0, [sp, #-4]!; mov sp, r7; pop {r7, pc}",
];

/// A leaf with a loop, a frame with a checked call, and a switch before a checked `strex`.
const CODE: [&[u16]; 3] = [
    &[
        0x2001, 0xf841, 0x0e00, 0x3801, 0xd1fb, 0xbf08, 0x2002, 0x4770,
    ],
    &[
        0xf849, 0xed04, 0xb082, 0xf853, 0xcc05, 0xf1bc, 0x3fb7, 0xd000, 0xde13, 0x4798, 0xb002,
        0xf859, 0xfb04,
    ],
    &[
        0x2801, 0xd802, 0xe8df, 0xf000, 0x0101, 0xf852, 0x0e00, 0xe842, 0x1000, 0x4770,
    ],
];

fn halves(code: &[u16]) -> Vec<u8> {
    code.iter().flat_map(|half| half.to_le_bytes()).collect()
}

fn hardener(bytes: &[u8]) -> bool {
    let source = String::from_utf8_lossy(bytes);
    _ = harden_trusted(&source);
    let Ok(text) = harden(&source).map_err(|error| error.to_string()) else {
        return false;
    };
    for line in text.lines().filter_map(|line| line.strip_prefix('\t')) {
        let (name, operands) = line.split_once(' ').unwrap_or((line, ""));
        if name.contains(':') || operands.trim_start().starts_with('=') {
            continue;
        }
        let starts = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
        let is_shadow_push = operands.starts_with("r9!, {") || operands == "lr, [r9, #-4]!";
        let is_store = starts(&["str", "stm", "stl", "push", "vst", "vpush"]);
        assert!(
            !is_store || is_shadow_push || starts(&["strt", "strbt", "strht", "strex"]),
            "{line}"
        );
        assert!(!(starts(&["pop"]) && operands.contains("pc}")), "{line}");
    }
    text.contains("f:")
}

/// An image whose application is one labelled function.
fn elf(code: &[u8]) -> Vec<u8> {
    const NAMES: &[u8; 32] = b"\0.kage.kernel\0.text\0kage_any_f\0\0";
    const KERNEL: u32 = 0x0800_0000;
    let (symbols, names, kernel) = (252, 300, 332);
    let header = [
        0x464c_457f,
        0x01_0101,
        0,
        0,
        2 | 40 << 16,
        1,
        0,
        0,
        52,
        0,
        52,
        40 << 16,
        5 | 4 << 16,
    ];
    let sections = [
        [0; 10],
        [1, 1, 6, KERNEL, kernel, 4, 0, 0, 4, 0],
        [
            14,
            1,
            6,
            KERNEL + 4,
            kernel + 4,
            4 + code.len() as u32,
            0,
            0,
            4,
            0,
        ],
        [0, 2, 0, 0, symbols, 48, 4, 1, 4, 16],
        [0, 3, 0, 0, names, 32, 0, 0, 1, 0],
    ];
    let functions = [
        [0; 4],
        [20, KERNEL + 1, 0, 0x12 | 1 << 16],
        [29, KERNEL + 9, 0, 0x12 | 2 << 16],
    ];
    let words = [&header, sections.as_flattened(), functions.as_flattened()].concat();
    let tables = Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes));
    [&tables[..], NAMES, &[0; 4], &[0xb7; 4], code].concat()
}

/// The encodings are read from the architecture's tables, and share nothing with the scanner's.
fn scanner(code: &[u8]) -> bool {
    if scan(&elf(code)).is_err() {
        return false;
    }
    let mut halves = code
        .as_chunks()
        .0
        .iter()
        .map(|&half| u16::from_le_bytes(half));
    let mut follows_probe = false;
    while let Some(first) = halves.next() {
        let second = if first >= 0xe800 {
            halves.next().unwrap()
        } else {
            0
        };
        let is_forbidden = match first {
            0x5000..0x5600 | 0x6000..0x6800 | 0x7000..0x7800 | 0x8000..0x8800 | 0x9000..0x9800 => {
                true
            }
            0xb400..0xb600 | 0xb660..0xb680 | 0xc000..0xc800 => true,
            // A branch, a trap, a return or a condition ends the straight line.
            0x4700..0x4800 | 0xbd00..0xbe00 | 0xbf00..0xc000 | 0xd000..0xe800 => break,
            0xf000..0xf800 if second & 0x8000 != 0 => break,
            0xe8b9 | 0xf859 => break,
            0xe929 => false,
            // `strex`, `strexb` and `strexh` are allowed only just after an unprivileged load.
            0xe840..0xe850 | 0xe8c0..0xe8d0 => !follows_probe,
            0xf849 if second == 0xed04 => false,
            0xe800..0xea00 => first & 0x10 == 0,
            0xec00..0xee00 => first & 0x10 == 0 && first & 0xffe0 != 0xec40,
            0xf800..0xf900 => first & 0x10 == 0 && (first & 0x80 != 0 || second & 0x0f00 != 0x0e00),
            _ => false,
        };
        assert!(!is_forbidden, "{first:04x} {second:04x}");
        follows_probe = first & 0xff90 == 0xf810 && second & 0x0f00 == 0x0e00;
    }
    true
}
