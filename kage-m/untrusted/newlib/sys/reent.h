/* newlib's own header, changed so that tasks can use errno, printf and strtod at the same time. */
#include_next <sys/reent.h>

#include "../task_state.h"

#undef _REENT_ERRNO
#undef _REENT_MP_FREELIST
#undef _REENT_MP_P5S
#undef _REENT_MP_RESULT
#undef _REENT_MP_RESULT_K
#define _REENT_ERRNO(shared) (__kage_libc_state()->error)
#define _REENT_MP_FREELIST(shared) (__kage_libc_state()->free_numbers)
#define _REENT_MP_P5S(shared) (__kage_libc_state()->powers_of_five)
#define _REENT_MP_RESULT(shared) (__kage_libc_state()->result)
#define _REENT_MP_RESULT_K(shared) (__kage_libc_state()->result_size)
