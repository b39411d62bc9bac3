/* The unpacker runs wherever it is put: entry.S applies its relocations. */
ENTRY(_start)

SECTIONS {
    . = 0;
    .text : { __image_start = .; KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .data.rel.ro*) *(.got) }
    .rela.dyn : { *(.rela*) }
    .relr.dyn : ALIGN(8) { __relocations_start = .; *(.relr.dyn) __relocations_end = .; }
    .data : { *(.data .data.*) }
    .bss (NOLOAD) : ALIGN(4096) {
        __bss_start = .;
        *(.bss .bss.*)
        /* The stack. Its largest frame holds the decompressor's 11 KiB of tables. */
        . = ALIGN(4096) + 64K;
        __image_end = .;
    }
    /DISCARD/ : { *(.eh_frame* .dynamic .dynsym .dynstr .hash .gnu.hash .interp) }
}

ASSERT(SIZEOF(.rela.dyn) == 0, "a pointer is misaligned, and cannot be relocated")
