// A thread's first instructions. Its first call is in x0 to x7, and must stay there.

.section .text.entry, "ax"
.global _start
_start:
    adr x13, _start
    add x13, x13, x10
    mov x14, #{STACK_SIZE}
    msub x13, x8, x14, x13
    mov sp, x13
    adr x13, .Lvectors
    msr vbar_el1, x13
    mov x13, #3 << 20           // Floating point, for code that wants it.
    msr cpacr_el1, x13
    mov x13, #0xff              // Write-back memory.
    msr mair_el1, x13
    ldr x13, =0x80803520        // 32-bit addresses from TTBR0 alone, with cached, shared walks.
    msr tcr_el1, x13
    adr x13, .Ltable
    msr ttbr0_el1, x13
    isb
    ldr x13, =0x30d0180d        // The MMU, both caches and the stack's alignment check.
    msr sctlr_el1, x13
    isb
    b ravelin_payload_main
.ltorg

// Every address is its own. Stage 2 decides what is there, and which of it is a device.
.balign 64
.Ltable:
.irp gibibyte, 0, 1, 2, 3
    .quad \gibibyte << 30 | 0x701
.endr

.balign 0x800
.Lvectors:
.rept 16
.balign 0x80
    mrs x0, esr_el1
    mrs x1, elr_el1
    b {exception}
.endr
