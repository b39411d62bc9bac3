// The reset handler of the loader and of the kernel: prepares RAM, then calls `start`.
.syntax unified
.section .text.reset, "ax"
.global __kage_reset
.thumb_func
__kage_reset:
    cpsid i
    ldr r0, =__kage_stack_top
    mov sp, r0
    ldr r0, =__data_start
    ldr r1, =__data_end
    ldr r2, =__data_load
    ldr r4, =__bss_end
1:  cmp r0, r4
    bhs 2f
    movs r3, #0
    cmp r0, r1
    it lo
    ldrlo r3, [r2], #4
    str r3, [r0], #4
    b 1b
2:  b {start}
.ltorg
