@ Starts a file of hand-written functions that carry the hardener's label.
.syntax unified
.thumb
.text

.macro labelled name
    .word 0xb7b7b7b7
    .thumb_func
\name:
.endm
