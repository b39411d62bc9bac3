/* The hypervisor's 2 MiB. A board's script defines BASE and CORES, and includes this one. */
ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { __image_start = .; KEEP(*(.text.entry)) *(.text .text.*) }
    /* The guest can read this page, so nothing else is in it. */
    .parking : ALIGN(4096) { KEEP(*(.parking)) . = ALIGN(4096); }
    .rodata : ALIGN(4096) { __constants_start = .; *(.rodata .rodata.* .data.rel.ro*) *(.got) }
    .rela.dyn : { *(.rela*) }
    .relr.dyn : ALIGN(8) { __relocations_start = .; *(.relr.dyn) __relocations_end = .; }
    . = ALIGN(4096);
    __data_start = .;
    .data : { *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(4096) {
        __bss_start = .;
        *(SORT_BY_ALIGNMENT(.bss*))
        . = ALIGN(4096);
        __stacks = .;
        . += CORES * 32K;
        __image_end = .;
    }
    /DISCARD/ : { *(.eh_frame* .dynamic .dynsym .dynstr .hash .gnu.hash .interp) }
}

__reserved_end = __image_start + 2M;
__settings = __reserved_end - 4096;

ASSERT(__image_end <= __settings, "the hypervisor and its uberapps do not fit in 2 MiB")
ASSERT(SIZEOF(.rela.dyn) == 0, "a pointer is misaligned, and cannot be relocated")
