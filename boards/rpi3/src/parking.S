// Where the guest's other cores wait, at EL1, for an address to appear at the one in register 5.
// They sleep between the hypervisor's ticks: `wfe` would spin under QEMU.

.section .parking, "ax"
.global ravelin_parking
ravelin_parking:
1:  wfi
    ldr x4, [x5]
    cbz x4, 1b
    br x4

// The same in A32, on a mailbox, which the core clears. This assembler knows only A64.
.org ravelin_parking + {PARKING_32}
    .word 0xe320f003            // 1: wfi
    .word 0xe5954000            //    ldr r4, [r5]
    .word 0xe3540000            //    cmp r4, #0
    .word 0x0afffffb            //    beq 1b
    .word 0xe5854000            //    str r4, [r5]
    .word 0xe12fff14            //    bx r4
