// The loader's first instructions: at EL2 with the MMU off, and the firmware's boot data in x0.

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.section .text.entry, "ax"
.global _start
_start:                         // An arm64 Image header.
    b 1f
    .word 0
    .quad 0x80000               // Where to load it.
    .quad {IMAGE_OFFSET}        // Its size in memory, which the tool raises to cover an image.
    .quad 0x8                   // Little-endian, and anywhere in RAM.
    .quad 0, 0, 0
    .ascii "ARM\x64"
    .word 0

.global ravelin_loader_settings
ravelin_loader_settings:
    .space {SETTINGS_SIZE}
    .balign 4

1:  msr daifset, #0xf
    adr x1, _start
    address x2, __relocations_start
    address x3, __relocations_end
2:  cmp x2, x3                  // Each is an offset, a type (always "relative") and a value.
    b.hs 3f
    ldr x4, [x2], #16
    ldr x5, [x2], #8
    add x5, x5, x1
    str x5, [x1, x4]
    b 2b

3:  address x2, __bss_start
    address x3, __image_end
4:  stp xzr, xzr, [x2], #16
    cmp x2, x3
    b.lo 4b
    msr spsel, #1
    mov sp, x3
    b {main}

// Where the other cores wait while the loader hashes, until the spin table names another address.
// They sleep, and look every few milliseconds: in the firmware's loop they would spin under QEMU.
.global ravelin_loader_park
ravelin_loader_park:
    mrs x0, mpidr_el1
    and x0, x0, #3
    mov x1, #{LOCAL}
    add x1, x1, x0, lsl #2
    mov w2, #{EL2_TIMER_FIQ}
    str w2, [x1, #{TIMER_CONTROL}]
    lsl x0, x0, #3
    adr x3, ravelin_loader_park
    mrs x4, cntfrq_el0
    lsr x4, x4, #8
    mov x5, #1
1:  msr cnthp_tval_el2, x4
    msr cnthp_ctl_el2, x5
    isb
    wfi
    ldr x2, [x0, #{SPIN_TABLE}]
    cmp x2, x3
    b.eq 1b
    msr cnthp_ctl_el2, xzr
    br x2

.balign 0x800
.global ravelin_loader_vectors
ravelin_loader_vectors:
.rept 16
.balign 0x80
    address x0, __image_end
    mov sp, x0
    b {exception}
.endr
