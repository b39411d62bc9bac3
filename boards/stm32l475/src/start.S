// The reset handler of the loader and of the kernel: prepares RAM, then calls `start`.
.syntax unified
.section .text.reset, "ax"
.global __kage_reset
.thumb_func
__kage_reset:
    cpsid i
    ldr r0, =__kage_stack_top
    mov sp, r0
    // All of it is written: if the option bytes turn SRAM2's parity check on, reading a word that
    // was never written raises an NMI.
    ldr r0, =__kage_ram_start
    ldr r1, =__kage_ram_end
    movs r2, #0
    movs r3, #0
1:  stmia r0!, {{r2, r3}}
    cmp r0, r1
    blo 1b
    ldr r0, =__data_start
    ldr r1, =__data_end
    ldr r2, =__data_load
2:  cmp r0, r1
    bhs 3f
    ldr r3, [r2], #4
    str r3, [r0], #4
    b 2b
3:  b {start}
.ltorg
