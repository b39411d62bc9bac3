// setjmp and longjmp. A jmp_buf is writable, so it holds only the address of a record and the FPU's
// registers. The record lies on the shadow stack, just below its caller's frame, in a list that
// starts in the task's context. The scanner sees to it that a function which may have records
// releases them before it leaves, so every record in the list belongs to a running function.
//
// These use no stack, and only the running task touches its list, so they need no mask.

.syntax unified
.fpu fpv4-sp-d16

// A record: the one before it, the jmp_buf, sp, r4-r8, r10, r11, and where setjmp returns to.
.equ RECORD_BUFFER, 4
.equ RECORD_PC, 40
.equ RECORD_SIZE, 44

.section .text.gates, "ax"

.macro running_context into
    ldr \into, ={kernel}
    ldr \into, [\into, #{current}]
.endm

// A jump out of a nested handler would skip an exception's return.
.macro refuse_handlers
    mrs r2, ipsr
    cbz r2, 9f
    udf #{jump_in_handler}
9:
.endm

// Hardened code's `bl setjmp` comes here. It returns with r9 below the record.
.global kage_frame_setjmp
.thumb_func
kage_frame_setjmp:
    refuse_handlers
    running_context ip
    // A setjmp in a loop uses its record again. The caller's records are those that start at r9.
    ldr r1, [ip, #{jumps}]
    mov r2, r9
1:  cmp r1, r2
    bne 2f
    ldr r3, [r2, #RECORD_PC]
    cmp r3, lr
    itt eq
    ldreq r3, [r2, #RECORD_BUFFER]
    cmpeq r3, r0
    beq 3f
    ldr r1, [r2]
    adds r2, #RECORD_SIZE
    b 1b
    // In two steps, neither of which can pass over the guard.
2:  str r0, [r9, #-20]!
    ldr r1, [ip, #{jumps}]
    str r1, [r9, #20 - RECORD_SIZE]!
    str r9, [ip, #{jumps}]
    mov r2, r9
3:  mov r3, sp
    adds r1, r2, #RECORD_BUFFER
    stm r1, {{r0, r3-r8, r10, r11, lr}}
    strt r2, [r0]
    .irp number, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    vmov r1, s\number
    strt r1, [r0, #4 * (\number - 15)]
    .endr
    movs r0, #0
    bx lr

// Takes the caller's records off the shadow stack. It changes only r9, ip and the flags.
.global kage_frame_release
.thumb_func
kage_frame_release:
    running_context ip
    ldr ip, [ip, #{jumps}]
    cmp ip, r9
    it ne
    bxne lr
    // r0 waits in the record, which is done with.
    str r0, [r9, #RECORD_BUFFER]
    running_context ip
    ldr r0, [r9]
    str r0, [ip, #{jumps}]
    ldr r0, [r9, #RECORD_BUFFER]
    add r9, #RECORD_SIZE
    b kage_frame_release

// Resumes at the record that the jmp_buf at r0 names, with r1 as setjmp's result.
.global kage_task_longjmp
.thumb_func
kage_task_longjmp:
    refuse_handlers
    running_context ip
    ldr r2, [r0]
    ldr r3, [ip, #{jumps}]
1:  cbz r3, 4f
    cmp r3, r2
    beq 2f
    ldr r3, [r3]
    b 1b
    // The record's function keeps its newer records too. They lie just below, in the list's order.
2:  ldr r3, [ip, #{jumps}]
    mov r4, r3
3:  cmp r3, r2
    beq 5f
    add r5, r3, #RECORD_SIZE
    ldr r3, [r3]
    cmp r3, r5
    it ne
    movne r4, r3
    b 3b
4:  udf #{bad_jump}
5:  str r4, [ip, #{jumps}]
    mov r9, r4
    adds r0, #4
    vldm r0, {{s16-s31}}
    adds r2, #RECORD_BUFFER
    ldm r2, {{r0, r3-r8, r10, r11, lr}}
    mov sp, r3
    movs r0, r1
    it eq
    moveq r0, #1
    bx lr
.ltorg
