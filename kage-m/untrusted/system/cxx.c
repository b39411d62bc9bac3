/* What compiled C++ calls, without exceptions, under Kage-M and under FreeRTOS. */
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void vTaskDelay(uint32_t ticks);
int __cxa_atexit(void (*destructor)(void *), void *object, void *module);

void *__dso_handle;

static __attribute__((noreturn)) void give_up(const char *reason)
{
    fputs(reason, stderr);
    abort();
}

static void *required(void *block)
{
    if (!block)
        give_up("operator new: out of memory\n");
    return block;
}

/* Each operator and its array form, by their mangled names. A program may replace any of them, and
 * the others then call its replacement, as the standard says. */
#define OPERATOR(result, single, array, parameters, ...)                                           \
    __attribute__((weak)) result single parameters;                                                \
    __attribute__((weak)) result array parameters { __VA_ARGS__; }                                 \
    result single parameters
#define UNUSED __attribute__((unused))

OPERATOR(void *, _Znwj, _Znaj, (size_t size), return _Znwj(size)) { return required(malloc(size)); }

OPERATOR(void *, _ZnwjRKSt9nothrow_t, _ZnajRKSt9nothrow_t, (size_t size, UNUSED const void *tag),
         return _ZnwjRKSt9nothrow_t(size, tag))
{
    return malloc(size);
}

OPERATOR(void *, _ZnwjSt11align_val_t, _ZnajSt11align_val_t, (size_t size, size_t alignment),
         return _ZnwjSt11align_val_t(size, alignment))
{
    return required(memalign(alignment, size));
}

OPERATOR(void, _ZdlPv, _ZdaPv, (void *block), _ZdlPv(block)) { free(block); }

OPERATOR(void, _ZdlPvj, _ZdaPvj, (void *block, UNUSED size_t size), _ZdaPv(block)) { _ZdlPv(block); }

OPERATOR(void, _ZdlPvSt11align_val_t, _ZdaPvSt11align_val_t, (void *block, UNUSED size_t alignment),
         _ZdlPvSt11align_val_t(block, alignment))
{
    free(block);
}

OPERATOR(void, _ZdlPvjSt11align_val_t, _ZdaPvjSt11align_val_t, (void *block, UNUSED size_t size, size_t alignment),
         _ZdaPvSt11align_val_t(block, alignment))
{
    _ZdlPvSt11align_val_t(block, alignment);
}

/* std::nothrow. */
const char _ZSt7nothrow;

void __cxa_pure_virtual(void) { give_up("a pure virtual function was called\n"); }

void __cxa_deleted_virtual(void) { give_up("a deleted virtual function was called\n"); }

void __cxa_throw_bad_array_new_length(void) { give_up("operator new: the array is too long\n"); }

int __aeabi_atexit(void *object, void (*destructor)(void *), void *module) { return __cxa_atexit(destructor, object, module); }

/* The states of a function's static object. Compiled code tests only the lowest bit. */
enum { UNBUILT, BUILT, BEING_BUILT };

/* Returns whether the caller is to construct it. A task that comes second waits for the first. */
int __cxa_guard_acquire(int *guard)
{
    for (;; vTaskDelay(1)) {
        int state = __sync_val_compare_and_swap(guard, UNBUILT, BEING_BUILT);
        if (state != BEING_BUILT)
            return state == UNBUILT;
    }
}

void __cxa_guard_release(int *guard) { __atomic_store_n(guard, BUILT, __ATOMIC_RELEASE); }
