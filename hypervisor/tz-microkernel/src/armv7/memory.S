@ Copying and clearing, in place of the compiler's routines.

.arm
.text

@ Messages are short and mostly aligned, where the compiler's routine spends more on setting up
@ than on copying. Unaligned words are allowed in the memory that the kernel copies.
.global __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8
.type __aeabi_memcpy, %function
.type __aeabi_memcpy4, %function
.type __aeabi_memcpy8, %function
__aeabi_memcpy:
__aeabi_memcpy4:
__aeabi_memcpy8:
    cmp r2, #32
    bhs 4f
1:  subs r2, r2, #4
    ldrhs r3, [r1], #4
    strhs r3, [r0], #4
    bhi 1b
    bxeq lr
2:  lsls r2, r2, #31
    ldrbcs r3, [r1], #1
    strbcs r3, [r0], #1
    ldrbcs r3, [r1], #1
    strbcs r3, [r0], #1
    ldrbmi r3, [r1]
    strbmi r3, [r0]
    bx lr
4:  orr r3, r0, r1
    tst r3, #3
    bne 1b
    push {{r4-r9}}
5:  ldmia r1!, {{r3-r9, r12}}
    stmia r0!, {{r3-r9, r12}}
    sub r2, r2, #32
    cmp r2, #32
    bhs 5b
    pop {{r4-r9}}
    cmp r2, #0
    bne 1b
    bx lr

@ One small routine in place of the compiler's three.
.global __aeabi_memclr, __aeabi_memclr4, __aeabi_memclr8
.type __aeabi_memclr, %function
.type __aeabi_memclr4, %function
.type __aeabi_memclr8, %function
__aeabi_memclr:
__aeabi_memclr4:
__aeabi_memclr8:
    mov r2, #0
    mov r3, #0
    tst r0, #3
    bne 2f
1:  subs r1, r1, #8
    stmiahs r0!, {{r2, r3}}
    bhs 1b
    add r1, r1, #8
2:  subs r1, r1, #1
    strbhs r2, [r0], #1
    bhs 2b
    bx lr
