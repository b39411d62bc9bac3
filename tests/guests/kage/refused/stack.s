@ Never hardened: each function but main lets sp drift, by steps that are harmless alone.
.include "labelled.inc"

.macro drifts name, step:vararg
labelled \name
1:  \step
    b 1b
.endm

.global main
labelled main
    sub sp, #8
    cmp r0, #0
    itt ne
    addne sp, #8
    bxne lr
    add sp, #8
    bx lr
drifts subtracts, sub sp, #4
drifts subtracts_much, sub sp, #0x10000
drifts adds_twelve_bits, addw sp, sp, #4092
drifts pops, pop {r0}
drifts pops_high_registers, pop {r0, r8}
drifts pops_floats, vpop {s0}
drifts loads, ldr r0, [sp, #-4]!
drifts loads_pairs, ldrd r0, r1, [sp], #8
labelled returns_lower
    sub sp, #8
    bx lr
labelled returns_lower_from_a_frame
    str lr, [r9, #-4]!
    sub sp, #8
    ldr pc, [r9], #4
labelled recurses_without_the_shadow_stack
    sub sp, #8
    bl recurses_without_the_shadow_stack
    udf #1
labelled recurses_with_large_frames
    str lr, [r9, #-4]!
    sub sp, #0x18000
    bl recurses_with_large_frames
    add sp, #0x18000
    ldr pc, [r9], #4
labelled changes_the_flags_in_between
    sub sp, #8
    ittt ne
    addne sp, #8
    cmpne r0, #0
    bxne lr
    add sp, #8
    bx lr
