/* Output. Every stream is the console, and nothing is buffered. */
#include <stdio.h>

#include "format.h"

/* newlib's header finds stdin, stdout and stderr at the start of this. */
static void *const standard_streams[4] = {NULL, (void *)standard_streams, (void *)standard_streams, (void *)standard_streams};
struct _reent *_impure_ptr = (struct _reent *)standard_streams;

#define FORWARD(last, call)                                                                        \
    va_list arguments;                                                                             \
    va_start(arguments, last);                                                                     \
    int count = call;                                                                              \
    va_end(arguments);                                                                             \
    return count

int vprintf(const char *format, va_list arguments)
{
    return __kage_format(&(struct sink){.to_console = true}, format, arguments);
}

int vsnprintf(char *text, size_t room, const char *format, va_list arguments)
{
    struct sink sink = {.text = text, .room = room};
    int count = __kage_format(&sink, format, arguments);
    if (room != 0)
        text[sink.count < room ? sink.count : room - 1] = 0;
    return count;
}

int vsprintf(char *text, const char *format, va_list arguments) { return vsnprintf(text, INT32_MAX, format, arguments); }

int vfprintf(FILE *stream, const char *format, va_list arguments)
{
    (void)stream;
    return vprintf(format, arguments);
}

int printf(const char *format, ...) { FORWARD(format, vprintf(format, arguments)); }

int fprintf(FILE *stream, const char *format, ...) { FORWARD(format, vfprintf(stream, format, arguments)); }

int sprintf(char *text, const char *format, ...) { FORWARD(format, vsprintf(text, format, arguments)); }

int snprintf(char *text, size_t room, const char *format, ...) { FORWARD(format, vsnprintf(text, room, format, arguments)); }

int(putchar)(int character)
{
    __kage_emit(&(struct sink){.to_console = true}, (char)character, 1);
    return (uint8_t)character;
}

int fputc(int character, FILE *stream)
{
    (void)stream;
    return (putchar)(character);
}

int(putc)(int character, FILE *stream) { return fputc(character, stream); }

size_t fwrite(const void *data, size_t size, size_t count, FILE *stream)
{
    for (size_t done = 0; done < size * count; done++)
        fputc(((const uint8_t *)data)[done], stream);
    return size ? count : 0;
}

int fputs(const char *text, FILE *stream) { return (int)fwrite(text, 1, strlen(text), stream); }

int puts(const char *text)
{
    fputs(text, stdout);
    return (putchar)('\n');
}

int fflush(FILE *stream)
{
    (void)stream;
    return 0;
}

int setvbuf(FILE *stream, char *buffer, int mode, size_t size)
{
    (void)buffer, (void)mode, (void)size;
    return fflush(stream);
}

void setbuf(FILE *stream, char *buffer) { setvbuf(stream, buffer, _IONBF, 0); }
