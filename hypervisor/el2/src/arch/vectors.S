// EL2's exception vectors. While the guest runs, sp points at the Top of this core's stack.
//
// An exit saves only what it needs. A word access to a trapped register page is looked up here:
// if no uberapp has claimed that word, it goes to the device with four registers saved.

.set PC, {X} + 8 * 31
.set PSTATE, {X} + 8 * 32

// Loads or stores a list of registers, two at a time, from an offset on.
.macro pairs op, base, offset, first, second, rest:vararg
    \op \first, \second, [\base, #\offset]
.ifnb \rest
    pairs \op, \base, \offset+16, \rest
.endif
.endm

.macro first_four op
    pairs \op, sp, {X}, x0, x1, x2, x3
.endm

.macro temporaries op
    pairs \op, sp, {X}+8*4, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15, x16, x17
.endm

// The other registers that a call into Rust may change, and x19 to fill the last pair.
.macro scratch op
    temporaries \op
    \op x18, x19, [sp, #{X} + 8 * 18]
.endm

.macro preserved op
    pairs \op, sp, {X}+8*20, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29
.endm

// Saves the rest of what a call needs saved, and calls a handler with the Frame and the Vcpu.
.macro call handler
    scratch stp
    mrs x2, elr_el2
    mrs x3, spsr_el2
    stp x30, x2, [sp, #{X} + 8 * 30]
    str x3, [sp, #PSTATE]
    add x0, sp, #{X}
    mov x1, sp
    bl \handler
.endm

// Calls a handler with the context of the uberapp that owns the trap entry in w1, the address in x3
// and x2 as it is. The guest will go on after the access. The scratch registers are already saved.
.macro inspect handler, pstate
    stlrb wzr, [sp]
    mrs x4, elr_el2
    add x4, x4, #4
    stp x30, x4, [sp, #{X} + 8 * 30]
    str \pstate, [sp, #PSTATE]
    ldr x0, [sp, #{CONTEXTS}]
    and x1, x1, #{OWNER_MASK}
    add x0, x0, x1
    mov w1, w3
    bl \handler
.endm

.macro return_from_call
    ldp x30, x0, [sp, #{X} + 8 * 30]
    ldr x1, [sp, #PSTATE]
    msr elr_el2, x0
    msr spsr_el2, x1
    scratch ldp
    first_four ldp
    eret
.endm

// Finds the register that the guest accessed: its address in x3, its trap entry in w1. Keeps x0.
// It opens this core's gate, which is what Traps::set waits for. See traps.rs for the layout.
.macro find_register
    mrs x1, far_el2             // HPFAR_EL2 is not valid after a permission fault.
    mrs x2, par_el1
    at s1e1r, x1
    isb
    mrs x3, par_el1
    msr par_el1, x2
    tbnz x3, #0, .Lgeneral
    bfxil w3, w1, #0, #12
    ldp x1, x2, [sp]
    add x1, x1, #{GATE_STEP}
    stlr x1, [sp]
    ubfx w1, w3, #12, #{INDEX_BITS}
    ldrb w1, [x2, x1]
    add x2, x2, x1, lsl #12
    and w1, w3, #0xffc
    add x2, x2, x1
    ldar w1, [x2]
    eor w2, w1, w3
    tst w2, #~0xffc             // Another page's entry, or not an aligned word.
    b.ne .Lgive_up
.endm

// Jumps into a table of two instructions for each register, by the one that the syndrome names.
.macro by_register table, temporary
    ubfx \temporary, x0, #16, #5
    adr x0, \table
    add x0, x0, \temporary, lsl #3
    br x0
.endm

.macro vector target
.balign 0x80
    b \target
.endm

.macro exit_vector target
.balign 0x80
    first_four stp
    b \target
.endm

.section .text.vectors, "ax"
.balign 0x800
.global ravelin_vectors
ravelin_vectors:
.rept 4
    vector .Lunexpected
.endr

.balign 0x80                    // From EL2 itself. A device's bus error skips the access.
    msr tpidr_el2, x0
    mrs x0, esr_el2
    and w0, w0, #0xfc00003f     // The class and the fault's status...
    ror w0, w0, #26
    cmp w0, #0x10 << 6 | 0x25   // ...are an external abort on data.
    b.ne .Lunexpected
    mrs x0, elr_el2
    add x0, x0, #4
    msr elr_el2, x0
    mrs x0, tpidr_el2
    eret
.rept 3
    vector .Lunexpected
.endr

.balign 0x80                    // From a 64-bit guest. This just fits its 32 instructions.
    first_four stp
    mrs x0, esr_el2
    and w1, w0, #~(31 << 16)
    ldr w2, .Lword_write
    cmp w1, w2
    b.ne .Lnot_word_write
    find_register
    by_register .Lsources, x2
.org ravelin_vectors + 0x480
    vector .Lunexpected
    exit_vector .Lfiq
    vector .Lunexpected

    exit_vector .Lgeneral       // From a 32-bit guest.
    vector .Lunexpected
    exit_vector .Lfiq
    vector .Lunexpected

.balign 8
.Lsources:
.irp n, 0,1,2,3
    ldr w2, [sp, #{X} + 8 * \n]
    b .Lwrite
.endr
.irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,zr
    mov w2, w\n
    b .Lwrite
.endr

.Lwrite:
    mrs x0, spsr_el2
    tbnz x0, #{AARCH32}, .Lgive_up
    tbz w1, #{FORWARD_WRITE}, .Linspect
    mrs x1, elr_el2
    str w2, [x3]                // A bus error here overwrites ELR_EL2 and SPSR_EL2.
    add x1, x1, #4
.Lforwarded:
    stlrb wzr, [sp]
    msr elr_el2, x1
    msr spsr_el2, x0
    first_four ldp
    eret

.Linspect:
    tbz w1, #{INSPECT_WRITE}, .Lgive_up
    scratch stp
    inspect ravelin_write, x0
    return_from_call

.Lnot_word_write:
    ldr w2, .Lhypercall
    cmp w0, w2
    b.ne .Lnot_hypercall
    temporaries stp
    stp x18, x30, [sp, #{X} + 8 * 29]   // No call reads the Frame past x7, so x18 borrows a slot.
    mrs x2, elr_el2
    mrs x3, spsr_el2
    stp x2, x3, [sp, #PC]
    add x0, sp, #{X}
    mov x1, sp
    bl ravelin_hypercall
    ldp x0, x1, [sp, #PC]
    msr elr_el2, x0
    msr spsr_el2, x1
    ldp x18, x30, [sp, #{X} + 8 * 29]
    temporaries ldp
    first_four ldp
    eret

.Lnot_hypercall:
    ldr w2, .Lword_read
    cmp w1, w2
    b.ne .Lgeneral
    find_register
    tbz w1, #{FORWARD_READ}, .Linspect_read
    mrs x1, spsr_el2
    tbnz x1, #{AARCH32}, .Lgive_up
    mrs x2, elr_el2
    add x2, x2, #4
    stp x2, x1, [sp, #PC]
    mov w2, #0
    ldr w2, [x3]
    by_register .Ltargets, x1
.Ltargets:
.irp n, 0,1,2,3
    str x2, [sp, #{X} + 8 * \n]
    b .Lread
.endr
.irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,zr
    mov w\n, w2
    b .Lread
.endr
.Lread:
    ldp x1, x0, [sp, #PC]
    b .Lforwarded

.Linspect_read:
    tbz w1, #{INSPECT_READ}, .Lgive_up
    mrs x2, spsr_el2
    tbnz x2, #{AARCH32}, .Lgive_up
    scratch stp
    mov x19, x0                 // The syndrome, which names the target.
    inspect ravelin_read, x2
    mov w2, w0
    mov x0, x19
    ldr x30, [sp, #{X} + 8 * 30]
    scratch ldp
    by_register .Ltargets, x1

.Lfiq:
    call ravelin_fiq
    return_from_call

.Lgive_up:                      // Closes the gate, and takes back its count of this exit.
    ldr x1, [sp]
    sub x1, x1, #{GATE_STEP}
    stlr x1, [sp]
.Lgeneral:
    preserved stp
    call ravelin_exit
.Lresume:
    preserved ldp
    return_from_call

// x0: the Top.
.global ravelin_enter_guest
ravelin_enter_guest:
    mov sp, x0
    b .Lresume

.Lunexpected:                   // The stack may have overflowed, so start again from its top.
    take_core
    b ravelin_unexpected

.Lword_write: .word {WORD_WRITE}
.Lword_read: .word {WORD_READ}
.Lhypercall: .word {HYPERCALL}
.ltorg
