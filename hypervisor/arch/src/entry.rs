//! Assembly for the first instructions of a program that starts with the MMU off.

/// Defines three assembler macros:
/// - `address REGISTER, SYMBOL` finds a symbol wherever the program lies;
/// - `relocate` applies the relocations of a program linked at zero, and clears its `.bss`, using
///   `x1` to `x5`;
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
92: cmp x2, x3                  // Each is an offset, a type (always "relative") and a value.
    b.hs 93f
    ldr x4, [x2], #16
    ldr x5, [x2], #8
    add x5, x5, x1
    str x5, [x1, x4]
    b 92b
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
