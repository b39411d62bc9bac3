/* printf's floating-point conversions, in integer arithmetic. The first 40 digits are exact. */
#include "format.h"

#define MOST_DIGITS 40
#define WORDS 35

/* The value is 0.DIGITS times ten to the power `point`. */
struct decimal {
    uint8_t digits[MOST_DIGITS];
    int point;
    bool inexact;
};

static bool is_zero(const uint32_t *words, int count)
{
    while (count && !words[count - 1])
        count--;
    return count == 0;
}

static __attribute__((noinline)) void to_decimal(struct decimal *decimal, uint64_t mantissa, int exponent)
{
    /* A fixed-point number, whose lowest `fraction` words are below the point. */
    uint32_t words[WORDS + 2] = {0};
    int fraction = exponent < 0 ? (31 - exponent) / 32 : 0, shift = exponent + 32 * fraction, count = 0;
    for (int bit = 0; bit < 53; bit++, shift++)
        words[shift / 32] |= (uint32_t)(mantissa >> bit & 1) << shift % 32;
    int whole = shift / 32 + 1 > fraction ? shift / 32 + 1 - fraction : 0;
    for (; !is_zero(words + fraction, whole); decimal->point++, count++) {
        decimal->inexact |= decimal->digits[MOST_DIGITS - 1] != 0;
        memmove(decimal->digits + 1, decimal->digits, MOST_DIGITS - 1);
        decimal->digits[0] = (uint8_t)divide_words(words + fraction, whole, 10);
    }
    while (count < MOST_DIGITS && !is_zero(words, fraction)) {
        uint64_t carry = 0;
        for (int word = 0; word < fraction; word++, carry >>= 32)
            words[word] = (uint32_t)(carry += (uint64_t)words[word] * 10);
        if (count == 0 && carry == 0)
            decimal->point--;
        else
            decimal->digits[count++] = (uint8_t)carry;
    }
    decimal->inexact |= !is_zero(words, fraction);
}

static int digit_at(const struct decimal *decimal, int place)
{
    return place >= 0 && place < MOST_DIGITS ? decimal->digits[place] : 0;
}

/* Rounds to `count` digits, and a tie to even. */
static void round_to(struct decimal *decimal, int count)
{
    int next = digit_at(decimal, count);
    bool beyond = decimal->inexact;
    for (int place = count < 0 ? 0 : count; place < MOST_DIGITS; place++) {
        beyond |= place > count && decimal->digits[place];
        decimal->digits[place] = 0;
    }
    if (next < 5 || (next == 5 && !beyond && digit_at(decimal, count - 1) % 2 == 0))
        return;
    while (count > 0 && decimal->digits[count - 1] == 9)
        decimal->digits[--count] = 0;
    decimal->point += count == 0;
    decimal->digits[count ? count - 1 : 0]++;
}

void __kage_format_float(struct sink *sink, struct field *field, uint64_t bits)
{
    int biased = (int)(bits >> 52 & 0x7ff), places = field->precision < 0 ? 6 : field->precision;
    uint64_t mantissa = bits & ((1ull << 52) - 1);
    char style = field->conversion | 0x20;
    bool upper = style != field->conversion;
    field->sign = bits >> 63 ? '-' : field->sign;
    if (biased == 0x7ff) {
        field->zeros = false;
        const char *name = mantissa ? (upper ? "NAN" : "nan") : (upper ? "INF" : "inf");
        __kage_emit(sink, ' ', __kage_open_field(sink, field, name, 0));
        return;
    }
    struct decimal decimal = {.point = bits << 1 == 0};
    to_decimal(&decimal, biased ? mantissa | 1ull << 52 : mantissa, (biased ? biased : 1) - 1075);

    int significant = style == 'f' ? decimal.point + places : style == 'e' || places == 0 ? places + 1 : places;
    round_to(&decimal, significant);
    int exponent = decimal.point - 1;
    bool scientific = style == 'e' || (style == 'g' && (exponent < -4 || exponent >= significant));
    int point = scientific ? 1 : decimal.point, whole = point > 0 ? point : 1;
    if (style == 'g')
        for (places = significant - point; !field->alternate && places > 0 && !digit_at(&decimal, point + places - 1);)
            places--;

    int size = exponent < 0 ? -exponent : exponent, has_point = places > 0 || field->alternate;
    int padding = __kage_open_field(sink, field, "", whole + has_point + places + (scientific ? 4 + (size > 99) : 0));
    for (int place = point - whole; place < point + places; place++) {
        __kage_emit(sink, (char)('0' + digit_at(&decimal, place)), 1);
        __kage_emit(sink, '.', has_point && place == point - 1);
    }
    if (scientific) {
        __kage_emit(sink, upper ? 'E' : 'e', 1);
        __kage_emit(sink, exponent < 0 ? '-' : '+', 1);
        for (int unit = size > 99 ? 100 : 10; unit; unit /= 10)
            __kage_emit(sink, (char)('0' + size / unit % 10), 1);
    }
    __kage_emit(sink, ' ', padding);
}
