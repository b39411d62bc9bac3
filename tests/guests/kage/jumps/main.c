/* Computed goto, setjmp and longjmp. It must print the same on FreeRTOS. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "task.h"

#define NOINLINE __attribute__((noipa))
#pragma GCC diagnostic ignored "-Wclobbered"
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#pragma GCC diagnostic ignored "-Winfinite-recursion"

static NOINLINE int negate(int value) { return -value; }

/* It also has a switch and a tail call, which must not be taken for a goto. */
static NOINLINE int interpret(const char *program, int (*finish)(int))
{
    static const void *const operations[] = {&&stop, &&increment, &&twice, &&choose};
    int value = 0;
#define NEXT goto *operations[*program++ - '0']
    NEXT;
increment:
    value++;
    NEXT;
twice:
    value *= 2;
    NEXT;
choose:
    switch (value % 6) {
    case 0: goto increment;
    case 1: value = negate(value) + 100; break;
    case 2: goto twice;
    case 3: value ^= 21; break;
    case 4: value += negate(3); break;
    case 5: value *= 7; break;
    }
    NEXT;
stop:
    return finish(value);
}

static NOINLINE int by_difference(int which)
{
    static const short offsets[] = {&&first - &&first, &&second - &&first, &&third - &&first};
    goto *(&&first + offsets[which]);
first:
    return 11;
second:
    return 22;
third:
    return 33;
}

/* A protothread: it resumes at a label that it stored. */
static NOINLINE int step(void **resume)
{
    if (*resume)
        goto **resume;
    *resume = &&second;
    return 1;
second:
    *resume = &&third;
    return 2;
third:
    *resume = NULL;
    return 3;
}

static NOINLINE void throw_from(int depth, jmp_buf buffer, int value)
{
    volatile char array[depth + 1];
    array[depth] = 0;
    __asm__ volatile("vmov s16, %0" ::"r"(0) : "s16");
    if (depth == 0 && value >= 0)
        longjmp(buffer, value);
    if (depth != 0)
        throw_from(depth - 1, buffer, value + array[depth]);
    array[0] = 1;
}

static NOINLINE int catch(int value, ...)
{
    jmp_buf buffer;
    va_list arguments;
    va_start(arguments, value);
    int depth = va_arg(arguments, int);
    va_end(arguments);
    int result = setjmp(buffer);
    if (result == 0) {
        throw_from(depth, buffer, value);
    }
    return result;
}

/* Far more records than a shadow stack holds, unless they are used again. */
static NOINLINE long long in_a_loop(void)
{
    jmp_buf first, second;
    volatile long long sum = 1ll << 40;
    for (volatile int round = 0; round < 3000; round++) {
        if (setjmp(first) == 0) {
            if (setjmp(second) == 0)
                throw_from(2, round % 2 ? first : second, 1);
            sum += 1000;
        }
        sum += catch(round % 3 - 1, 1);
    }
    return sum;
}

static jmp_buf shared;

static NOINLINE void nest(int depth)
{
    jmp_buf outer;
    memcpy(outer, shared, sizeof outer);
    int value = setjmp(shared);
    if (value == 0 && depth != 0)
        nest(depth - 1);
    memcpy(shared, outer, sizeof outer);
    longjmp(shared, value + depth + 1);
}

static void run(void *name)
{
    volatile float seed = 1.5f;
    float kept = seed * 3;
    int zero = catch(0, 3), none = catch(-1, 3), seven = catch(7, 5);
    long long sum = in_a_loop();
    vTaskDelay(*(char *)name == 'a' ? 100 : 300);
    printf("%s: %d %d %d %ld %ld\n", (char *)name, zero, none, seven, (long)(sum >> 32), (long)sum);
#ifdef KAGE_M
    /* The stock library's longjmp does not restore the FPU's registers. */
    if (kept != 4.5f)
        exit(3);
#endif
    (void)kept;
    if (*(char *)name == 'b')
        exit(0);
    vTaskDelete(NULL);
}

int main(void)
{
    void *resume = NULL;
    printf("%d %d\n", interpret("1212130", negate), interpret("3313232313330", negate));
    printf("%d %d %d\n", by_difference(0), by_difference(1), by_difference(2));
    for (int round = 0; round < 4; round++)
        printf("%d", step(&resume));
    int total = setjmp(shared);
    if (total == 0)
        nest(4);
    printf("\nnested: %d\n", total);
    xTaskCreate(run, "a", 700, "a", 1, NULL);
    xTaskCreate(run, "b", 700, "b", 1, NULL);
    vTaskStartScheduler();
    return 1;
}
