/* The hypervisor's 2 MiB. The tool defines BASE, from board.toml. */
ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { __image_start = .; KEEP(*(.text.entry)) *(.text .text.*) }
    /* The guest can read this page, so nothing else is in it. */
    .parking : ALIGN(4096) { KEEP(*(.parking)) . = ALIGN(4096); }
    .rodata : { __constants_start = .; *(.rodata .rodata.*) *(.got) }
    .data : ALIGN(4096) { __data_start = .; *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(4096) {
        __bss_start = .;
        *(SORT_BY_ALIGNMENT(.bss*))
        . = ALIGN(4096);
        __image_end = .;
    }
    /DISCARD/ : { *(.eh_frame*) }
}

__reserved_end = BASE + 2M;
__settings = __reserved_end - 4096;

ASSERT(__image_end <= __settings, "the hypervisor and its uberapps do not fit in 2 MiB")
