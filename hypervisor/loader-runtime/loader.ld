/* The loader runs wherever it is put: entry.S applies its relocations. */
ENTRY(_start)

SECTIONS {
    . = 0;
    .text : { __image_start = .; KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : ALIGN(4096) { __constants_start = .; *(.rodata .rodata.* .data.rel.ro*) *(.got) }
    .rela.dyn : { *(.rela*) }
    .relr.dyn : ALIGN(8) { __relocations_start = .; *(.relr.dyn) __relocations_end = .; }
    .data : ALIGN(4096) { __data_start = .; *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(4096) {
        __bss_start = .;
        *(.bss .bss.*)
        . = ALIGN(4096);
        __stack_guard = .;
        . += 4096 + 128K;
        __image_end = .;
    }
    /DISCARD/ : { *(.eh_frame* .dynamic .dynsym .dynstr .hash .gnu.hash .interp) }
}

ASSERT(__image_end <= 1M, "the loader overlaps the image that follows it")
ASSERT(SIZEOF(.rela.dyn) == 0, "a pointer is misaligned, and cannot be relocated")
