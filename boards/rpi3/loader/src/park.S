// Where the other cores wait while the loader hashes, until the spin table names another address.
// They sleep, because in the firmware's loop they would spin under QEMU. The hypervisor wakes them by
// mailbox. They also look every few milliseconds, for an image that only writes the spin table.
.section .text.park, "ax"
.global ravelin_loader_park
ravelin_loader_park:
    mrs x0, mpidr_el1
    and x0, x0, #3
    mov x1, #{LOCAL}
    add x1, x1, x0, lsl #2
    mov w2, #{EL2_TIMER_FIQ}
    str w2, [x1, #{TIMER_CONTROL}]
    lsl x0, x0, #3
    adr x3, ravelin_loader_park
    mrs x4, cntfrq_el0
    lsr x4, x4, #8
    mov x5, #1
1:  msr cnthp_tval_el2, x4
    msr cnthp_ctl_el2, x5
    isb
    wfi
    ldr x2, [x0, #{SPIN_TABLE}]
    cmp x2, x3
    b.eq 1b
    msr cnthp_ctl_el2, xzr
    br x2
