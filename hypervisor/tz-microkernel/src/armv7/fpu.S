@ The FPU's registers, and a task's access to them.

.arm
.fpu neon
.text

.equ FPU_ACCESS, 0xf << 20
.equ FPU_ENABLE, 1 << 30

@ Leaves the old FPEXC in r1.
.macro enable_fpu
    mov r1, #FPU_ACCESS
    mcr p15, 0, r1, c1, c0, 2           @ CPACR
    isb
    vmrs r1, fpexc
    mov r2, #FPU_ENABLE
    vmsr fpexc, r2
.endm

.global save_fpu, load_fpu, open_fpu, close_fpu
open_fpu:
    enable_fpu
    bx lr

save_fpu:
    enable_fpu
    vmrs r2, fpscr
    stmia r0!, {{r1, r2}}
    vstmia r0!, {{d0-d15}}
    vstmia r0, {{d16-d31}}
    b close_fpu

load_fpu:
    enable_fpu
    ldmia r0!, {{r1, r2}}
    vmsr fpscr, r2
    vldmia r0!, {{d0-d15}}
    vldmia r0, {{d16-d31}}
    vmsr fpexc, r1
@ The return to a partition makes this take effect.
close_fpu:
    mov r1, #0
    mcr p15, 0, r1, c1, c0, 2
    bx lr
