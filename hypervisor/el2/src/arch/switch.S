// The part of a switch to a TEE's thread that Rust cannot write: the general and vector registers.

.arch_extension fp
.arch_extension simd

// The stack frame: two scratch words, then...
.set ARGUMENTS, 16
.set CALLEE_SAVED, 32
.set FRAME_SIZE, CALLEE_SAVED + 12 * 8

.macro callee_saved op
    pairs \op, sp, CALLEE_SAVED, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30
.endm

// x2 to x29 of the Saved at x0.
.macro general op
    pairs \op, x0, 8*2, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15
    pairs \op, x0, 8*16, x16, x17, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29
.endm

.macro vectors op, at
.irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
    \op {{\four}}, [\at], #64
.endr
.endm

// Saves the floating-point state at one address and loads it from another. It uses x4 and x5.
.macro exchange_floating_point to, from
    vectors st1, \to
    mrs x4, fpsr
    mrs x5, fpcr
    stp x4, x5, [\to]
    vectors ld1, \from
    ldp x4, x5, [\from]
    msr fpsr, x4
    msr fpcr, x5
.endm

.section .text.tee_vectors, "ax"
.balign 0x800
.global ravelin_tee_vectors
ravelin_tee_vectors:
.irp offset, 0x000, 0x080, 0x100, 0x180, 0x200, 0x280, 0x300, 0x380
    vector ravelin_vectors+\offset
.endr

.balign 0x80                    // A TEE's kernel is always 64-bit, so only four more are needed.
    stp x0, x1, [sp]
    mrs x1, esr_el2
    lsr w0, w1, #{CLASS_SHIFT}
    cmp w0, #{FLOATING_POINT_TRAP}
    b.ne .Lstop
    b .Lfirst_floating_point
.irp cause, {IRQ}, {FIQ}, {SERROR}
.balign 0x80
    stp x0, x1, [sp]
    mov x1, #\cause
    b .Lstop
.endr

// Most calls never touch these registers, so they are exchanged at the first use.
.Lfirst_floating_point:
    mov x0, #{CPTR_GUEST}
    msr cptr_el2, x0
    isb
    stp x4, x5, [sp, #-16]!
    ldp x1, x0, [sp, #16 + ARGUMENTS]
    add x0, x0, #{GUEST_FLOATING_POINT}
    add x1, x1, #{FLOATING_POINT}
    exchange_floating_point x0, x1
    ldp x4, x5, [sp], #16
    ldp x0, x1, [sp]
    eret

// x0: the thread's Saved. x1: the guest's Parked.
// Returns the syndrome, or one of the causes above.
.global ravelin_run_thread
ravelin_run_thread:
    sub sp, sp, #FRAME_SIZE
    callee_saved stp
    stp x0, x1, [sp, #ARGUMENTS]
    ldp x30, x1, [x0, #8 * 30]
    msr elr_el2, x1
    general ldp
    ldp x0, x1, [x0]
    eret

// x1: the cause. The thread's x0 and x1 are at sp.
.Lstop:
    ldr x0, [sp, #ARGUMENTS]
    general stp
    ldp x2, x3, [sp]
    stp x2, x3, [x0]
    str x30, [x0, #8 * 30]
    mrs x2, cptr_el2
    tbnz x2, #{CPTR_TFP}, 1f
    add x2, x0, #{FLOATING_POINT}
    ldr x3, [sp, #ARGUMENTS + 8]
    add x3, x3, #{GUEST_FLOATING_POINT}
    exchange_floating_point x2, x3
1:  callee_saved ldp
    add sp, sp, #FRAME_SIZE
    mov x0, x1
    ret
