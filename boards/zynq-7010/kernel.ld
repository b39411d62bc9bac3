/* The kernel. The tool defines BASE and SIZE. Its first mebibyte is mapped by the page: read-only
 * code, then data, and an unmapped page below the stack. */
ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { __kernel_start = .; KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : ALIGN(4096) { __code_end = .; *(.data .data.*) }
    .stack (NOLOAD) : ALIGN(4096) { __stack_guard = .; . += 4096 + 128K; __stack_top = .; }
    .bss (NOLOAD) : ALIGN(8) { __bss_start = .; *(.bss .bss.*) . = ALIGN(8); __bss_end = .; }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}

ASSERT(__bss_end <= BASE + SIZE, "the kernel has outgrown its memory")
