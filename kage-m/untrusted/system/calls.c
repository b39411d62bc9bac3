/* The system calls that newlib's standard streams and exit need. A program can replace any of them.
 * The others, such as _open and _gettimeofday, are left out, so that using one fails the link. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kage/calls.h"

static int fail(int error)
{
    errno = error;
    return -1;
}

int _isatty(int file) { return file >= STDIN_FILENO && file <= STDERR_FILENO; }

/* A project from STM32CubeMX sends its console where these say, if it defines them. */
int __io_putchar(int character) __attribute__((weak));
int __io_getchar(void) __attribute__((weak));
static int (*const volatile own_put)(int) = __io_putchar, (*const volatile own_get)(void) = __io_getchar;

int _write(int file, const void *data, size_t size)
{
    if (file != STDOUT_FILENO && file != STDERR_FILENO)
        return fail(EBADF);
    for (size_t sent = 0; sent < size;)
        if (own_put)
            own_put(((const uint8_t *)data)[sent++]);
        else
            sent += kage_any_put(((const uint8_t *)data)[sent]) != 0;
    return (int)size;
}

int _read(int file, void *data, size_t size)
{
    if (file != STDIN_FILENO || !own_get)
        return fail(file == STDIN_FILENO ? ENOSYS : EBADF);
    if (size != 0)
        *(uint8_t *)data = (uint8_t)own_get();
    return size != 0;
}

int _fstat(int file, struct stat *status)
{
    if (!_isatty(file))
        return fail(EBADF);
    status->st_mode = S_IFCHR;
    return 0;
}

off_t _lseek(int file, off_t offset, int origin)
{
    (void)offset, (void)origin;
    return fail(_isatty(file) ? ESPIPE : EBADF);
}

int _close(int file) { return _isatty(file) ? 0 : fail(EBADF); }

pid_t _getpid(void) { return 1; }

int _kill(pid_t process, int signal)
{
    (void)process;
    kage_any_abort(signal);
}

void _exit(int status) { kage_any_exit(status); }
