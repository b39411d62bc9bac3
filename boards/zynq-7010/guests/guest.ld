/* A guest. The tool defines BASE and SIZE from its segments. The kernel zeroes .bss. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = BASE;
    .text : { KEEP(*(.text.start)) *(.text .text.*) } :code
    .rodata : { *(.rodata .rodata.*) } :code
    .data : ALIGN(4096) { *(.data .data.*) } :data
    .bss (NOLOAD) : { *(.bss .bss.* COMMON) . = ALIGN(8); end = .; } :data
    guest_memory_start = BASE;
    guest_memory_end = BASE + SIZE;
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}
