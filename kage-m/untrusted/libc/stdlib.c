/* Numbers from text, sorting and searching. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static unsigned digit_value(char character)
{
    int lower = tolower((uint8_t)character);
    return isdigit(lower) ? (unsigned)lower - '0' : islower(lower) ? (unsigned)lower - 'a' + 10 : UINT_MAX;
}

static const char *skip_sign(const char *text, bool *negative)
{
    while (isspace((uint8_t)*text))
        text++;
    *negative = *text == '-';
    return text + (*text == '-' || *text == '+');
}

/* Reads a number of at most `largest`, or one more if it is signed and negative. */
static uint64_t read_integer(const char *text, char **end, unsigned base, uint64_t largest, bool is_signed)
{
    bool negative, overflowed = false;
    const char *at = skip_sign(text, &negative);
    if ((base == 0 || base == 16) && at[0] == '0' && tolower((uint8_t)at[1]) == 'x' && digit_value(at[2]) < 16)
        at += 2, base = 16;
    else if (base == 0)
        base = *at == '0' ? 8 : 10;
    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(*at)) < base; text = ++at) {
        overflowed |= (value >> 32) * base + ((value & UINT32_MAX) * base >> 32) > UINT32_MAX;
        overflowed |= __builtin_add_overflow(value * base, digit, &value);
    }
    if (end)
        *end = (char *)text;
    largest += is_signed && negative;
    if (overflowed || value > largest) {
        errno = ERANGE;
        return largest;
    }
    return negative ? -value : value;
}

long strtol(const char *text, char **end, int base) { return (long)read_integer(text, end, (unsigned)base, LONG_MAX, true); }

unsigned long strtoul(const char *text, char **end, int base)
{
    return (unsigned long)read_integer(text, end, (unsigned)base, ULONG_MAX, false);
}

long long strtoll(const char *text, char **end, int base)
{
    return (long long)read_integer(text, end, (unsigned)base, LLONG_MAX, true);
}

unsigned long long strtoull(const char *text, char **end, int base)
{
    return read_integer(text, end, (unsigned)base, ULLONG_MAX, false);
}

/* Decimal only. It is exact for up to 15 digits and powers of ten up to 22, and close beyond. */
double strtod(const char *text, char **end)
{
    bool negative, in_fraction = false, has_digits = false;
    const char *at = skip_sign(text, &negative);
    double value = 0, scale = 1;
    long exponent = 0;
    for (; isdigit((uint8_t)*at) || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        has_digits = true;
        value = value * 10 + (*at - '0');
        exponent -= in_fraction;
    }
    if (has_digits && tolower((uint8_t)*at) == 'e' && isdigit((uint8_t)at[1 + (at[1] == '-' || at[1] == '+')])) {
        long written = strtol(at + 1, (char **)&at, 10);
        exponent += written > 9999 ? 9999 : written < -9999 ? -9999 : written;
    }
    if (end)
        *end = (char *)(has_digits ? at : text);
    for (; exponent < -300; exponent += 100)
        value /= 1e100;
    for (long left = labs(exponent); left > 0 && value != 0; left--)
        scale *= 10;
    value = exponent < 0 ? value / scale : value * scale;
    return negative ? -value : value;
}

float strtof(const char *text, char **end) { return (float)strtod(text, end); }

double atof(const char *text) { return strtod(text, NULL); }

int atoi(const char *text) { return (int)strtol(text, NULL, 10); }

long atol(const char *text) { return strtol(text, NULL, 10); }

long long atoll(const char *text) { return strtoll(text, NULL, 10); }

int abs(int value) { return value < 0 ? -value : value; }

long labs(long value) { return value < 0 ? -value : value; }

long long llabs(long long value) { return value < 0 ? -value : value; }

div_t div(int dividend, int divisor) { return (div_t){dividend / divisor, dividend % divisor}; }

ldiv_t ldiv(long dividend, long divisor) { return (ldiv_t){dividend / divisor, dividend % divisor}; }

static uint64_t random_state = 1;

void srand(unsigned seed) { random_state = seed; }

/* Knuth's 64-bit linear congruential multiplier. */
int rand(void)
{
    random_state = random_state * 6364136223846793005u + 1;
    return (int)(random_state >> 32) & RAND_MAX;
}

/* Shell sort: no recursion and no allocation. */
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    size_t gap = 1;
    while (gap < count / 3)
        gap = 3 * gap + 1;
    for (; gap != 0; gap /= 3) {
        for (size_t next = gap; next < count; next++) {
            for (size_t at = next; at >= gap; at -= gap) {
                char *later = (char *)items + at * size, *earlier = later - gap * size;
                if (compare(earlier, later) <= 0)
                    break;
                for (size_t byte = 0; byte < size; byte++) {
                    char held = earlier[byte];
                    earlier[byte] = later[byte];
                    later[byte] = held;
                }
            }
        }
    }
}

void *bsearch(const void *key, const void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    while (count != 0) {
        char *middle = (char *)items + count / 2 * size;
        int order = compare(key, middle);
        if (order == 0)
            return middle;
        items = order > 0 ? middle + size : items;
        count = order > 0 ? count - count / 2 - 1 : count / 2;
    }
    return NULL;
}
