/* wake ROUNDS: two processes, on cores 1 and 2, wake each other through a pair of pipes. */

#define _GNU_SOURCE
#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: wake ROUNDS");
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
    for (long rounds = atol(argv[1]); rounds > 0; rounds--) {
        int passed = child ? write(out[1], &token, 1) == 1 && read(back[0], &token, 1) == 1
                           : read(out[0], &token, 1) == 1 && write(back[1], &token, 1) == 1;
        if (!passed)
            err(1, "the token was lost");
    }
    int status = 0;
    return child && (waitpid(child, &status, 0) < 0 || status != 0);
}
