/* count LABEL COMMAND...: runs a command, and prints the instructions that the machine ran meanwhile.
 *
 * Under QEMU's -icount one core's counter sees every core, at every exception level, and stands
 * still while they all wait. It has 32 bits and no interrupt, so keep a command under 2^31. */

#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: count LABEL COMMAND...");

    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof event,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
    };
    const int every_process = -1, core = 0, no_group = -1;
    int counter = (int)syscall(SYS_perf_event_open, &event, every_process, core, no_group,
                               PERF_FLAG_FD_CLOEXEC);
    if (counter < 0)
        err(1, "no instruction counter (is -icount on?)");

    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        err(127, "%s", argv[2]);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        errx(1, "%s failed", argv[2]);

    uint64_t instructions;
    if (read(counter, &instructions, sizeof instructions) != (ssize_t)sizeof instructions)
        err(1, "cannot read the counter");
    printf("%s %" PRIu64 "\n", argv[1], instructions);
    return 0;
}
