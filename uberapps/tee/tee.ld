/* The trusted OS. The tool appends its bundle of keys and TAs, so zeroed data is in the file too. */

ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : ALIGN(4096) { __text_end = .; *(.rodata .rodata.*) }
    .data : ALIGN(4096) {
        __rodata_end = .;
        *(.data .data.* .got .bss .bss.*)
        . = ALIGN(16);
        __bundle = .;
    }
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}

ASSERT(__bundle - BASE <= 2M, "only the first 2 MiB are mapped page by page")
