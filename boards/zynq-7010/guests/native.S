/* For `run --native`: gives a guest the whole machine, in the non-secure state so that it sees the
 * same interrupt controller. The tool defines ENTRY and FREQUENCY. */

    .arm
    .arch_extension sec
    .global _start
_start:
    b 1f
    b .
    mvn r0, #0                          /* every call is unknown */
    movs pc, lr

1:  cps #0x16
    adr r0, _start
    mcr p15, 0, r0, c12, c0, 1          /* MVBAR */
    mov r0, #0b11 << 10
    mcr p15, 0, r0, c1, c1, 2           /* NSACR: the FPU */
    ldr r0, =0xf8f01080                 /* every interrupt in group 1 */
    mvn r1, #0
    str r1, [r0]
    str r1, [r0, #4]
    str r1, [r0, #8]
    ldr r0, =0xf8f00104                 /* the priority mask */
    str r1, [r0]
    mov r0, #1
    mcr p15, 0, r0, c1, c1, 0           /* SCR */
    mov r0, #0
    ldr r1, =FREQUENCY
    ldr lr, =ENTRY
    msr spsr_fsxc, #0x93                /* supervisor mode, IRQs masked */
    movs pc, lr
