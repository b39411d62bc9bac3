/* A task. Its stack lies just below this address and overflows into unmapped memory. Writable
 * sections come first, so that all it may write is one range. */
ENTRY(_start)

PHDRS {
    zeroed PT_LOAD FLAGS(6);
    data PT_LOAD FLAGS(6);
    code PT_LOAD FLAGS(5);
}

SECTIONS {
    . = 0x200000;
    .bss (NOLOAD) : { *(.bss .bss.* COMMON) } :zeroed
    .data : ALIGN(8) { *(.data .data.*) } :data
    .text : ALIGN(4096) { *(.text .text.*) } :code
    .rodata : { *(.rodata .rodata.*) } :code
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}
