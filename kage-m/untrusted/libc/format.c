/* printf's conversions, but for floating point. */
#include "format.h"
#include "kage/calls.h"

void __kage_emit(struct sink *sink, char character, int times)
{
    for (; times > 0; times--, sink->count++) {
        if (sink->count < sink->room)
            sink->text[sink->count] = character;
        while (sink->to_console && !kage_any_put((uint8_t)character))
            continue;
    }
}

static void emit_text(struct sink *sink, const char *text, int length)
{
    while (length-- > 0)
        __kage_emit(sink, *text++, 1);
}

int __kage_open_field(struct sink *sink, const struct field *field, const char *prefix, int length)
{
    int padding = field->width - length - (int)strlen(prefix) - (field->sign != 0);
    __kage_emit(sink, ' ', field->left || field->zeros ? 0 : padding);
    __kage_emit(sink, field->sign, field->sign != 0);
    emit_text(sink, prefix, (int)strlen(prefix));
    __kage_emit(sink, '0', field->zeros && !field->left ? padding : 0);
    return field->left ? padding : 0;
}

static void format_text(struct sink *sink, struct field *field, const char *text, int length)
{
    field->sign = 0;
    field->zeros = false;
    int padding = __kage_open_field(sink, field, "", length);
    emit_text(sink, text, length);
    __kage_emit(sink, ' ', padding);
}

static void format_integer(struct sink *sink, struct field *field, uint64_t value)
{
    char digits[22], conversion = field->conversion;
    uint32_t base = conversion == 'o' ? 8 : strchr("xXp", conversion) ? 16 : 10;
    uint32_t words[2] = {(uint32_t)value, (uint32_t)(value >> 32)};
    int count = 0, least = field->precision < 0 ? 1 : field->precision;
    while (words[0] | words[1]) {
        uint32_t digit = divide_words(words, 2, base);
        digits[sizeof digits - ++count] = (char)(digit + (digit < 10 ? '0' : (conversion == 'X' ? 'A' : 'a') - 10));
    }
    if (base == 8 && field->alternate && least <= count)
        least = count + 1;
    bool marked = conversion == 'p' || (base == 16 && field->alternate && value != 0);
    field->zeros &= field->precision < 0;
    int padding = __kage_open_field(sink, field, !marked ? "" : conversion == 'X' ? "0X" : "0x", least > count ? least : count);
    __kage_emit(sink, '0', least - count);
    emit_text(sink, digits + sizeof digits - count, count);
    __kage_emit(sink, ' ', padding);
}

static int read_count(const char **format, va_list *arguments)
{
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int);
    }
    unsigned count = 0;
    while (**format >= '0' && **format <= '9')
        count = count * 10 + (unsigned)(*(*format)++ - '0');
    return (int)count;
}

/* Reads up to the conversion's letter, and returns the size of an integer argument in bits. */
static int read_field(const char **format, va_list *arguments, struct field *field)
{
    const char *at = *format;
    for (; *at && strchr("-0#+ ", *at); at++) {
        field->left |= *at == '-';
        field->zeros |= *at == '0';
        field->alternate |= *at == '#';
        if (*at == '+' || (*at == ' ' && !field->sign))
            field->sign = *at;
    }
    field->width = read_count(&at, arguments);
    if (field->width < 0) {
        field->left = true;
        field->width = -field->width;
    }
    field->precision = *at == '.' ? (at++, read_count(&at, arguments)) : -1;
    int bits = at[0] == 'j' || (at[0] == 'l' && at[1] == 'l') ? 64 : at[0] != 'h' ? 32 : at[1] == 'h' ? 8 : 16;
    at += strspn(at, "hljztL");
    field->conversion = *at;
    *format = at + (*at != 0);
    return bits;
}

int __kage_format(struct sink *sink, const char *format, va_list given)
{
    va_list arguments;
    va_copy(arguments, given);
    for (char character; (character = *format++);) {
        if (character != '%') {
            __kage_emit(sink, character, 1);
            continue;
        }
        struct field field = {0};
        int bits = read_field(&format, &arguments, &field);
        if (field.conversion == 0)
            break;
        if (strchr("diuoxXp", field.conversion)) {
            uint64_t value = bits == 64 ? va_arg(arguments, uint64_t) : va_arg(arguments, uint32_t);
            uint64_t mask = UINT64_MAX >> (64 - bits);
            if (field.conversion != 'd' && field.conversion != 'i')
                field.sign = 0;
            else if (value >> (bits - 1) & 1)
                field.sign = '-', value = -value;
            format_integer(sink, &field, value & mask);
        } else if (strchr("feEgGF", field.conversion)) {
            __kage_format_float(sink, &field, va_arg(arguments, uint64_t));
        } else if (field.conversion == 's') {
            const char *text = va_arg(arguments, const char *);
            text = text ? text : "(null)";
            format_text(sink, &field, text, (int)(field.precision < 0 ? strlen(text) : strnlen(text, (size_t)field.precision)));
        } else {
            /* %n ends up here too: it is printed, and writes nothing. */
            character = field.conversion == 'c' ? (char)va_arg(arguments, int) : field.conversion;
            format_text(sink, &field, &character, 1);
        }
    }
    va_end(arguments);
    return (int)sink->count;
}
