/* Prints what each generated function left in memory and registers, then runs C that makes the
 * compiler use its rarer forms. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noipa))

/* The same address in both builds, at the far end of the heap. */
#define TARGET ((uint8_t *)0x20016000)
#define AREA_SIZE 2048

extern uint32_t (*const forms[])(void);
extern const uint32_t form_count;

uint32_t hash_area(const uint32_t *words, uint32_t hash)
{
    for (size_t at = 0; at < AREA_SIZE / 4; at++)
        hash = (hash ^ words[at]) * 16777619 + (hash >> 15);
    return hash;
}

static NOINLINE int sum_array(int count)
{
    int array[count], sum = 0;
    for (int at = 0; at < count; at++)
        ((volatile int *)array)[at] = at * at;
    for (int at = 0; at < count; at++)
        sum += array[at];
    return sum;
}

static NOINLINE int sum_arguments(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--)
        sum += va_arg(arguments, int);
    va_end(arguments);
    return sum;
}

static NOINLINE int add_five(int a, int b, int c, int d, int e) { return a + 2 * b + 3 * c + 4 * d + 5 * e; }

static int (*volatile five)(int, int, int, int, int) = add_five;

/* Every argument register is taken, so the tail call goes through ip. */
static NOINLINE int forward(int a, int b, int c, int d, int e) { return five(b, a, d, c, e); }

static NOINLINE int aligned_local(int value)
{
    volatile int local __attribute__((aligned(64))) = value;
    return local + (int)((uintptr_t)&local % 64);
}

static NOINLINE int nested(int value)
{
    NOINLINE int inner(int more) { return value += more; }
    return inner(1) + inner(2);
}

static volatile int cells[400];

#define FOUR(at) cells[at] = value, cells[at + 1] = value, cells[at + 2] = value, cells[at + 3] = value
#define MANY(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12), FOUR(at + 16), FOUR(at + 20), FOUR(at + 24)

/* Its table, its short branches and its constants all go out of range as the stores grow. */
static NOINLINE float long_switch(int value, float scale)
{
    scale *= 1.2345f;
    switch (value) {
    case 0: MANY(0); break;
    case 1: MANY(1); /* fall through */
    case 2: MANY(2); break;
    case 3: MANY(3); scale += 7.77f; break;
    case 4: if (cells[5]) MANY(0); break;
    case 5: MANY(4); break;
    case 6: MANY(300); break;
    case 7: MANY(2), MANY(370); break;
    }
    return scale + (float)(cells[3] + cells[301] + cells[380]);
}

int main(void)
{
    for (uint32_t form = 0; form < form_count; form++) {
        memset(TARGET, 0, AREA_SIZE);
        printf("form %lu: %08lx\n", form, hash_area((uint32_t *)TARGET, forms[form]()));
    }
    static _Atomic uint8_t byte = 250;
    static _Atomic uint16_t half = 7;
    static _Atomic uint32_t word = 9;
    atomic_fetch_add(&byte, 10);
    atomic_exchange(&half, 8);
    int swapped = atomic_compare_exchange_strong(&word, &(uint32_t){9}, 11);
    printf("%d %d %lu %d\n", byte, half, word, swapped);
    printf("%d %d %d %d %d\n", sum_array(30), sum_arguments(5, 1, 2, 3, 4, 5), forward(1, 2, 3, 4, 5), aligned_local(6), nested(3));
    for (int value = -1; value < 9; value++)
        printf("%d\n", (int)(100 * long_switch(value, 2)));
    return 0;
}
