/* sscanf, for numbers, words, characters and sets. */
#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t\n\v\f\r"); }

/* Whether the set between `set` and `end`, as in %[^a-z], holds the character. */
static bool in_set(const char *set, const char *end, char character)
{
    bool inverted = *set == '^', found = false;
    for (set += inverted; set < end; set++) {
        bool is_range = set[1] == '-' && set + 2 < end;
        found |= character >= set[0] && character <= set[is_range ? 2 : 0];
        set += is_range ? 2 : 0;
    }
    return found != inverted;
}

/* These two return how many characters they read. `to` may be null. */
static size_t scan_text(const char *text, size_t width, const char **format, char *to)
{
    const char *conversion = *format;
    if (*conversion == '[') {
        const char *first = conversion + 1 + (conversion[1] == '^');
        const char *end = *first ? strchr(first + 1, ']') : NULL;
        if (!end)
            return 0;
        *format = end;
    }
    size_t length = 0;
    for (; length < width && text[length]; length++)
        if (*conversion == 's' ? isspace((uint8_t)text[length]) : *conversion == '[' && !in_set(conversion + 1, *format, text[length]))
            break;
    if (to && length) {
        memcpy(to, text, length);
        if (*conversion != 'c')
            to[length] = 0;
    }
    return length;
}

static size_t scan_number(const char *text, size_t width, char conversion, const char *size, void *to)
{
    char field[48], *end = field;
    strlcpy(field, text, width < sizeof field ? width + 1 : sizeof field);
    if (strchr("feg", conversion)) {
        double value = strtod(field, &end);
        if (to && end != field && (*size == 'l' || *size == 'L'))
            *(double *)to = value;
        else if (to && end != field)
            *(float *)to = (float)value;
    } else if (strchr("diuoxp", conversion)) {
        uint64_t value = strtoull(field, &end, conversion == 'i' ? 0 : conversion == 'o' ? 8 : strchr("xp", conversion) ? 16 : 10);
        size_t bytes = *size == 'j' || (*size == 'l' && size[1] == 'l') ? 8 : *size != 'h' ? 4 : size[1] == 'h' ? 1 : 2;
        if (to && end != field)
            memcpy(to, &value, bytes);
    }
    return (size_t)(end - field);
}

int vsscanf(const char *start, const char *format, va_list arguments)
{
    const char *text = start;
    int assigned = 0;
    for (; *format; format++) {
        if (isspace((uint8_t)*format)) {
            text = skip_spaces(text);
            continue;
        }
        if (*format != '%' || *++format == '%') {
            if (*text != *format)
                break;
            text++;
            continue;
        }
        bool skipped = *format == '*';
        size_t width = 0;
        for (format += skipped; isdigit((uint8_t)*format); format++)
            width = width * 10 + (size_t)(*format - '0');
        const char *size = format;
        format += strspn(format, "hljztL");
        char conversion = (char)tolower((uint8_t)*format);
        void *to = skipped || !conversion ? NULL : va_arg(arguments, void *);
        if (conversion == 'n') {
            if (to)
                *(int *)to = (int)(text - start);
            continue;
        }
        text = conversion == 'c' || conversion == '[' ? text : skip_spaces(text);
        width = width ? width : conversion == 'c' ? 1 : SIZE_MAX;
        size_t length = !conversion               ? 0
                        : strchr("sc[", conversion) ? scan_text(text, width, &format, to)
                                                    : scan_number(text, width, conversion, size, to);
        if (length == 0)
            break;
        text += length;
        assigned += !skipped;
    }
    return assigned == 0 && *format && !*text ? EOF : assigned;
}

int sscanf(const char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int assigned = vsscanf(text, format, arguments);
    va_end(arguments);
    return assigned;
}
