@ Never hardened: each function breaks one of the scanner's rules.
.include "labelled.inc"

.macro check_label scratch, target
    ldr \scratch, [\target, #-5]
    cmp \scratch, #0xb7b7b7b7
    beq 1f
    udf #0x10
1:
.endm

.global main
labelled main
    str lr, [r9, #-4]!
    bl plain_store
    ldr pc, [r9], #4
labelled plain_store
    str r0, [r1]
labelled float_store
    vpush {s16}
labelled unchecked_exclusive_store
    strex r2, r0, [r1]
labelled masks_interrupts
    cpsid i
labelled writes_basepri
    msr basepri, r0
labelled hides_a_label
    bx lr
    .word 0xb7b7b7b7
    nop
labelled enters_a_gate_late
    b kage_any_put + 2
labelled calls_as_the_kernel
    b kage_kernel_wake
labelled unchecked_call
    blx r0
labelled skips_a_check
    cbz r1, 1f
    check_label ip, r0
    bx r0
labelled returns_from_the_stack
    pop {pc}
labelled returns_through_a_loaded_register
    ldr lr, [sp]
    bx lr
labelled saves_a_forged_address
    mov lr, r0
    str lr, [r9, #-4]!
labelled moves_the_shadow_stack
    add r9, #8
labelled returns_too_far
    ldr pc, [r9], #4
labelled pops_other_than_it_pushed
    stmdb r9!, {r4, r5, lr}
    ldmia r9!, {r4, pc}
labelled unchecked_stack_pointer
    mov sp, r0
labelled jumps_into_data
    b.w constant
labelled uses_a_coprocessor
    mcr p1, 0, r0, c0, c0, 0

.section .rodata
constant:
    .word 0
