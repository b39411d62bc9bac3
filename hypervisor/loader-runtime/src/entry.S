// A loader's first instructions: at EL2 with the MMU off, and the firmware's boot data in x0.

.section .text.entry, "ax"
.global _start
_start:
    image_header {IMAGE_OFFSET}

.global ravelin_loader_settings
ravelin_loader_settings:
    .space {SETTINGS_SIZE}
    .balign 4

1:  msr daifset, #0xf
    relocate
    msr spsel, #1
    mov sp, x3
    b ravelin_loader_main

.balign 0x800
.global ravelin_loader_vectors
ravelin_loader_vectors:
.rept 16
.balign 0x80
    address x0, __image_end
    mov sp, x0
    b {exception}
.endr
