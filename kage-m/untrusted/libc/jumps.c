/* longjmp. The hardener sends each call of setjmp straight to the trusted kernel. */
#include <setjmp.h>

#include "kage/calls.h"

_Static_assert(sizeof(jmp_buf) >= 17 * sizeof(uint32_t), "a jmp_buf holds a record's address and s16 to s31");

void longjmp(jmp_buf buffer, int value) { kage_task_longjmp(buffer, value); }

__attribute__((alias("longjmp"), noreturn)) void _longjmp(jmp_buf buffer, int value);
