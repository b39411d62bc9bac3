/* The bit-counting routines that GCC calls and Rust's compiler_builtins lacks. */
#include <stdint.h>

int __popcountsi2(uint32_t value)
{
    value -= value >> 1 & 0x55555555;
    value = (value & 0x33333333) + (value >> 2 & 0x33333333);
    return (int)(((value + (value >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}

int __popcountdi2(uint64_t value) { return __popcountsi2((uint32_t)value) + __popcountsi2((uint32_t)(value >> 32)); }

int __paritysi2(uint32_t value) { return __popcountsi2(value) & 1; }

int __paritydi2(uint64_t value) { return __popcountdi2(value) & 1; }

int __ctzdi2(uint64_t value) { return __popcountdi2(~value & (value - 1)); }

int __ffsdi2(uint64_t value) { return value ? __ctzdi2(value) + 1 : 0; }

int __clrsbsi2(int32_t value) { return __builtin_clz((uint32_t)(value ^ value >> 31) << 1 | 1); }

int __clrsbdi2(int64_t value) { return __builtin_clzll((uint64_t)(value ^ value >> 63) << 1 | 1); }
