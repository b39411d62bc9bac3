/* Guests run the first 512 KiB too, and cannot see the rest. */
ENTRY(_start)

SECTIONS {
    . = 0x80000;
    .text : { KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .got) }
    . = 0x100000;
    /* The word puts the zeros in the file, so nothing has to clear them. */
    .data : { *(.data .data.* .bss .bss.*) LONG(0) }
    /DISCARD/ : { *(.eh_frame*) }
}
