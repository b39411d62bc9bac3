/* What the parts of printf share. */
#ifndef KAGE_FORMAT_H
#define KAGE_FORMAT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Where formatted text goes: the console, or `room` bytes at `text`. */
struct sink {
    char *text;
    size_t room, count;
    bool to_console;
};

/* One conversion specification. */
struct field {
    int width, precision; /* the precision is negative if none is given */
    char conversion, sign;
    bool left, zeros, alternate;
};

void __kage_emit(struct sink *sink, char character, int times);
/* Emits the padding and prefix before a body of `length` bytes. Returns the padding due after it. */
int __kage_open_field(struct sink *sink, const struct field *field, const char *prefix, int length);
void __kage_format_float(struct sink *sink, struct field *field, uint64_t bits);
int __kage_format(struct sink *sink, const char *format, va_list arguments);

/* Divides a number of `count` words, least significant first, by at most 16. Returns the remainder. */
static inline uint32_t divide_words(uint32_t *words, int count, uint32_t divisor)
{
    uint32_t rest = 0;
    while (count--) {
        uint32_t high = rest << 16 | words[count] >> 16, low = high % divisor << 16 | (words[count] & 0xffff);
        words[count] = high / divisor << 16 | low / divisor;
        rest = low % divisor;
    }
    return rest;
}

#endif
