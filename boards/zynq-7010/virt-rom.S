/* A boot ROM for QEMU's `virt`, whose secure RAM cannot be loaded from outside. The tool appends
 * records of an address, a size and that many bytes. The last has no bytes, and is the entry point. */

    .arm
    .global _start
_start:
    adr r0, records
1:  ldmia r0!, {r1, r2}
    cmp r2, #0
    bxeq r1
2:  ldr r3, [r0], #4
    str r3, [r1], #4
    subs r2, r2, #4
    bhi 2b
    b 1b
records:
