@ A guest's processor state, beyond its Frame. Each routine takes the address of its record.

.arm

.equ MONITOR, 0x16
.equ COUNTERS, 6

.equ FIQ, 0x11
.equ IRQ, 0x12
.equ SUPERVISOR, 0x13
.equ ABORT, 0x17
.equ UNDEFINED, 0x1b

@ The modes' own registers are not banked by world. A task's traps overwrite the SPSR and LR of
@ three modes, and only another guest changes the rest.
.text
.global save_mode_registers, load_mode_registers
save_mode_registers:
    .irp mode, SUPERVISOR, ABORT, UNDEFINED
        cps #\mode
        mrs r1, spsr
        stmia r0!, {{r1, lr}}
    .endr
    cps #MONITOR
    mrc p15, 0, r1, c1, c0, 2           @ CPACR
    mrc p15, 0, r2, c9, c14, 0          @ PMUSERENR
    mrc p14, 6, r3, c0, c0, 0           @ TEECR
    stmia r0, {{r1-r3}}
    @ Those would open the guest's FPU, counters and ThumbEE register to tasks.
    mov r1, #0
    mov r2, #0
    mov r3, #1
    b 1f

load_mode_registers:
    .irp mode, SUPERVISOR, ABORT, UNDEFINED
        cps #\mode
        ldmia r0!, {{r1, lr}}
        msr spsr_fsxc, r1
    .endr
    cps #MONITOR
    ldmia r0, {{r1-r3}}
1:  mcr p15, 0, r1, c1, c0, 2
    mcr p15, 0, r2, c9, c14, 0
    mcr p14, 6, r3, c0, c0, 0
    bx lr

.macro each_system_register move
    .ifc \move, mcr
        ldmia r0!, {{r1-r10}}
    .endif
    \move p15, 0, r1, c1, c0, 0         @ SCTLR
    \move p15, 2, r2, c0, c0, 0         @ CSSELR
    \move p15, 0, r3, c2, c0, 2         @ TTBCR
    \move p15, 0, r4, c2, c0, 0         @ TTBR0
    \move p15, 0, r5, c2, c0, 1         @ TTBR1
    \move p15, 0, r6, c3, c0, 0         @ DACR
    \move p15, 0, r7, c5, c0, 0         @ DFSR
    \move p15, 0, r8, c5, c0, 1         @ IFSR
    \move p15, 0, r9, c6, c0, 0         @ DFAR
    \move p15, 0, r10, c6, c0, 2        @ IFAR
    .ifc \move, mrc
        stmia r0!, {{r1-r10}}
    .endif
    .ifc \move, mcr
        ldmia r0!, {{r1-r9}}
    .endif
    \move p15, 0, r1, c7, c4, 0         @ PAR
    \move p15, 0, r2, c10, c2, 0        @ PRRR
    \move p15, 0, r3, c10, c2, 1        @ NMRR
    \move p15, 0, r4, c12, c0, 0        @ VBAR
    \move p15, 0, r5, c13, c0, 1        @ CONTEXTIDR
    \move p15, 0, r6, c13, c0, 2        @ TPIDRURW
    \move p15, 0, r7, c13, c0, 3        @ TPIDRURO
    \move p15, 0, r8, c13, c0, 4        @ TPIDRPRW
    \move p14, 6, r9, c1, c0, 0         @ TEEHBR
    .ifc \move, mrc
        stmia r0!, {{r1-r9}}
    .endif
.endm

.macro save coprocessor, op1, crn, crm, op2
    mrc \coprocessor, \op1, r1, \crn, \crm, \op2
    str r1, [r0], #4
.endm

.macro load coprocessor, op1, crn, crm, op2
    ldr r1, [r0], #4
    mcr \coprocessor, \op1, r1, \crn, \crm, \op2
.endm

.macro each_counter action
    mov r2, #COUNTERS - 1
1:  mcr p15, 0, r2, c9, c12, 5
    isb
    \action p15, 0, c9, c13, 1          @ PMXEVTYPER
    \action p15, 0, c9, c13, 2          @ PMXEVCNTR
    subs r2, r2, #1
    bpl 1b
    \action p15, 0, c9, c13, 0          @ PMCCNTR
.endm

@ Selects the non-secure copies of banked registers.
.macro begin
    push {{r4-r10, lr}}
    mov r1, #{SCR_GUEST}
    mcr p15, 0, r1, c1, c1, 0
    isb
.endm

.global save_system_registers, load_system_registers
save_system_registers:
    .irp mode, SUPERVISOR, ABORT, UNDEFINED, IRQ, FIQ
        cps #\mode
        str sp, [r0], #4
    .endr
    mrs r1, spsr
    stmia r0!, {{r1, r8-r12, lr}}
    cps #IRQ
    mrs r1, spsr
    stmia r0!, {{r1, lr}}
    cps #MONITOR
    begin
    each_system_register mrc
    mrc p15, 0, r3, c9, c12, 1          @ PMCNTENSET
    mrc p15, 0, r12, c9, c12, 5         @ PMSELR
    mvn r1, #0
    mcr p15, 0, r1, c9, c12, 2          @ PMCNTENCLR
    mcr p15, 0, r1, c9, c14, 2          @ PMINTENCLR
    mcr p15, 0, r1, c9, c12, 3          @ PMOVSR
    each_counter save
    save p15, 0, c9, c12, 0             @ PMCR
    str r12, [r0], #4
    str r3, [r0]
    b finish

load_system_registers:
    .irp mode, SUPERVISOR, ABORT, UNDEFINED, IRQ, FIQ
        cps #\mode
        ldr sp, [r0], #4
    .endr
    ldmia r0!, {{r1, r8-r12, lr}}
    msr spsr_fsxc, r1
    cps #IRQ
    ldmia r0!, {{r1, lr}}
    msr spsr_fsxc, r1
    cps #MONITOR
    begin
    each_system_register mcr
    each_counter load
    load p15, 0, c9, c12, 0
    load p15, 0, c9, c12, 5
    load p15, 0, c9, c12, 1
    @ All guests share one tag, "non-secure", in the TLB, the instruction cache and the predictor.
    isb
    mcr p15, 0, r1, c8, c7, 0           @ TLBIALL
    mcr p15, 0, r1, c7, c5, 0           @ ICIALLU
    mcr p15, 0, r1, c7, c5, 6           @ BPIALL
    dsb
finish:
    mov r1, #{SCR_SECURE}
    mcr p15, 0, r1, c1, c1, 0
    isb
    pop {{r4-r10, pc}}
