/* Strings. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

size_t strlen(const char *text)
{
    const char *end = text;
    while (*end)
        end++;
    return (size_t)(end - text);
}

size_t strnlen(const char *text, size_t most)
{
    const char *end = memchr(text, 0, most);
    return end ? (size_t)(end - text) : most;
}

char *stpcpy(char *to, const char *from)
{
    while ((*to = *from++))
        to++;
    return to;
}

char *strcpy(char *to, const char *from)
{
    stpcpy(to, from);
    return to;
}

char *strncpy(char *to, const char *from, size_t size)
{
    size_t length = strnlen(from, size);
    memset(to + length, 0, size - length);
    return memcpy(to, from, length);
}

size_t strlcpy(char *to, const char *from, size_t size)
{
    if (size != 0) {
        *to = 0;
        strncat(to, from, size - 1);
    }
    return strlen(from);
}

char *strcat(char *to, const char *from) { return strncat(to, from, SIZE_MAX); }

char *strncat(char *to, const char *from, size_t most)
{
    char *end = to + strlen(to);
    while (most-- && *from)
        *end++ = *from++;
    *end = 0;
    return to;
}

char *strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *strdup(const char *text) { return strndup(text, strlen(text)); }

int strncmp(const char *left, const char *right, size_t most)
{
    for (; most && *left && *left == *right; most--)
        left++, right++;
    return most ? (uint8_t)*left - (uint8_t)*right : 0;
}

int strcmp(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return (uint8_t)*left - (uint8_t)*right;
}

int strncasecmp(const char *left, const char *right, size_t most)
{
    for (; most; most--, left++, right++) {
        int difference = tolower((uint8_t)*left) - tolower((uint8_t)*right);
        if (difference || !*left)
            return difference;
    }
    return 0;
}

int strcasecmp(const char *left, const char *right) { return strncasecmp(left, right, SIZE_MAX); }

char *strchr(const char *text, int wanted)
{
    for (; *text != (char)wanted; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int wanted)
{
    const char *last = NULL;
    do
        last = *text == (char)wanted ? text : last;
    while (*text++);
    return (char *)last;
}

char *strstr(const char *text, const char *wanted)
{
    for (size_t length = strlen(wanted); strncmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *set)
{
    size_t length = 0;
    while (text[length] && strchr(set, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *set)
{
    size_t length = 0;
    while (!strchr(set, text[length]))
        length++;
    return length;
}

char *strpbrk(const char *text, const char *set)
{
    text += strcspn(text, set);
    return *text ? (char *)text : NULL;
}

char *strtok_r(char *text, const char *separators, char **rest)
{
    text = text ? text : *rest;
    text += strspn(text, separators);
    *rest = text + strcspn(text, separators);
    if (**rest)
        *(*rest)++ = 0;
    return *text ? text : NULL;
}

char *strtok(char *text, const char *separators)
{
    static char *rest;
    return strtok_r(text, separators, &rest);
}
