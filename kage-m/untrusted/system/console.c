/* Makes stdout and stderr unbuffered. Such a stream has no state that a write changes, so tasks and
 * interrupt handlers can share it without a lock. */
#include <stdio.h>

static void unbuffer(FILE *stream)
{
    setvbuf(stream, NULL, _IONBF, 0);
    /* For a write-only stream, the stock library's printf would put a 1 KiB buffer on the stack. */
    stream->_flags |= __SRW;
}

void __kage_prepare_console(void)
{
    unbuffer(stdout);
    unbuffer(stderr);
}

int __real___swbuf_r(struct _reent *state, int character, FILE *stream);

/* The link sends putc here. newlib's own version passes the character through a one-byte buffer in
 * the stream, which two tasks could fill at once. */
int __wrap___swbuf_r(struct _reent *state, int character, FILE *stream)
{
    if ((stream->_flags & (__SNBF | __SWR)) != (__SNBF | __SWR))
        return __real___swbuf_r(state, character, stream);
    char byte = (char)character;
    stream->_w = 0;
    return stream->_write(state, stream->_cookie, &byte, 1) == 1 ? (unsigned char)byte : EOF;
}
