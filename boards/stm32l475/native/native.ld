/* A program on FreeRTOS, with or without its MPU port. The main stack is in SRAM2. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 1M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 96K
    RAM2 (rw) : ORIGIN = 0x10000000, LENGTH = 32K
}

ENTRY(reset)

__FLASH_segment_start__ = ORIGIN(FLASH);
__FLASH_segment_end__ = ORIGIN(FLASH) + LENGTH(FLASH);
__SRAM_segment_start__ = ORIGIN(RAM);
__SRAM_segment_end__ = ORIGIN(RAM) + LENGTH(RAM);
__stack_top = ORIGIN(RAM2) + LENGTH(RAM2);

SECTIONS {
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame .note.*) }

    .kernel : {
        __privileged_functions_start__ = .;
        KEEP(*(.vectors)) KEEP(*(.vectors.interrupts))
        *(privileged_functions)
        . = ALIGN(32K);
        __privileged_functions_end__ = .;
        __syscalls_flash_start__ = .;
        *(freertos_system_calls)
        __syscalls_flash_end__ = .;
    } > FLASH
    .text : { INPUT_SECTION_FLAGS(SHF_EXECINSTR) *(*) } > FLASH

    .privileged_data : {
        __privileged_data_start__ = .;
        *(privileged_data)
        . = ALIGN(. > 0 ? 16K : 1);
        __privileged_data_end__ = .;
    } > RAM2 AT > FLASH
    __privileged_data_load = LOADADDR(.privileged_data);

    INCLUDE data.ld
}
