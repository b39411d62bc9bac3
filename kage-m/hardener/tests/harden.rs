//! What the hardener writes and refuses. The board's scenarios run what it writes.

use ravelin_kage_hardener::{Problem, harden, harden_trusted};

/// The instructions that `body` becomes, joined by semicolons.
fn hardened(body: &str) -> String {
    let text = harden(&format!(".type f, %function\nf: {body}")).unwrap();
    let lines = text.lines().filter_map(|line| line.strip_prefix('\t'));
    lines
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("; ")
}

#[test]
fn frame_keeps_its_size_and_its_return_address_goes_to_the_shadow_stack() {
    assert_eq!(
        hardened("push {r4, lr}; sub sp, #8; bl g; add sp, #8; pop {r4, pc}"),
        "str lr, [r9, #-4]!; sub sp, sp, #16; strt r4, [sp, #8]; bl g; add sp, #8; pop {r4, lr}; ldr pc, [r9], #4"
    );
}

#[test]
fn compilers_frame_costs_no_extra_instruction() {
    assert_eq!(
        hardened(
            "\n@ args = 0\npush {r4, r5, lr}; sub sp, #12; mov r0, sp; bl g; add sp, #12; pop {r4, r5, pc}"
        ),
        "stmdb r9!, {r4, r5, lr}; sub sp, sp, #24; mov r0, sp; bl g; add sp, sp, #24; ldmia r9!, {r4, r5, pc}"
    );
    assert_eq!(
        hardened("\n@ args = 0\npush {r3, r4, r5, lr}; bl g; pop {r3, r4, r5, pc}"),
        "stmdb r9!, {r4, r5, lr}; bl g; ldmia r9!, {r4, r5, pc}"
    );
}

#[test]
fn neighbouring_far_stores_share_one_address() {
    assert_eq!(
        hardened("str r1, [r0, #400]; strb r2, [r0, #300]; bx lr"),
        "addw r12, r0, #300; strt r1, [r12, #100]; strbt r2, [r12, #0]; bx lr"
    );
}

#[test]
fn call_that_never_returns_cannot_run_into_constants() {
    assert!(hardened("push {r4, lr}; bl abort; .word 5").ends_with("bl abort; udf #1; .word 5"));
}

#[test]
fn conditional_tail_call_pops_the_shadow_stack_only_when_it_is_taken() {
    let text = hardened("push {r4, lr}; cmp r0, #0; itt ne; popne {r4, lr}; bne g; pop {r4, pc}");
    assert!(
        text.contains("popne {r4, lr}; beq .L") && text.contains("ldr lr, [r9], #4; b g"),
        "{text}"
    );
}

#[test]
fn only_functions_that_escape_get_labels() {
    let source = ".global a\n.thumb_func\na: bl b\n.thumb_func\nb: bx lr\n.thumb_func\nc: bx lr\n.data\n.word c";
    for text in [harden(source).unwrap(), harden_trusted(source).unwrap()] {
        let labelled = |name| text.contains(&format!("0xb7b7b7b7\n{name}:"));
        assert_eq!(["a", "b", "c"].map(labelled), [true, false, true]);
    }
}

#[test]
fn trusted_code_differs_only_in_its_privileges() {
    let source = |body| {
        format!(".thumb_func\nf: push {{r4, lr}}; {body}; str r0, [sp]; blx r3; pop {{r4, pc}}")
    };
    let ordinary = harden(&source("nop; nop")).unwrap();
    assert_eq!(
        harden_trusted(&source("cpsid i; str r1, [r0]")).unwrap(),
        ordinary.replace("nop \n\tnop ", "cpsid i\n\tstr r1, [r0]")
    );
}

#[test]
fn exclusive_store_follows_an_unprivileged_load_of_its_address() {
    assert_eq!(
        hardened("strexb r0, r1, [r2]; strex r3, r1, [r2, #256]; bx lr"),
        "ldrbt r0, [r2, #0]; strexb r0, r1, [r2]; addw r3, r2, #256; ldrt r3, [r3, #0]; strex r3, r1, [r2, #256]; bx lr"
    );
}

#[test]
fn debug_information_between_a_table_branch_and_its_table_is_kept() {
    let source = ".thumb_func\nf: cmp r0, #0; bhi .L1; tbb [pc, r0]; .LVL7: .loc 1 2 3; \
                  .L2: .byte (.L1-.L2)/2; .p2align 1; .L1: bx lr";
    let text = harden(source).unwrap();
    assert!(
        text.contains(".LVL7:") && text.contains(".loc 1 2 3"),
        "{text}"
    );
    assert_eq!(text.matches(".byte (.L1-").count(), 1, "{text}");
}

#[test]
fn kernel_checks_an_alloca_of_a_constant_size() {
    let text = hardened(
        "push {r7, lr}; add r7, sp, #0; 1: sub sp, sp, #8; bl g; cbz r0, 2f; b 1b; 2: mov sp, r7; pop {r7, pc}",
    );
    assert_eq!(text.matches("svc").count(), 2, "{text}");
}

#[test]
fn computed_goto_becomes_a_switch_on_its_functions_labels() {
    let source = ".thumb_func\nf:\nbx r0 @ *thumb2_indirect_jump\n.L1: bx r1\n.L2: bx lr\n\
                  .size f, .-f\n.data\n.word .L1, .L2-.L1\n.section .debug_info\n.word .L2";
    let text = harden(source).unwrap();
    for part in [
        ".word 2, 4-2",
        ".word .L2",
        "cmp r0, #5",
        "tbb [pc, r0]",
        "[r1, #-5]",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    let with_flags = ".thumb_func\nf: cmp r1, #0\nbx r0 @ *thumb2_indirect_jump\n.L1: beq f; bx lr; .L3: .word .L1";
    assert_eq!(
        harden(with_flags).unwrap_err().problem,
        Problem::ComputedJump
    );
}

#[test]
fn caller_of_setjmp_releases_its_records_before_it_returns() {
    assert_eq!(
        hardened("\n@ args = 0\npush {r4, lr}; bl setjmp; pop {r4, pc}"),
        "stmdb r9!, {r4, lr}; bl kage_frame_setjmp; bl kage_frame_release; ldmia r9!, {r4, pc}"
    );
}

#[test]
fn kernel_checks_a_large_frame() {
    assert!(hardened("sub sp, #8192; bx lr").starts_with("sub sp, #8192;"));
    assert!(hardened("sub sp, #16384; bx lr").starts_with("sub r12, sp, #16384; svc #12;"));
}

#[test]
fn strings_comments_and_letter_case_do_not_confuse_it() {
    let text = harden("\u{feff}.thumb_func\r\nf: /* x; */ STR R1, [R0] @ y\r\nBX LR\r\n.data\n.ascii \"a;b@c\\\"\"").unwrap();
    assert!(
        text.contains("strt r1, [r0, #0]") && text.contains(r#".ascii "a;b@c\"""#),
        "{text}"
    );
}

#[test]
fn what_cannot_be_hardened_is_an_error_that_names_the_function() {
    for (body, problem) in [
        ("swp r0, r1, [r2]", Problem::UnknownInstruction),
        (".inst.w 0xf8c01000", Problem::UnknownInstruction),
        (".short 0x6001; bx lr", Problem::UnknownInstruction),
        ("str r0, [r1, #OFFSET]", Problem::UnknownOperands),
        (".rept 2", Problem::Macro),
        ("mov r9, r0", Problem::ReservedRegister),
        ("push {r4-r11}", Problem::ReservedRegister),
        ("msr msp, r0", Problem::Privileged),
        ("svc 0", Problem::Privileged),
        ("mov pc, r0", Problem::ComputedJump),
        ("tbb [pc, r0]", Problem::ComputedJump),
        ("adr r0, 1f; bx r0; 1: bx lr", Problem::ComputedJump),
        ("ldm r0, {r1, sp}", Problem::StackPointer),
    ] {
        let error = harden(&format!(".thumb_func\nculprit: {body}")).unwrap_err();
        assert_eq!(error.problem, problem, "{body}");
        assert!(error.to_string().starts_with("in function `culprit`"));
    }
}

#[test]
fn garbled_input_never_makes_it_panic() {
    let sample = "push {r4, lr}; strd r2, [r0, #-8]!; vstmdb r1!, {d8-d9}; it eq; streq r1, [r0, r2, lsl #2]; \
                  strex r0, r1, [sp, #4]; cmp r0, #1; bhi 1f; tbb [pc, r0]; .byte (1f-2f)/2; 1: cbz r0, 1b; \
                  ldr r0, =x; sub sp, sp, r1; blx r3; .p2align 2; .space 4; pop {r4, pc}";
    let mut seed = 1_u32;
    for _ in 0..1500 {
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..2 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            bytes[(seed >> 8) as usize % sample.len()] =
                b" ,;[]{}#-!019rsd:."[(seed >> 24) as usize % 18];
        }
        if let Err(error) = harden(&format!(
            ".thumb_func\nf: {}",
            String::from_utf8_lossy(&bytes)
        )) {
            assert!(!error.to_string().is_empty());
        }
    }
}
