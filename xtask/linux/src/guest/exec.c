/*
 * Runs a shell script, and sends its stdout, stderr and exit status over the console.
 *
 * The kernel may print between any two bytes, so everything is sent as bytes that text never
 * holds: a mark that picks the stream, two digits per byte, and an end mark. exec.rs reads it.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum stream { STDOUT = 1, STDERR = 2, STATUS = 3, END = 4 };
enum { CHUNK = 4096, CANNOT_RUN = 126 };

static const unsigned char DIGITS[] = "\x1c\x1d\x1e\xc0\xc1\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff";

static void send_bytes(enum stream stream, const unsigned char *bytes, ssize_t count)
{
    putchar(stream);
    for (ssize_t index = 0; index < count; index++) {
        putchar(DIGITS[bytes[index] >> 4]);
        putchar(DIGITS[bytes[index] & 15]);
    }
    putchar(END);
    fflush(stdout);
}

/* Passes on one read's worth, and returns its length. */
static ssize_t forward(enum stream stream, int source)
{
    unsigned char bytes[CHUNK];
    ssize_t count = read(source, bytes, sizeof bytes);
    if (count > 0)
        send_bytes(stream, bytes, count);
    return count;
}

/* Passes on what is in the pipe now: a background job may hold it open for ever. */
static void drain(enum stream stream, int source)
{
    int waiting = 0;
    ioctl(source, FIONREAD, &waiting);
    for (ssize_t count = 1; waiting > 0 && count > 0; waiting -= count)
        count = forward(stream, source);
}

int main(int argc, char **argv)
{
    int out[2], err[2], status = 0;
    sigset_t child_ended, original;

    if (argc != 2) {
        fputs("usage: ravelin-exec SCRIPT\n", stderr);
        return 2;
    }
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &original);
    int signals = signalfd(-1, &child_ended, SFD_CLOEXEC);
    pid_t child = signals < 0 || pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC) ? -1 : fork();
    if (child < 0) {
        perror("ravelin-exec");
        return CANNOT_RUN;
    }
    if (child == 0) {
        /* Its own session, so that `kill 0` in the script does not reach us. */
        setsid();
        sigprocmask(SIG_SETMASK, &original, NULL);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        dup2(err[1], STDERR_FILENO);
        execl("/bin/sh", "sh", argv[1], (char *)NULL);
        perror("/bin/sh");
        _exit(CANNOT_RUN);
    }
    /* What the script prints just before it hangs or resets the guest should still get out. */
    setpriority(PRIO_PROCESS, 0, -20);

    /* We hold the pipes' write ends too, so they never report an end of file. */
    struct pollfd watched[] = { { out[0], POLLIN, 0 }, { err[0], POLLIN, 0 }, { signals, POLLIN, 0 } };
    for (;;) {
        struct signalfd_siginfo signal;
        if (poll(watched, 3, -1) < 0)
            continue;
        if (watched[0].revents)
            forward(STDOUT, out[0]);
        if (watched[1].revents)
            forward(STDERR, err[0]);
        if (watched[2].revents && read(signals, &signal, sizeof signal) > 0 &&
            waitpid(child, &status, WNOHANG) == child)
            break;
    }
    drain(STDOUT, out[0]);
    drain(STDERR, err[0]);
    unsigned char code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    send_bytes(STATUS, &code, 1);
    tcdrain(STDOUT_FILENO);
    return code;
}
