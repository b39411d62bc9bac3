/* A program's constants, variables and heap, the same under Kage-M and FreeRTOS. */
.rodata : {
    . = ALIGN(4);
    __init_array_start = .;
    KEEP(*(.preinit_array)) KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
    __init_array_end = .;
    __kage_task_functions_start = .;
    KEEP(*(.kage.task_functions))
    __kage_task_functions_end = .;
    INPUT_SECTION_FLAGS(SHF_ALLOC & !SHF_WRITE) EXCLUDE_FILE(symbols.o) *(*)
    . = ALIGN(8);
} > FLASH

.bss (NOLOAD) : {
    __bss_start = .;
    *(.bss .bss.* COMMON)
    __bss_end = .;
} > RAM

.noinit (NOLOAD) : { *(.noinit .noinit.*) } > RAM

.data : ALIGN(8) {
    __data_start = .;
    INPUT_SECTION_FLAGS(SHF_ALLOC & SHF_WRITE) *(*)
    . = ALIGN(8);
    __data_end = .;
} > RAM AT > FLASH
__data_load = LOADADDR(.data);

__heap_start = __data_end;
__heap_end = ORIGIN(RAM) + LENGTH(RAM);
