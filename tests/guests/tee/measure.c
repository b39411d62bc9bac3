/* measure clock|counter SIZE...: prints the median cost of each operation of a TEE, and of storage
 * for each SIZE in bytes. Under QEMU's -icount the clock counts instructions while any core is
 * busy; the PMU's counter also leaves out the time spent waiting. */

#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

/* Each has one instance for all its sessions. The first, from xtest, is a C TA of 114 KB that clears
 * 8 KiB for each session. The second is the example, which does nothing for one. */
#define SIMS_UUID "e6a33ed4-562b-463a-bb7e-ff5e15a493c8"
#define COUNTER_UUID "c0a7e1d2-5b1f-4c83-9a6e-7d20f3b4a851"
#define MOST_ROUNDS 201
enum { READ = 1, WRITE = 2 };

static TEEC_Context context;
static TEEC_Session probe;
static TEEC_UUID subject;
static uint32_t size;
static int counter = -1;

static void expect(TEEC_Result result)
{
    if (result)
        errx(1, "the TEE answered %#x", result);
}

static uint64_t now(void)
{
    uint64_t count;
    if (counter >= 0) {
        if (read(counter, &count, sizeof count) != (ssize_t)sizeof count)
            err(1, "cannot read the counter");
        return count;
    }
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The counter has 32 bits, and Linux sees it wrap only if it is read in between. */
static void *keep_reading(void *unused)
{
    while (sleep(1) == 0)
        now();
    return unused;
}

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void nothing(void) {}

static uint64_t median(int rounds, void (*prepare)(void), void (*work)(void))
{
    uint64_t costs[MOST_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        prepare();
        uint64_t start = now();
        work();
        costs[round] = now() - start;
    }
    qsort(costs, (size_t)rounds, sizeof *costs, compare);
    return costs[rounds / 2];
}

static void report(const char *name, int rounds, void (*prepare)(void), void (*work)(void))
{
    uint64_t cost = median(rounds, prepare, work) - median(MOST_ROUNDS, nothing, nothing);
    printf(size ? "%s/%u %" PRIu64 "\n" : "%s%.0u %" PRIu64 "\n", name, size, cost);
}

static void invoke(void)
{
    expect(TEEC_InvokeCommand(&probe, PROBE_nothing, NULL, NULL));
}

static void invoke_1k(void)
{
    static char buffer[1024];
    TEEC_Operation operation = {
        .paramTypes = TEEC_PARAM_TYPES(TEEC_MEMREF_TEMP_INOUT, TEEC_NONE, TEEC_NONE, TEEC_NONE),
        .params[0].tmpref = {buffer, sizeof buffer},
    };
    expect(TEEC_InvokeCommand(&probe, PROBE_nothing, &operation, NULL));
}

static void open_session(TEEC_Session *session, const TEEC_UUID *uuid)
{
    expect(TEEC_OpenSession(&context, session, uuid, TEEC_LOGIN_PUBLIC, NULL, NULL, NULL));
}

static void open_and_close(void)
{
    TEEC_Session session;
    open_session(&session, &subject);
    TEEC_CloseSession(&session);
}

static void ask(uint32_t command, uint32_t b)
{
    uint32_t a = size;
    expect(call(&probe, command, &a, b));
}

static void renew(void) { ask(PROBE_renew, 0); }
static void write_all(void) { ask(PROBE_stream, WRITE); }
static void read_all(void) { ask(PROBE_stream, READ); }
static void rewrite_all(void) { ask(PROBE_stream, READ | WRITE); }

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: measure clock|counter SIZE...");
    if (strcmp(argv[1], "counter") == 0) {
        struct perf_event_attr event = {
            .type = PERF_TYPE_HARDWARE,
            .size = sizeof event,
            .config = PERF_COUNT_HW_INSTRUCTIONS,
        };
        counter = (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
        if (counter < 0)
            err(1, "no instruction counter (is -icount on?)");
        pthread_t reader;
        if (pthread_create(&reader, NULL, keep_reading, NULL))
            errx(1, "cannot start a thread");
    }
    TEEC_UUID uuid = parse_uuid(PROBE_UUID);
    expect(TEEC_InitializeContext(NULL, &context));
    open_session(&probe, &uuid);

    report("invoke", MOST_ROUNDS, nothing, invoke);
    report("invoke-1k", MOST_ROUNDS, nothing, invoke_1k);
    subject = parse_uuid(SIMS_UUID);
    report("load-ta", 7, nothing, open_and_close);
    TEEC_Session keep_them_loaded[2];
    open_session(&keep_them_loaded[0], &subject);
    report("open-session-8k", 51, nothing, open_and_close);
    subject = parse_uuid(COUNTER_UUID);
    open_session(&keep_them_loaded[1], &subject);
    report("open-session", 51, nothing, open_and_close);

    for (int argument = 2; argument < argc; argument++) {
        size = (uint32_t)atoi(argv[argument]);
        int rounds = size > 65536 ? 1 : 5;
        report("storage/write", rounds, renew, write_all);
        report("storage/read", rounds, nothing, read_all);
        report("storage/rewrite", rounds, nothing, rewrite_all);
    }
    return 0;
}
