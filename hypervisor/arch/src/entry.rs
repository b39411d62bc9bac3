//! Assembly for the first instructions of a program that starts with the MMU off.

/// Defines three assembler macros:
/// - `address REGISTER, SYMBOL` finds a symbol wherever the program lies;
/// - `relocate` applies the relocations of a program linked at zero, and clears its `.bss`, using
///   `x1` to `x7`;
/// - `image_header SIZE` is an arm64 Image header, whose first instruction jumps to label `1`.
#[macro_export]
macro_rules! entry_macros {
    () => {
        r#"
.ifndef .Lhas_entry_macros
.set .Lhas_entry_macros, 1
.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.macro relocate
    address x1, __image_start
    address x2, __relocations_start
    address x3, __relocations_end
90: cmp x2, x3                  // An even word is the offset of a pointer. An odd one has a bit
    b.hs 93f                    // for each of the next 63 words that is a pointer too.
    ldr x4, [x2], #8
    add x7, x5, #63 * 8
    tbnz x4, #0, 91f
    add x5, x1, x4
    add x7, x5, #8
    mov x4, #2
91: lsr x4, x4, #1
    tbz x4, #0, 92f
    ldr x6, [x5]
    add x6, x6, x1
    str x6, [x5]
92: add x5, x5, #8
    cbnz x4, 91b
    mov x5, x7
    b 90b
93: address x2, __bss_start
    address x3, __image_end
94: stp xzr, xzr, [x2], #16
    cmp x2, x3
    b.lo 94b
.endm

.macro image_header size
    b 1f
    .word 0
    .quad 0x80000               // Where to load it, from a 2 MiB boundary.
    .quad \size                 // The tool raises this to cover an image that follows.
    .quad 0x8                   // Little-endian, and anywhere in RAM.
    .quad 0, 0, 0
    .ascii "ARM\x64"
    .word 0
.endm
.endif
"#
    };
}
