/* Reset and the vectors of a FreeRTOS guest. */

    .arm
    .section .text.start, "ax"
    .global _start
_start:
    b reset
    b undefined
    b FreeRTOS_SWI_Handler
    b prefetch_abort
    b data_abort
    b .
    b FreeRTOS_IRQ_Handler
    b .

/* r0 and r1 are the kernel's arguments for board_start. */
reset:
    ldr r2, =_start
    mcr p15, 0, r2, c12, c0, 0          /* VBAR */
    mov r2, #0xf << 20
    mcr p15, 0, r2, c1, c0, 2           /* CPACR: the FPU */
    isb
    mov r2, #1 << 30
    vmsr fpexc, r2
    cps #0x12
    ldr sp, =irq_stack_top
    cps #0x13
    ldr sp, =supervisor_stack_top
    b board_start

undefined:
    mov r0, #1
    b 1f
prefetch_abort:
    mov r0, #3
    b 1f
data_abort:
    mov r0, #4
1:  ldr sp, =fault_stack_top
    b board_fault

    .bss
    .balign 8
    .space 256
irq_stack_top:
    .space 4096
fault_stack_top:
    .space 16384
supervisor_stack_top:
