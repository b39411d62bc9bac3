@ Reset, the way into a partition, and the ways back.
@
@ While a partition runs, the monitor's stack pointer holds the address of `pc` in its Frame. A trap
@ stores the registers there, and then returns from the call that entered the partition.

.arm
.arch_extension sec

.equ MONITOR, 0x16
.equ FIQ_MASKED, 1 << 6
.equ FRAME_PC, {FRAME_PC}
.equ KERNEL_SP, {FRAME_KERNEL_SP} - FRAME_PC
.equ GUEST_SCTLR, {FRAME_SCTLR} - FRAME_PC

@ A partition can train the branch predictor to steer the kernel, or the next task (Spectre
@ variant 2). So every trap empties it, before any indirect branch.
.macro save_frame trap
    mcr p15, 0, r0, c7, c5, 6           @ BPIALL, which ignores the register
    isb
    cpsid af
    srsia sp, #MONITOR
    cps #MONITOR
    stmdb sp, {{r0-r14}}^
    mov r0, #\trap
.endm

.section .text.start, "ax"
.global _start
_start:
    cpsid aif, #MONITOR
    mov r2, #{SCR_SECURE}
    mcr p15, 0, r2, c1, c1, 0
    ldr r2, =secure_vectors
    mcr p15, 0, r2, c12, c0, 0          @ VBAR
    ldr r2, =monitor_vectors
    mcr p15, 0, r2, c12, c0, 1          @ MVBAR
    isb
    ldr sp, =__stack_top
    ldr r2, =__bss_start
    ldr r3, =__bss_end
    mov r4, #0
    mov r5, #0
1:  stmia r2!, {{r4, r5}}
    cmp r2, r3
    blo 1b
    b kernel_main

.text
.balign 32
secure_vectors:
    b .
    b undefined
    b task_call
    b prefetch_abort
    b data_abort
    b .
    b .
    b .

monitor_vectors:
    b .
    b .
    b guest_call
    b prefetch_abort
    b data_abort
    b .
    b .
    sub lr, lr, #4
    save_frame {INTERRUPT}
    mrc p15, 0, r1, c1, c1, 0
    tst r1, #1                          @ from a guest?
    bne leave
    mrs r1, spsr
    tst r1, #0xf                        @ from user mode?
    beq leave
    @ A task's trap does not mask FIQs, and this one came before its handler could. Let the
    @ handler go on with them masked: the interrupt stays pending.
    orr r1, r1, #FIQ_MASKED
    str r1, [sp, #4]
    b resume

task_call:
    save_frame {CALL}
    ldr sp, [sp, #KERNEL_SP]
    pop {{r4-r11, pc}}

guest_call:
    save_frame {CALL}
    mrc p15, 0, r1, c1, c0, 0
    str r1, [sp, #GUEST_SCTLR]
leave:
    mov r1, #{SCR_SECURE}
    mcr p15, 0, r1, c1, c1, 0
    isb
    ldr sp, [sp, #KERNEL_SP]
    pop {{r4-r11, pc}}

undefined:
    sub lr, lr, #4
    save_frame {UNDEFINED}
    b fault
prefetch_abort:
    sub lr, lr, #4
    save_frame {PREFETCH_ABORT}
    b fault
data_abort:
    sub lr, lr, #8
    save_frame {DATA_ABORT}
fault:
    ldr r1, [sp, #4]
    and r1, r1, #0x1f
    cmp r1, #MONITOR
    bne leave
    ldr r0, [sp]
    ldr sp, =__stack_top
    b kernel_abort

@ Both are fn(*mut Frame) -> Trap.
.global enter_guest, enter_task
enter_guest:
    mov r1, #{SCR_GUEST}
    mcr p15, 0, r1, c1, c1, 0
enter_task:
    push {{r4-r11, lr}}
    str sp, [r0, #FRAME_PC + KERNEL_SP]
    add sp, r0, #FRAME_PC
    clrex
resume:
    ldmdb sp, {{r0-r14}}^
    rfeia sp

@ Takes a pending asynchronous abort through a vector that only carries on.
.balign 32
.global absorb_asynchronous_abort
absorb_asynchronous_abort:
    mov r1, lr
    adr r0, absorb_asynchronous_abort
    b 1f
    b .
    b 2f                                @ the data abort's vector
1:  mcr p15, 0, r0, c12, c0, 1
    isb
    cpsie a
    isb
2:  cpsid a
    ldr r0, =monitor_vectors
    mcr p15, 0, r0, c12, c0, 1
    isb
    bx r1
