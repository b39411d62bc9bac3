// Turning EL2's MMU and caches on and off.

// x0: the root table.
.section .text.ravelin_enable_mmu, "ax"
.global ravelin_enable_mmu
ravelin_enable_mmu:
    msr ttbr0_el2, x0
    ldr x0, ={MAIR}
    msr mair_el2, x0
    ldr x0, ={TCR}
    msr tcr_el2, x0
    isb
    tlbi alle2
    ic iallu
    dsb sy
    isb
    ldr x0, ={SCTLR_ON}
    msr sctlr_el2, x0
    isb
    ret
.ltorg

// Turns them off, and jumps to x1 with x0 as it is.
.section .text.ravelin_leave, "ax"
.global ravelin_leave
ravelin_leave:
    ldr x2, ={SCTLR_OFF}
    msr sctlr_el2, x2
    isb
    ic iallu
    dsb sy
    isb
    br x1
.ltorg
