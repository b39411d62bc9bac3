/* The loader and the trusted kernel. The tool defines CODE_START, CODE_SIZE, RAM_START, RAM_SIZE
   and STACK_SIZE from the board's memory map, and names the vector table to keep. */
MEMORY {
    CODE (rx) : ORIGIN = CODE_START, LENGTH = CODE_SIZE
    RAM (rw) : ORIGIN = RAM_START, LENGTH = RAM_SIZE
}

ENTRY(__kage_reset)

SECTIONS {
    .text : {
        *(.vectors.*)
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
    } > CODE

    /* First in RAM, so that an overflow meets no memory. */
    .stacks (NOLOAD) : {
        . += STACK_SIZE;
        __kage_stack_top = .;
        . += 512;
        __kage_fault_stack_top = .;
        . += 96;
        __kage_nmi_stack_top = .;
    } > RAM

    .data : ALIGN(8) {
        __data_start = .;
        *(.data .data.*)
        . = ALIGN(8);
        __data_end = .;
    } > RAM AT > CODE
    __data_load = LOADADDR(.data);

    .bss (NOLOAD) : {
        *(.bss .bss.*)
        . = ALIGN(32);
        __bss_end = .;
    } > RAM

    __kage_ram_start = RAM_START;
    __kage_ram_end = RAM_START + RAM_SIZE;
    __kage_shadows_start = __bss_end;
    __kage_shadows_end = RAM_START + RAM_SIZE;
    __kage_program = CODE_START + CODE_SIZE;

    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}
