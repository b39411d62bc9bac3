/* Copying, filling and comparing memory. The Cortex-M4 loads and stores words at any address, which
 * newlib's portable versions do not use. */
#include <stdint.h>
#include <string.h>

typedef uint32_t __attribute__((aligned(1), may_alias)) any_word;
typedef uint16_t __attribute__((aligned(1), may_alias)) any_half;

/* Each word is loaded before it is stored, so this also moves memory downwards. */
#define COPY(type, index) (((type *)to)[index] = ((const type *)from)[index])

/* The string header promises that the two do not overlap, but memmove needs a copy that allows it. */
static void *copy_forwards(void *destination, const void *source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    for (; size >= 16; size -= 16, to += 16, from += 16)
        COPY(any_word, 0), COPY(any_word, 1), COPY(any_word, 2), COPY(any_word, 3);
    if (size & 8)
        COPY(any_word, 0), COPY(any_word, 1), to += 8, from += 8;
    if (size & 4)
        COPY(any_word, 0), to += 4, from += 4;
    if (size & 2)
        COPY(any_half, 0), to += 2, from += 2;
    if (size & 1)
        *to = *from;
    return destination;
}

__attribute__((alias("copy_forwards"))) void *memcpy(void *destination, const void *source, size_t size);

void *memmove(void *destination, const void *source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return copy_forwards(destination, source, size);
    while (size >= 4) {
        size -= 4;
        *(any_word *)(to + size) = *(const any_word *)(from + size);
    }
    while (size--)
        to[size] = from[size];
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    uint8_t *to = destination;
    uint32_t word = (uint8_t)value * 0x01010101u;
    for (; size >= 16; size -= 16, to += 16)
        ((any_word *)to)[3] = ((any_word *)to)[2] = ((any_word *)to)[1] = ((any_word *)to)[0] = word;
    for (; size >= 4; size -= 4, to += 4)
        *(any_word *)to = word;
    while (size--)
        to[size] = (uint8_t)word;
    return destination;
}

int memcmp(const void *first, const void *second, size_t size)
{
    const uint8_t *left = first, *right = second;
    for (; size >= 4 && *(const any_word *)left == *(const any_word *)right; size -= 4)
        left += 4, right += 4;
    for (; size; size--, left++, right++)
        if (*left != *right)
            return *left - *right;
    return 0;
}
