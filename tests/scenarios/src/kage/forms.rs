//! Generates a function for each form of store, in each situation that changes how it is hardened.

use std::fmt::Write;

/// `B` stands for the base register. `r2` is a small index.
#[rustfmt::skip]
const STORES: &[&str] = &[
    "str? r3, [B]", "str? r3, [B, #252]", "str? r3, [B, #256]", "strb? r4, [B, #1001]", "strh? lr, [B, #300]",
    "str? r3, [B, r2]", "strh? r3, [B, r2, lsl #3]", "str? r2, [B, r2, lsl #2]",
    "strd? r4, r5, [B, #248]", "strd? r5, r3, [B, #252]", "strd? r4, [B, #1016]",
    "stm? B, {r3-r8, r10}", "vstr? s1, [B, #252]", "vstr?.64 d1, [B, #600]", "vstm? B, {s0-s4}",
    "str? r3, [B, #700]; str? r4, [B, #600]; strb? r5, [B, #800]; str? r6, [B, #900]",
];

/// Those that change their base or reach below it, so are not tried on `sp`.
#[rustfmt::skip]
const STORES_BY_POINTER: &[&str] = &[
    "str? r3, [r1, #-4]", "str? r1, [r1, #-8]", "str? r1, [r1, r2]", "strb? r3, [r1, #-1]!", "strh? r3, [r1, #6]!",
    "str? r3, [r1], #-12", "strd? r4, r5, [r1, #-400]!", "strd? r4, r5, [r1], #400", "strd? r1, r2, [r1, #-8]",
    "stmia? r1!, {r2, r3, ip, lr}", "stmdb? r1!, {r3-r5}", "stmdb? r1, {r0-r8, r10-r11}", "stm? r1, {r1, r2}",
    "vstr? d0, [r1, #-8]", "vstmia? r1!, {d0-d2}", "vstmdb? r1!, {s1-s3}",
    "ldrex? r0, [r1, #8]; strex? r0, r3, [r1, #8]", "ldrexb? r0, [r1]; strexb? ip, r3, [r1]",
    "sub? sp, sp, r2; str? r3, [sp]; ldr? r4, [sp]; add? sp, #12",
    "push? {r3, r4}; pop? {r5, r6}", "vpush? {d0-d1}; vpop? {d1-d2}; vstm? r1, {d1-d2}",
    "str? sp, [r1, #300]; ldr? r3, [r1, #300]; sub? r3, sp, r3; str? r3, [r1, #300]",
];

const OTHERS: [&str; 11] = [
    "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r10", "r11", "ip", "lr",
];

fn function(
    text: &mut String,
    index: usize,
    store: &str,
    condition: &str,
    all_live: bool,
) -> std::fmt::Result {
    writeln!(
        text,
        ".type form{index}, %function\nform{index}: push {{r3-r8, r10, r11, ip, lr}}\nsub sp, #2048"
    )?;
    writeln!(text, "mov r0, sp; movs r1, #0; mov r2, #2048; bl memset")?;
    writeln!(text, "movw r1, #0x6400; movt r1, #0x2001; movs r0, #77")?;
    for (number, register) in (1..).zip(OTHERS) {
        writeln!(
            text,
            "mov {register}, #{}; vmov s{}, {register}",
            12 * number,
            number - 1
        )?;
    }
    writeln!(text, "cmp r2, #12")?;
    for statement in store.split(';') {
        let block = if condition.is_empty() {
            String::new()
        } else {
            format!("it {condition}\n")
        };
        writeln!(text, "{block}{}", statement.replace('?', condition))?;
    }
    if all_live {
        writeln!(text, "it eq; addeq r0, #1; adc r0, r1")?;
        OTHERS
            .iter()
            .try_for_each(|register| writeln!(text, "eor r0, {register}, r0, ror #5"))?;
    }
    writeln!(
        text,
        "mov r1, r0; mov r0, sp; bl hash_area\nadd sp, #2048; pop {{r3-r8, r10, r11, ip, pc}}"
    )
}

/// Assembly that defines `forms` and `form_count`.
pub fn assembly() -> Result<String, std::fmt::Error> {
    let on_both = STORES
        .iter()
        .flat_map(|store| ["r1", "sp"].map(|base| store.replace('B', base)));
    let (mut text, mut count) = (String::from(".syntax unified\n.thumb\n.text\n"), 0);
    for store in on_both.chain(STORES_BY_POINTER.iter().map(|store| (*store).to_owned())) {
        for (condition, all_live) in [
            ("", false),
            ("", true),
            ("eq", false),
            ("eq", true),
            ("ne", true),
        ] {
            function(&mut text, count, &store, condition, all_live)?;
            count += 1;
        }
    }
    writeln!(
        text,
        ".section .rodata\n.p2align 2\n.global forms, form_count\nform_count: .word {count}\nforms:"
    )?;
    (0..count).try_for_each(|index| writeln!(text, ".word form{index}"))?;
    Ok(text)
}
