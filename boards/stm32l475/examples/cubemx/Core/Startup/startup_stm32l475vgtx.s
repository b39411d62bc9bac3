@ Stands in for the generated start-up code, which the build leaves out.
.syntax unified
.global Reset_Handler
.thumb_func
Reset_Handler:
    ldr sp, =_estack
    b main
