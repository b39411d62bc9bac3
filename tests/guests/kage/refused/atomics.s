@ Exclusive stores whose check tests another address, or can be passed by.
.include "labelled.inc"

.global main
labelled main
    ldrt r2, [r1, #8]
    strex r2, r0, [r1, #8]
    addw r2, r1, #1020
    ldrt r2, [r2]
    strex r2, r0, [r1, #1020]
    bx lr
labelled other_offset
    ldrt r2, [r1]
    strex r2, r0, [r1, #8]
labelled other_base
    ldrt r2, [r3]
    strex r2, r0, [r1]
labelled privileged_load
    ldr.w r2, [r1]
    strex r2, r0, [r1]
labelled load_replaces_the_base
    ldrt r1, [r1]
    strex r2, r0, [r1]
labelled other_sum
    addw r2, r1, #1020
    ldrt r2, [r2, #4]
    strex r2, r0, [r1, #1020]
labelled conditional_load
    it eq
    ldrteq r2, [r1]
    strex r2, r0, [r1]
labelled skips_the_load
    b 1f
    ldrt r2, [r1]
1:  strex r2, r0, [r1]
