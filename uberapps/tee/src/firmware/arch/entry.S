// A thread's first instructions, the way into and out of a TA, and copies that survive a fault.

.section .text.entry, "ax"
.global _start
_start:
    ldr x15, ={MAIR}
    msr mair_el1, x15
    ldr x15, ={TCR}
    msr tcr_el1, x15
    ldr x15, =kernel_root
    msr ttbr0_el1, x15
    ldr x15, =vectors
    msr vbar_el1, x15
    msr cpacr_el1, xzr
    msr tpidrro_el0, xzr
    mov x15, #{CNTKCTL}
    msr cntkctl_el1, x15
    msr spsel, #1
    isb
    ldr x15, ={SCTLR}
    msr sctlr_el1, x15
    isb
    // The stacks are at the top of memory, thread 0's last.
    ldr x15, ={BASE}
    add x15, x15, x10
    ldr x14, ={STACK_SIZE}
    msub x15, x8, x14, x15
    // The thread's `Start` stays at the top of its stack, and TPIDR_EL1 points to it.
    sub sp, x15, #112
    stp x0, x1, [sp]
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
    stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80]
    stp x12, x13, [sp, #96]
    mov x0, sp
    msr tpidr_el1, x0
    b thread_main
.ltorg

.text
.balign 2048
vectors:
.rept 4
    b {fatal}
    .balign 128
.endr
    // A fault in a copy makes it return false.
    mrs x9, elr_el1
    adr x10, copies_start
    adr x11, copies_end
    cmp x9, x10
    ccmp x9, x11, #2, hs
    b.hs {fatal}
    mov x0, #0
    msr elr_el1, x30
    eret
    .balign 128
.rept 3
    b {fatal}
    .balign 128
.endr
    // From a TA in AArch64, then from one in AArch32.
.rept 2
    b leave_user
    .balign 128
.rept 3
    b {fatal}
    .balign 128
.endr
.endr

// Loads or stores registers in pairs, `step` bytes apart.
.macro pairs operation, base, step, offset, first, second, rest:vararg
    \operation \first, \second, [\base, #\offset]
    .ifnb \rest
    pairs \operation, \base, \step, (\offset + \step), \rest
    .endif
.endm
.macro kept operation
    pairs \operation, sp, 16, 16, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30
.endm
.macro user operation
    pairs \operation, x0, 16, 16, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15
    pairs \operation, x0, 16, 128, x16, x17, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29
.endm

// Runs the TA from the `Registers` at x0 until its next exception.
.global enter_user
enter_user:
    str x0, [sp, #-112]!
    kept stp
    ldp x30, x1, [x0, #240]
    ldp x2, x3, [x0, #256]
    msr sp_el0, x1
    msr elr_el1, x2
    msr spsr_el1, x3
    // Cortex-A53 erratum 845719: without this write, a load in AArch32 may read wrong data.
    tbz x3, #4, 1f
    msr contextidr_el1, xzr
1:
    user ldp
    ldp x0, x1, [x0]
    eret
    dsb nsh
    isb

leave_user:
    str x0, [sp, #8]
    ldr x0, [sp]
    user stp
    ldr x2, [sp, #8]
    stp x2, x1, [x0]
    mrs x1, sp_el0
    mrs x2, elr_el1
    mrs x3, spsr_el1
    stp x30, x1, [x0, #240]
    stp x2, x3, [x0, #256]
    kept ldp
    add sp, sp, #112
    ret

// Copies x2 bytes from x1 to x0. LDTR and STTR have a TA's rights, not ours.
.macro copy name, load, store
.global \name
\name:
    subs x2, x2, #32
    b.lo 2f
1:  \load x3, [x1]
    \load x4, [x1, #8]
    \load x5, [x1, #16]
    \load x6, [x1, #24]
    \store x3, [x0]
    \store x4, [x0, #8]
    \store x5, [x0, #16]
    \store x6, [x0, #24]
    add x0, x0, #32
    add x1, x1, #32
    subs x2, x2, #32
    b.hs 1b
2:  adds x2, x2, #24
    b.lo 4f
3:  \load x3, [x1]
    \store x3, [x0]
    add x0, x0, #8
    add x1, x1, #8
    subs x2, x2, #8
    b.hs 3b
4:  adds x2, x2, #8
    b.eq 6f
5:  \load\()b w3, [x1]
    \store\()b w3, [x0]
    add x0, x0, #1
    add x1, x1, #1
    subs x2, x2, #1
    b.ne 5b
6:  mov x0, #1
    ret
.endm

copies_start:
    copy copy_guest, ldr, str
    copy copy_from_user, ldtr, str
    copy copy_to_user, ldr, sttr
copies_end:

.arch_extension fp
.arch_extension simd
.macro floats operation
    pairs \operation, x0, 32, 16, q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14, q15
    pairs \operation, x0, 32, 272, q16, q17, q18, q19, q20, q21, q22, q23, q24, q25, q26, q27, q28, q29, q30, q31
.endm

.global save_floats
save_floats:
    mrs x1, fpcr
    mrs x2, fpsr
    stp x1, x2, [x0]
    floats stp
    ret

.global load_floats
load_floats:
    ldp x1, x2, [x0]
    msr fpcr, x1
    msr fpsr, x2
    floats ldp
    ret

// The kernel's tables are ready in the image, so that nothing is written with the caches off.
.macro entries count, first, step
    .set address, \first
    .rept \count
    .quad address
    .set address, address + \step
    .endr
.endm

.section .data.tables, "aw"
.balign 4096
.global kernel_root, kernel_pages
kernel_root:
    .fill {BASE} >> 30, 8, 0
    .quad kernel_blocks + {TABLE}
    .fill ({GUEST_WINDOW} >> 30) - ({BASE} >> 30) - 1, 8, 0
    entries {GUEST_GIBIBYTES}, {KERNEL_BLOCK}, (1 << 30)
.balign 4096
kernel_blocks:
    .fill ({BASE} >> 21) & 511, 8, 0
    .quad kernel_pages + {TABLE}
    entries (511 - (({BASE} >> 21) & 511)), ({BASE} + (1 << 21) + {KERNEL_BLOCK}), (1 << 21)
kernel_pages:
    entries 512, ({BASE} + {KERNEL_PAGE}), 4096
