// The entry at EL2, and the switch to and from a guest.

.section .text.entry, "ax"
.global _start
_start:
    mov sp, #0x200000
    adr x0, .Lvectors
    msr vbar_el2, x0
    b {main}

// enter(context) runs the guest until an exception, and returns that vector's number.
.global enter
enter:
    .irp n, 19,20,21,22,23,24,25,26,27,28,29,30,0
    str x\n, [sp, #-16]!
    .endr
    ldp x1, x2, [x0, #248]
    ldr x3, [x0, #264]
    msr sp_el1, x1
    msr elr_el2, x2
    msr spsr_el2, x3
    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,0
    ldr x\n, [x0, #8 * \n]
    .endr
    eret

.Lleave:
    ldr x0, [sp, #16]
    .irp n, 2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    str x\n, [x0, #8 * \n]
    .endr
    ldp x2, x3, [sp], #32
    stp x2, x3, [x0]
    mrs x2, sp_el1
    mrs x3, elr_el2
    mrs x4, spsr_el2
    stp x2, x3, [x0, #248]
    str x4, [x0, #264]
    mov x0, x1
    .irp n, 30,29,28,27,26,25,24,23,22,21,20,19
    ldr x\n, [sp], #16
    .endr
    ret

// Where a guest's function returns to.
.global finished
finished:
    hvc #1

.balign 0x800
.Lvectors:
.rept 8
.balign 0x80
    b {fault}
.endr
.irp n, 0,1,2,3
.balign 0x80
    stp x0, x1, [sp, #-16]!
    mov x1, #\n
    b .Lleave
.endr
