// Runs a TEE's thread as a function call. The guest's state waits on the EL2 stack meanwhile.

.arch_extension fp
.arch_extension simd

// The frame: two scratch words, then...
.set THREAD, 16
.set CONTROLS, 32
.set CALLEE_SAVED, 80
.set GUEST_SYSTEM, 176
.set GUEST_FP, 336
.set FRAME, GUEST_FP + 33 * 16

.macro save_pair base, offset, first, second
    mrs x4, \first
    mrs x5, \second
    stp x4, x5, [\base, #\offset]
.endm

.macro load_pair base, offset, first, second
    ldp x4, x5, [\base, #\offset]
    msr \first, x4
    msr \second, x5
.endm

// Every EL1 register that holds a value and does not trap. On the Cortex-A53, AMAIR and the AFSRs
// hold none. The order is that of SystemRegisters.
.macro system pair, base, offset
    \pair \base, \offset + 0, sctlr_el1, vbar_el1
    \pair \base, \offset + 16, elr_el1, spsr_el1
    \pair \base, \offset + 32, esr_el1, far_el1
    \pair \base, \offset + 48, ttbr0_el1, ttbr1_el1
    \pair \base, \offset + 64, tcr_el1, mair_el1
    \pair \base, \offset + 80, contextidr_el1, cpacr_el1
    \pair \base, \offset + 96, sp_el0, sp_el1
    \pair \base, \offset + 112, tpidr_el0, tpidrro_el0
    \pair \base, \offset + 128, tpidr_el1, par_el1
    \pair \base, \offset + 144, csselr_el1, cntkctl_el1
.endm

// The guest's alone. A TEE cannot be kept from the virtual timer, so its changes are undone.
.macro controls pair
    \pair sp, CONTROLS + 0, hcr_el2, vttbr_el2
    \pair sp, CONTROLS + 16, cntv_cval_el0, cntv_ctl_el0
    \pair sp, CONTROLS + 32, mdcr_el2, mdscr_el1
.endm

.macro callee_saved op
    \op x19, x20, [sp, #CALLEE_SAVED + 0]
    \op x21, x22, [sp, #CALLEE_SAVED + 16]
    \op x23, x24, [sp, #CALLEE_SAVED + 32]
    \op x25, x26, [sp, #CALLEE_SAVED + 48]
    \op x27, x28, [sp, #CALLEE_SAVED + 64]
    \op x29, x30, [sp, #CALLEE_SAVED + 80]
.endm

// x2 to x29, at x0.
.macro general op
    \op x2, x3, [x0, #16 * 1]
    \op x4, x5, [x0, #16 * 2]
    \op x6, x7, [x0, #16 * 3]
    \op x8, x9, [x0, #16 * 4]
    \op x10, x11, [x0, #16 * 5]
    \op x12, x13, [x0, #16 * 6]
    \op x14, x15, [x0, #16 * 7]
    \op x16, x17, [x0, #16 * 8]
    \op x18, x19, [x0, #16 * 9]
    \op x20, x21, [x0, #16 * 10]
    \op x22, x23, [x0, #16 * 11]
    \op x24, x25, [x0, #16 * 12]
    \op x26, x27, [x0, #16 * 13]
    \op x28, x29, [x0, #16 * 14]
.endm

.macro vectors op, at
    \op {{v0.2d-v3.2d}}, [\at], #64
    \op {{v4.2d-v7.2d}}, [\at], #64
    \op {{v8.2d-v11.2d}}, [\at], #64
    \op {{v12.2d-v15.2d}}, [\at], #64
    \op {{v16.2d-v19.2d}}, [\at], #64
    \op {{v20.2d-v23.2d}}, [\at], #64
    \op {{v24.2d-v27.2d}}, [\at], #64
    \op {{v28.2d-v31.2d}}, [\at], #64
.endm

// Saves the floating-point state at one address and loads it from another. It uses x4 and x5.
.macro exchange_floating_point to, from
    vectors st1, \to
    save_pair \to, 0, fpsr, fpcr
    vectors ld1, \from
    load_pair \from, 0, fpsr, fpcr
.endm

.macro stop_vector cause
.balign 0x80
    stp x0, x1, [sp]
    mov x1, #\cause
    b .Lstop
.endm

.section .text.tee_vectors, "ax"
.balign 0x800
.Ltee_vectors:
.irp offset, 0x000, 0x080, 0x100, 0x180, 0x200, 0x280, 0x300, 0x380
.balign 0x80
    b ravelin_vectors + \offset
.endr

.balign 0x80                    // A TEE's kernel is always 64-bit, so only four more are needed.
    stp x0, x1, [sp]
    mrs x1, esr_el2
    lsr w0, w1, #26
    cmp w0, #{FLOATING_POINT_TRAP}
    b.ne .Lstop
    b .Lfirst_floating_point
    stop_vector {IRQ}
    stop_vector {FIQ}
    stop_vector {SERROR}

// Most calls never touch these registers, so they are exchanged at the first use.
.Lfirst_floating_point:
    mov x0, #{CPTR_GUEST}
    msr cptr_el2, x0
    isb
    ldr x1, [sp, #THREAD]
    stp x4, x5, [x1, #16 * 2]
    add x0, sp, #GUEST_FP
    add x1, x1, #{FLOATING_POINT}
    exchange_floating_point x0, x1
    ldr x1, [sp, #THREAD]
    ldp x4, x5, [x1, #16 * 2]
    ldp x0, x1, [sp]
    eret

// x0: the thread's Saved. x1, x2, x3: its VTTBR_EL2, HCR_EL2 and extra MDCR_EL2 traps.
// Returns the syndrome, or one of the causes above.
.global ravelin_run_thread
ravelin_run_thread:
    sub sp, sp, #FRAME
    callee_saved stp
    str x0, [sp, #THREAD]
    system save_pair, sp, GUEST_SYSTEM
    controls save_pair
    msr vttbr_el2, x1
    msr hcr_el2, x2
    orr x1, x4, x3              // x4 is the guest's, which was saved last.
    msr mdcr_el2, x1
    msr mdscr_el1, xzr          // The guest's breakpoints and single steps stay with it.
    mov x1, #{CPTR_TEE}
    msr cptr_el2, x1
    mov x1, #{CNTHCTL_TEE}
    msr cnthctl_el2, x1
    adr x1, .Ltee_vectors
    msr vbar_el2, x1
    system load_pair, x0, {SYSTEM}
    load_pair x0, {PSTATE}, spsr_el2, vmpidr_el2
    ldp x30, x1, [x0, #16 * 15]
    msr elr_el2, x1
    general ldp
    ldp x0, x1, [x0]
    eret

// x1: the cause. The thread's x0 and x1 are at sp.
.Lstop:
    ldr x0, [sp, #THREAD]
    general stp
    ldp x2, x3, [sp]
    stp x2, x3, [x0]
    mrs x2, elr_el2
    stp x30, x2, [x0, #16 * 15]
    mrs x2, spsr_el2
    str x2, [x0, #{PSTATE}]
    system save_pair, x0, {SYSTEM}
    mrs x2, cptr_el2
    tbz x2, #{CPTR_TRAP_BIT}, .Lreturn_floating_point
    mov x2, #{CPTR_GUEST}
    msr cptr_el2, x2
1:  system load_pair, sp, GUEST_SYSTEM
    controls load_pair
    mov x2, #{CNTHCTL_GUEST}
    msr cnthctl_el2, x2
    mrs x2, mpidr_el1
    msr vmpidr_el2, x2
    adr x2, ravelin_vectors
    msr vbar_el2, x2
    callee_saved ldp
    add sp, sp, #FRAME
    mov x0, x1
    ret

.Lreturn_floating_point:
    add x2, x0, #{FLOATING_POINT}
    add x3, sp, #GUEST_FP
    exchange_floating_point x2, x3
    b 1b
