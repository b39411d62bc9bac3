/* A Kage-M image. The tool defines the names in capitals, and names each object after its group.
   A colon before a pattern keeps it from matching the members of an archive. */
MEMORY {
    BOOT (rx) : ORIGIN = LOADER_START, LENGTH = MANIFEST_START - LOADER_START
    FLASH (rx) : ORIGIN = MANIFEST_START, LENGTH = FLASH_END - MANIFEST_START
    RAM (rw) : ORIGIN = DATA_START, LENGTH = RAM_END - DATA_START
}

ENTRY(__kage_reset)

SECTIONS {
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame .note.*) }

    .kage.loader : { KEEP(firmware.o(.kage.loader)) } > BOOT
    .kage.manifest : { KEEP(firmware.o(.kage.manifest)) } > FLASH

    /* These five are executable, with no gap, and the scanner reads them all. */
    .kage.kernel : { KEEP(firmware.o(.kage.kernel)) } > FLASH
    .kage.program : { KEEP(firmware.o(.kage.program)) } > FLASH
    .kage.trusted . : {
        __kage_trusted_start = .;
        INPUT_SECTION_FLAGS(SHF_EXECINSTR) :trusted-*(*)
    } > FLASH
    .kage.untrusted . : {
        __kage_untrusted_start = .;
        INPUT_SECTION_FLAGS(SHF_EXECINSTR) :untrusted-*(*)
    } > FLASH
    .text . : {
        __text_start = .;
        INPUT_SECTION_FLAGS(SHF_EXECINSTR) *(*)
        __text_end = .;
        /* The MPU's region ends at an eighth of a power of two. */
        . = ALIGN(ABSOLUTE(.), (1 << LOG2CEIL(ABSOLUTE(.) - ADDR(.kage.kernel))) / 8);
        __kage_code_end = .;
    } > FLASH =0x01de

    INCLUDE data.ld

    .kage.symbols ALIGN(__data_load + SIZEOF(.data), 4) : AT(ADDR(.kage.symbols)) {
        __kage_symbols = .;
        KEEP(symbols.o(.kage.symbols))
        . = ALIGN(512);
        __kage_image_end = .;
    }
    ASSERT(__kage_image_end <= FLASH_END, "the program does not fit the flash")
}
