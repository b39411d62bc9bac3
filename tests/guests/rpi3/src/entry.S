// A test guest's header, its cores' entry, and its vectors.

.section .text.entry, "ax"
.global _start
_start:
    b 1f
    .word 0
    .quad 0x80000, __image_size, 0, 0, 0, 0
    .ascii "ARM\x64"
    .word 0

1:  ldr x1, =__bss_start
    ldr x2, =__bss_end
2:  stp xzr, xzr, [x1], #16
    cmp x1, x2
    b.lo 2b
.global guest_core_entry
guest_core_entry:
    mrs x1, mpidr_el1
    and x1, x1, #3
    ldr x2, =__image_end
    sub x2, x2, x1, lsl #16
    mov sp, x2
    adr x2, .Lvectors
    msr vbar_el1, x2
    isb
    b {start}
.ltorg

// An exception leaves its syndrome in TPIDR_EL1, and skips the instruction. After a failed fetch
// it returns to the caller.
.balign 0x800
.Lvectors:
.rept 16
.balign 0x80
    stp x0, x1, [sp, #-16]!
    mrs x0, esr_el1
    msr tpidr_el1, x0
    ubfx x0, x0, #27, #5
    mrs x1, elr_el1
    add x1, x1, #4
    sub x0, x0, #0x10
    cmp x0, #0
    csel x1, x30, x1, eq
    msr elr_el1, x1
    ldp x0, x1, [sp], #16
    eret
.endr
