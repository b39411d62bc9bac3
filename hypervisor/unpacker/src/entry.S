// The unpacker's first instructions: at EL1 with the MMU off, and the device tree's address in x0.

.section .text.entry, "ax"
.global _start
_start:
    image_header 0              // The tool fills in the offset and the size.

.global ravelin_unpacker_layout
ravelin_unpacker_layout:
    .space {LAYOUT_SIZE}

1:  relocate
    mov sp, x3
    b {main}
