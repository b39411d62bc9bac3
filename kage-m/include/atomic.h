/* FreeRTOS's atomic operations, for Kage-M. Those that change a number return its earlier value. */
#ifndef ATOMIC_H
#define ATOMIC_H

#include "FreeRTOS.h"

#define ATOMIC_COMPARE_AND_SWAP_SUCCESS 1u
#define ATOMIC_COMPARE_AND_SWAP_FAILURE 0u

#define Atomic_Add_u32(place, count) __atomic_fetch_add(place, count, __ATOMIC_SEQ_CST)
#define Atomic_Subtract_u32(place, count) __atomic_fetch_sub(place, count, __ATOMIC_SEQ_CST)
#define Atomic_Increment_u32(place) Atomic_Add_u32(place, 1)
#define Atomic_Decrement_u32(place) Atomic_Subtract_u32(place, 1)
#define Atomic_OR_u32(place, bits) __atomic_fetch_or(place, bits, __ATOMIC_SEQ_CST)
#define Atomic_AND_u32(place, bits) __atomic_fetch_and(place, bits, __ATOMIC_SEQ_CST)
#define Atomic_NAND_u32(place, bits) __atomic_fetch_nand(place, bits, __ATOMIC_SEQ_CST)
#define Atomic_XOR_u32(place, bits) __atomic_fetch_xor(place, bits, __ATOMIC_SEQ_CST)
#define Atomic_SwapPointers_p32(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)
#define Atomic_CompareAndSwap_u32(place, value, expected) ((uint32_t)__sync_bool_compare_and_swap(place, expected, value))
#define Atomic_CompareAndSwapPointers_p32 Atomic_CompareAndSwap_u32

#endif
