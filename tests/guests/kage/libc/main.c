/* Must print the same with Kage-M's C library and compiler routines as with the host's. */
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

static uint64_t random_bits(void)
{
    static uint64_t state = 88172645463325252u;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static int compare(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

static void numbers(void)
{
    static const double values[] = {0, -0.0, 0.5, 1.5, 2.5, 9.9995, 1e-5, 123456, 999999.5, 1e21, DBL_MAX, DBL_MIN, 5e-324, INFINITY};
    for (size_t index = 0; index < sizeof values / sizeof *values; index++) {
        double value = values[index];
        printf("[%.0f|%+010.3f|%-12e|%g|%#.3G|%.0g]\n", fmin(value, 1e30), fmin(value, 1e30), value, value, value / 3, value);
    }
    for (int round = 0; round < 40; round++) {
        uint64_t bits = random_bits(), divisor = (random_bits() >> round) | 1;
        double value, small = (double)(int32_t)bits / 1e8;
        memcpy(&value, &bits, sizeof value);
        printf("%.17g %.17g %.9f %llu %lld %lld\n", value, small * small - 1 / small, (double)(float)small,
               (unsigned long long)(bits / divisor), (long long)bits % (long long)divisor, (long long)(small * 1e12));
        printf("%d %d %d %d %d %d\n", __builtin_popcountll(bits), __builtin_parity((unsigned)bits), __builtin_ffsll((long long)(bits << round)),
               __builtin_ctzll(divisor << round), __builtin_clrsb((int)bits >> round % 32), __builtin_clrsbll((long long)bits >> round));
        printf("%.10g %.10g %.10g %.10g %g %.4g\n", sin(small), exp(small), pow(fabs(small), 1.5), sqrt(fabs(small)),
               floor(small), (double)cosf((float)small));
    }
    printf("[%5d|%-5d|%05d|%+d|% d|%.3d|%.0d|%#x|%#o|%X|%hhd|%hu|%*d|%zu]\n", 42, 42, -42, 42, 42, 7, 0, 255, 8, 0xabc,
           200, 70000, -4, 1, sizeof(int));
    printf("[%8s|%-8s|%.2s|%c|%%|%lld]\n", "right", "left", "cut", 'c', (long long)INT64_MIN);
}

static void parsing(void)
{
    static const char *const texts[] = {" -12x", "0x1F", "017", "+", "9223372036854775808", "-9223372036854775808", "1.5e3k", "99999999999999999999"};
    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++) {
        char *end;
        errno = 0;
        long long value = strtoll(texts[index], &end, 0);
        printf("%lld '%s' %d %llu\n", value, end, errno == ERANGE, strtoull(texts[index], NULL, 10));
    }
    int number = 0, used = 0;
    unsigned code = 0;
    float ratio = 0;
    char word[8] = "", set[8] = "";
    int count = sscanf("id=-17 ff,2.5e-1 hello abc9", "id=%d %x,%f %7s %7[a-c]%n", &number, &code, &ratio, word, set, &used);
    printf("%d %d %u %g %s %s %d %d %g\n", count, number, code, (double)ratio, word, set, used, sscanf("", "%d", &number), atof("-1.25e2"));
}

static void bare_prefixes(void)
{
    static const char *const texts[] = {"0x", "0X", "-0xg", " 0x 1", "0x0x", "0xf"};
    for (size_t index = 0; index < 2 * sizeof texts / sizeof *texts; index++) {
        const char *text = texts[index / 2];
        int base = index % 2 * 16;
        char *end;
        wchar_t wide[8], *wide_end;
        mbstowcs(wide, text, 8);
#define SHOW(parse, start, stop) printf("%d", (int)parse(start, &stop, base)), printf("/%d ", (int)(stop - start))
#define BOTH(suffix) SHOW(strto##suffix, text, end), SHOW(wcsto##suffix, wide, wide_end)
        BOTH(l), BOTH(ll), BOTH(ul), BOTH(ull), BOTH(imax), BOTH(umax);
        strtod(text, &end);
        printf("%d\n", (int)(end - text));
    }
}

static void wide_text(void)
{
    char text[160];
    wchar_t wide[128] = {0};
    printf("[%ls|%.2ls|%6ls|%-6ls|%3ls|%lc]\n", L"wide", L"cut", L"pad", L"pad", L"", (wint_t)L'w');
    wmemset(wide, L'x', 120);
    printf("%d %s\n", snprintf(text, sizeof text, "<%ls>", wide), text);
    printf("%d\n", snprintf(text, sizeof text, "%ls", L"\x20ac"));
    sscanf("one two", "%ls", wide);
    swprintf(wide + 8, 32, L"%s %ls", "narrow", L"wide");
    printf("%ls %ls\n", wide, wide + 8);
}

static void exact_conversions(void)
{
    static const char *const texts[] = {
        "1.7976931348623157e308", "1.8e308", "2.2250738585072014e-308", "5e-324", "1e23", "9007199254740993",
        "0.1000000000000000055511151231257827", "0x1.8p-3", "-inf", "6.02214076e23", ".e5",
    };
    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++) {
        char *end;
        double value = strtod(texts[index], &end);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        printf("%016llx '%s' %.9g\n", (unsigned long long)bits, end, (double)strtof(texts[index], NULL));
    }
    int changed = 0;
    for (int round = 0; round < 300; round++) {
        uint64_t bits = random_bits() & ~(1ull << 52);
        double value;
        char text[40];
        memcpy(&value, &bits, sizeof value);
        snprintf(text, sizeof text, round % 2 ? "%.17g" : "%a", value);
        changed += strtod(text, NULL) != value;
    }
    printf("%d changed; %a then %.1f, %A\n", changed, 0.5, 2.0, -1000.25);
}

static void other_headers(void)
{
    char text[64];
    wchar_t wide[16];
    time_t moment = 1709210096;
    strftime(text, sizeof text, "%F %T %j %a", gmtime(&moment));
    swprintf(wide, 16, L"%05d", 42);
    volatile double half = 0.5;
    printf("%s %d %.12g %.12g %.12g\n", text, wcscmp(wide, L"00042") == 0, tgamma(half), erf(half), atan2(half, -half));
    FILE *stream = fmemopen(text, sizeof text, "w+");
    fputs("one\ntwo", stream);
    putc('!', stream);
    fseek(stream, 4, SEEK_SET);
    char line[8];
    printf("%s %s\n", fgets(line, sizeof line, stream), strerror(EINVAL));
    fclose(stream);
    for (size_t alignment = 8; alignment <= 1024; alignment *= 2) {
        char *block = aligned_alloc(alignment, alignment);
        printf("%d", (int)((uintptr_t)memset(block, 1, alignment) % alignment));
        free(block);
    }
    putchar('\n');
}

static void strings(void)
{
    char text[64] = "a, b,,c", small[4];
    for (char *word = strtok(text, ", "); word; word = strtok(NULL, ", "))
        fprintf(stdout, "<%s>", word);
    volatile int long_number = 123456;
    printf(" %d %s\n", snprintf(small, sizeof small, "%d", long_number), small);
    uint32_t hash = 0;
    for (int from = 0; from < 9; from++) {
        for (size_t size = 0; size < 40; size++) {
            for (size_t at = 0; at < sizeof text; at++)
                text[at] = (char)(at + 1);
            memmove(text + 4, text + from, size);
            memset(text + size, from, (size_t)from * 2);
            for (size_t at = 0; at < sizeof text; at++)
                hash = hash * 31 + (uint8_t)text[at] + (memcmp(text, text + from, size) > 0);
        }
    }
    for (int character = 0; character < 256; character++)
        hash = hash * 31 + (uint32_t)(!isalpha(character) + 2 * !isspace(character) + 4 * !ispunct(character) +
                                      8 * !isxdigit(character) + 16 * !isprint(character) + 32 * toupper(character));
    const char *volatile sample = "needle in haystack";
    printf("%" PRIx32 " %s %s %zu %d\n", hash, strstr(sample, "hay"), strrchr(sample, 'e'), strcspn(sample, " "), strncmp(sample, "needs", 5) < 0);
}

static void heap(void)
{
    int *blocks[16] = {0}, sum = 0;
    for (int round = 0; round < 2000; round++) {
        size_t slot = random_bits() % 16, count = 1 + random_bits() % 400;
        sum += blocks[slot] ? blocks[slot][0] : 0;
        if (round % 3 == 0)
            free(blocks[slot]), blocks[slot] = NULL;
        blocks[slot] = realloc(blocks[slot], count * sizeof(int));
        for (size_t at = 0; at < count; at++)
            blocks[slot][at] = round;
    }
    for (size_t slot = 0; slot < 16; slot++)
        free(blocks[slot]);
    /* This needs the freed blocks to have merged. */
    int *items = calloc(14000, sizeof(int));
    for (int at = 0; at < 200; at++)
        items[at] = (int)(random_bits() % 1000);
    qsort(items, 200, sizeof(int), compare);
    printf("%d %d %d %d\n", sum, items[0], items[100], *(int *)bsearch(&items[77], items, 200, sizeof(int), compare));
    free(items);
}

static void last_words(void) { puts("done"); }

int main(void)
{
    atexit(last_words);
    numbers();
    parsing();
    bare_prefixes();
    wide_text();
    strings();
    heap();
    exact_conversions();
    other_headers();
    return 0;
}
