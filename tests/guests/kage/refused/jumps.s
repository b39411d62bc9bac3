@ Functions whose records of setjmp could outlive them, or be taken for their caller's.
.include "labelled.inc"

.global main
labelled main
    str lr, [r9, #-4]!
    bl kage_frame_setjmp
    bl kage_frame_release
    ldr pc, [r9], #4
labelled returns
    str lr, [r9, #-4]!
    bl kage_frame_setjmp
    ldr pc, [r9], #4
labelled pops
    str lr, [r9, #-4]!
    bl kage_frame_setjmp
    ldr lr, [r9], #4
    bx lr
labelled releases_on_one_path
    str lr, [r9, #-4]!
    bl kage_frame_setjmp
    cbz r0, 1f
    bl kage_frame_release
1:  ldr pc, [r9], #4
labelled has_no_frame
    bl kage_frame_setjmp
    udf #1
labelled releases_its_callers
    bl kage_frame_release
    udf #1
