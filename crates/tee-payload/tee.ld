/* A TEE's binary. Its memory starts here on every board, and the hypervisor zeroes the rest. */
ENTRY(_start)

SECTIONS {
    . = 0xd0000000;
    .text : { KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) *(.got) }
    .data : { *(.data .data.*) }
    .bss (NOLOAD) : { *(.bss .bss.*) }
    /* The tool checks that there is room above this for each thread's stack. */
    __end = .;
    /DISCARD/ : { *(.eh_frame*) }
}
