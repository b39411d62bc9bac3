// Exception entries. The processor pushes r0-r3, r12, lr, pc and xPSR, and for code that uses the
// FPU s0-s15 and FPSCR, on a stack that untrusted code can write. So before any untrusted code
// runs, that frame is copied to protected RAM, and it is written afresh before the return.

.syntax unified
.fpu fpv4-sp-d16

.equ ICSR, 0xe000ed04
.equ PENDSVSET, 1 << 28
.equ MPU_RBAR, 0xe000ed9c
.equ STIR, 0xe000ef00
.equ FROM_TASK, 1 << 2          // bits of EXC_RETURN
.equ WITHOUT_FPU, 1 << 4
.equ FRAME_PC, 24
.equ FRAME_S0, 32
.equ FRAME_FPSCR, 96
.equ FIRST_INTERRUPT, 16

.section .vectors.kernel, "a"
.global __kernel_vectors
__kernel_vectors:
    .reloc ., R_ARM_NONE, kage_any_yield // keeps the gates, which only programs call
    // The reset handler sets its own stack. A boot ROM that looks for a stack pointer here finds
    // none, and so never starts this kernel without the loader.
    .word 0, __kage_reset
    .word non_maskable
    .rept 11                    // the faults and SVC
    .word fault
    .endr
    .word context_switch, system_tick
    .rept {interrupts}
    .word dispatch
    .endr

.section .text.exceptions, "ax"

// Returns from an exception with no instruction at which another could come in between.
.macro return_masked
    dsb
    cpsid f                     // the return clears this mask
    cpsie i
    bx lr
.endm

// Loads the three regions at \from. Changes r4-r10.
.macro load_regions from
    ldmia \from!, {{r4-r9}}
    ldr r10, =MPU_RBAR
    stm r10, {{r4-r9}}
.endm

.thumb_func
context_switch:
.Lcontext_switch:
    cpsid i
    ldr r2, ={kernel}
    ldr r2, [r2, #{current}]
    mrs r0, psp
    stmia r2!, {{r0, r4-r11, lr}}
    ldm r0, {{r4-r11}}
    stmia r2!, {{r4-r11}}
    tst lr, #WITHOUT_FPU
    beq .Lsave_task_fpu
.Lchoose:
    bl {switch}
    ldr r2, [r0]
    msr psp, r2
    add r1, r0, #40
    ldmia r1!, {{r4-r11}}
    stm r2, {{r4-r11}}
    load_regions r1
    ldm r0, {{r0, r4-r11, lr}}
    tst lr, #WITHOUT_FPU
    beq .Lrestore_task_fpu
    return_masked
.Lsave_task_fpu:
    adds r2, #24                // past the regions
    add r1, r0, #FRAME_S0
    vldm r1, {{s0-s15}}
    vstmia r2!, {{s0-s31}}
    ldr r1, [r0, #FRAME_FPSCR]
    str r1, [r2]
    b .Lchoose
.Lrestore_task_fpu:
    vldmia r1!, {{s0-s31}}
    ldr r1, [r1]
    str r1, [r0, #FRAME_FPSCR]
    adds r0, #FRAME_S0
    vstm r0, {{s0-s15}}
    return_masked

// Runs an untrusted handler, with the interrupted state on the handlers' shadow stack.
.thumb_func
dispatch:
.Ldispatch:
    cpsid i
    tst lr, #FROM_TASK
    beq .Lnested
    mrs r0, psp
    ldr r2, ={kernel}
    ldr r1, [r2, #{current}]
    ldrd r1, r3, [r1, #{stack}]
    cmp r0, r1
    it hs
    cmphs r3, r0
    blo fault                   // the frame is outside the task's stack
    addw r2, r2, #{handlers}
    ldr r3, [r2, #{shadow} + 4]
    stmdb r3!, {{r4-r11}}
    adds r2, #{regions}
    load_regions r2
    dsb
    b .Lsave_frame
.Lnested:
    // An entry that was preempted before its first instruction has not saved its frame yet. Pend
    // this interrupt again and return, still masked: it is taken once that frame is safe.
    mov r0, sp
    ldr r1, [r0, #FRAME_PC]
    adr r2, .Ldispatch
    cmp r1, r2
    itt ne
    adrne r2, .Lcontext_switch
    cmpne r1, r2
    beq .Ldefer
    // Leave room for a push that was interrupted half way. The load faults if that is the guard.
    sub r3, r9, #32
    ldr r1, [r3]
    stmdb r3!, {{r4-r11}}
.Lsave_frame:
    ldm r0, {{r4-r11}}
    stmdb r3!, {{r4-r11}}
    tst lr, #WITHOUT_FPU
    bne 1f
    add r1, r0, #FRAME_S0
    vldm r1, {{s0-s15}}
    vstmdb r3!, {{s24-s31}}     // in pieces that cannot step over the guard
    vstmdb r3!, {{s16-s23}}
    vstmdb r3!, {{s8-s15}}
    vstmdb r3!, {{s0-s7}}
    ldr r1, [r0, #FRAME_FPSCR]
    str r1, [r3, #-4]!
1:  mrs r1, basepri
    mov r2, sp
    stmdb r3!, {{r0-r2, lr}}
    mov r9, r3
    mrs r0, ipsr
    ldr r1, =__kage_program - 4 * FIRST_INTERRUPT
    ldr r1, [r1, r0, lsl #2]
    cpsie i
    blx r1
    cpsid i
    mov r3, r9
    ldmia r3!, {{r0-r2, lr}}
    msr basepri, r1
    mov sp, r2
    tst lr, #WITHOUT_FPU
    bne 2f
    ldr r1, [r3], #4
    str r1, [r0, #FRAME_FPSCR]
    vldmia r3!, {{s0-s31}}
    add r1, r0, #FRAME_S0
    vstm r1, {{s0-s15}}
2:  ldmia r3!, {{r4-r11}}
    stm r0, {{r4-r11}}
    tst lr, #FROM_TASK
    beq 3f
    ldr r2, ={kernel}
    ldr r2, [r2, #{current}]
    adds r2, #{regions}
    load_regions r2
3:  ldm r3, {{r4-r11}}
    return_masked
.Ldefer:
    mrs r0, ipsr
    subs r0, #FIRST_INTERRUPT
    ldr r1, =STIR
    str r0, [r1]
    dsb
    bx lr

// No untrusted code can preempt these three, so their frames need no copy.
.thumb_func
system_tick:
    mov r1, sp
    ldr r0, =__kage_stack_top
    mov sp, r0
    push {{r1, lr}}
    mrs r0, psp
    bl {tick}
    pop {{r1, lr}}
    mov sp, r1
    bx lr

// The board's __kage_recover_from_nmi says whether the interrupted code may go on. It can preempt
// the kernel anywhere, so it has a stack of its own and gets none of the kernel's state.
.thumb_func
non_maskable:
    mov r1, sp
    ldr r0, =__kage_nmi_stack_top
    mov sp, r0
    push {{r1, lr}}
    bl __kage_recover_from_nmi
    pop {{r1, lr}}
    mov sp, r1
    cbz r0, .Lfault
    // The frame was pushed with privilege, so it must lie in the stack that was running.
    ldr r2, ={kernel}
    tst lr, #FROM_TASK
    itte ne
    mrsne r1, psp
    ldrne r2, [r2, #{current}]
    addweq r2, r2, #{handlers}
    ldrd r2, r3, [r2, #{stack}]
    cmp r1, r2
    it hs
    cmphs r3, r1
    it hi
    bxhi lr
    // Or in one of the kernel's own, which come first in its RAM.
    ldr r2, =__kage_ram_start
    ldr r3, =__kage_fault_stack_top
    cmp r1, r2
    it hs
    cmphs r3, r1
    bls .Lfault
    bx lr

.thumb_func
fault:
.Lfault:
    mov r1, sp
    ldr r0, =__kage_fault_stack_top
    mov sp, r0
    push {{r1, r4-r11, lr}}
    mov r0, sp
    bl {fault}
    pop {{r1, r4-r11, lr}}
    mov sp, r1
    bx lr

.global __kage_enter_main
.thumb_func
__kage_enter_main:
    msr psp, r1
    mov r9, r2
    movs r2, #2                 // privileged, on the process stack
    msr control, r2
    isb
    msr msp, r3
    ldr lr, =__kage_task_returned
    cpsie i
    bx r0

// A task begins here, with its function in r4 and its context in r5. It fills its own stack, so
// that no interrupt waits for that. The stack's size is a multiple of eight.
.global __kage_enter_task
.thumb_func
__kage_enter_task:
    ldrd r1, r2, [r5, #{stack}]
    mov r3, #{fill}
1:  strt r3, [r1]
    strt r3, [r1, #4]
    adds r1, #8
    cmp r1, r2
    blo 1b
    str r3, [r5, #{filled}]
    blx r4

.global __kage_task_returned
.thumb_func
__kage_task_returned:
    udf #{task_returned}
.ltorg

// Calls r2(r0, r1) afresh on the stacks of the context at r3, then halts.
.global __kage_enter_hook
.thumb_func
__kage_enter_hook:
    movs r4, #{most_urgent}
    msr basepri, r4
    ldr r4, [r3, #{stack} + 4]
    mov sp, r4
    add ip, r3, #{regions}
    load_regions ip
    dsb
    isb
    ldr r9, [r3, #{shadow} + 4]
    blx r2
    movs r0, #{violation_status}
    b kage_any_exit
.ltorg

// Three gates that need no stack, and so no mask.
.section .text.gates, "ax"

.global kage_any_yield
.thumb_func
kage_any_yield:
    ldr r0, =ICSR
    mov r1, #PENDSVSET
    str r1, [r0]
    dsb
    isb
    bx lr

// Sets BASEPRI, but never so as to mask a trusted exception, and returns the old value.
.global kage_any_mask
.thumb_func
kage_any_mask:
    ands r1, r0, #0xf0
    mrs r0, basepri
    cmp r1, #{most_urgent} - 0x10
    it eq
    moveq r1, #{most_urgent}
    msr basepri, r1
    isb
    bx lr

// The same, but it never unmasks anything.
.global kage_any_raise_mask
.thumb_func
kage_any_raise_mask:
    and r1, r0, #0xf0
    mrs r0, basepri
    cmp r1, #{most_urgent} - 0x10
    it eq
    moveq r1, #{most_urgent}
    msr basepri_max, r1
    isb
    bx lr
.ltorg
