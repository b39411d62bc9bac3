/* The loader. The tool defines BASE and SIZE. */
ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    /* The few zeroed variables are stored, so nothing has to clear them. */
    .data : { KEEP(*(.data.trust)) *(.data .data.* .bss .bss.*) }
    __stack_top = BASE + SIZE;
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}

ASSERT(. + 256K <= __stack_top, "the loader has outgrown its memory")
