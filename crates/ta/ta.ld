/* A trusted application: position-independent, with its header first. */

ENTRY(__ta_entry)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC FLAGS(6);
}

SECTIONS {
    . = 0;
    .ta_head : { KEEP(*(.ta_head)) } :code
    .text : { *(.text .text.*) }
    .hash : { *(.hash) }
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .rela.dyn : { *(.rela.*) }

    . = ALIGN(4096);
    .dynamic : { *(.dynamic) } :data :dynamic
    /* The target's constants hold absolute addresses, and OP-TEE relocates only writable pages. */
    .data : { *(.rodata .rodata.* .got .got.* .data .data.*) } :data
    .bss : { *(.bss .bss.*) }

    /DISCARD/ : { *(.interp .eh_frame .eh_frame_hdr .comment) }
}
