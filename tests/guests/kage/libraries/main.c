/* Prints a checksum of each library's output, and the instructions that it took under --icount. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "instructions.h"
#include "task.h"
#include "workloads.h"

uint8_t text[TEXT_SIZE], packed[TEXT_SIZE], unpacked[TEXT_SIZE];

/* An instruction trace is cut at the calls to this. */
__attribute__((noipa)) void trace_mark(void) {}

static void write_text(void)
{
    static const char *const words[] = {"sensor", "valve", "open", "closed", "pressure", "retry", "ok", "timeout"};
    uint32_t random = 1;
    for (size_t used = 0; used < TEXT_SIZE - 1;) {
        random = random * 1664525 + 1013904223;
        used += (size_t)snprintf((char *)text + used, TEXT_SIZE - used, "[%05u] %s %s=%lu\n", used, words[random >> 29],
                                 words[random >> 26 & 7], random >> 12 & 255);
    }
}

static void measure(const char *name, struct output (*run)(void))
{
    uint32_t start = instructions(), checksum = 2166136261;
    trace_mark();
    struct output output = run();
    trace_mark();
    uint32_t taken = instructions() - start;
    assert(memcmp(text, unpacked, TEXT_SIZE) == 0);
    memset(unpacked, 0, TEXT_SIZE);
    for (size_t at = 0; at < output.size; at++)
        checksum = (checksum ^ ((const uint8_t *)output.bytes)[at]) * 16777619;
    printf("result %s %u bytes, %08lx\ninstructions %s %lu\n", name, output.size, checksum, name, taken);
}

static void run_all(void *unused)
{
    (void)unused;
    measure("littlefs", run_littlefs);
    measure("zlib", run_zlib);
    measure("lz4", run_lz4);
    exit(0);
}

int main(void)
{
    write_text();
    xTaskCreate(run_all, "work", 1536, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
