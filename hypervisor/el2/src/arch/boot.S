// Where each core enters the hypervisor: at EL2, with its MMU off.

// Puts sp at the Top of this core's stack. Leaves x0 alone.
.macro take_core
    msr daifset, #0xf
    msr spsel, #1
    address x1, ravelin_vectors
    msr vbar_el2, x1
    mrs x1, mpidr_el1
    ubfx x2, x1, #8, #8
    and x1, x1, #0xff
    add x1, x1, x2, lsl #2
    mov x2, #{STACK_SIZE}
    address x3, __stacks+{TOP}
    madd x1, x1, x2, x3
    mov sp, x1
.endm

// x0: the boot record.
.section .text.entry, "ax"
.global _start
_start:
    relocate
    take_core
    b ravelin_main

.global ravelin_secondary_entry
ravelin_secondary_entry:
    take_core
    address x0, {root}
    ldr x0, [x0]
    bl ravelin_enable_mmu
    b ravelin_secondary
