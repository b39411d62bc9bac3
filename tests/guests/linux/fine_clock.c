/* Preloaded to make gettimeofday count nanoseconds in place of microseconds. lat_ctx prints only
 * hundredths of a microsecond, which is too coarse to show half a percent of a context switch.
 * lat_pipe takes samples of at least a second by this clock, which would be minutes of emulation. */

#include <sys/time.h>
#include <time.h>

int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
    struct timespec now;
    (void)zone;
    clock_gettime(CLOCK_MONOTONIC, &now);
    result->tv_sec = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    result->tv_usec = now.tv_nsec % 1000000;
    return 0;
}
