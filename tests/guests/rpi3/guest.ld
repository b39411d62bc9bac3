/* A bare-metal guest, at its header's offset from BASE, which its scenario defines. */
ENTRY(_start)

SECTIONS {
    . = BASE + 0x80000;
    .text : { KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) *(.got) }
    .data : { *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(16) {
        __bss_start = .;
        *(.bss .bss.*)
        . = ALIGN(16);
        __bss_end = .;
        . += 4 * 64K;
        __image_end = .;
    }
    __image_size = __image_end - _start;
    /DISCARD/ : { *(.eh_frame*) }
}
