/* wake ROUNDS [time]: two processes, on cores 1 and 2, wake each other through a pair of pipes.
 * With `time`, it prints the nanoseconds of one round. */

#define _GNU_SOURCE
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: wake ROUNDS [time]");
    int out[2], back[2];
    if (pipe(out) || pipe(back))
        err(1, "pipe");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");

    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(child ? 1 : 2, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores))
        err(1, "cannot choose a core");

    char token = 0;
    long long start = now();
    for (long rounds = atol(argv[1]); rounds > 0; rounds--) {
        int passed = child ? write(out[1], &token, 1) == 1 && read(back[0], &token, 1) == 1
                           : read(out[0], &token, 1) == 1 && write(back[1], &token, 1) == 1;
        if (!passed)
            err(1, "the token was lost");
    }
    if (child && argc > 2)
        printf("%lld\n", (now() - start) / atol(argv[1]));
    int status = 0;
    return child && (waitpid(child, &status, 0) < 0 || status != 0);
}
