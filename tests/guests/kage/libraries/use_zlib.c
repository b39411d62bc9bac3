#include <stdlib.h>

#include "workloads.h"
#include "zlib.h"

#define WINDOW_BITS 10
#define MEMORY_LEVEL 3

static void *allocate(void *unused, unsigned count, unsigned size)
{
    (void)unused;
    return malloc(count * size);
}

static void release(void *unused, void *block)
{
    (void)unused;
    free(block);
}

struct output run_zlib(void)
{
    z_stream out = {.next_in = text, .avail_in = TEXT_SIZE, .next_out = packed, .avail_out = TEXT_SIZE, .zalloc = allocate, .zfree = release};
    assert(deflateInit2(&out, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
    assert(deflate(&out, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&out);
    z_stream in = {.next_in = packed, .avail_in = out.total_out, .next_out = unpacked, .avail_out = TEXT_SIZE, .zalloc = allocate, .zfree = release};
    assert(inflateInit2(&in, WINDOW_BITS) == Z_OK);
    assert(inflate(&in, Z_FINISH) == Z_STREAM_END);
    inflateEnd(&in);
    return (struct output){packed, out.total_out};
}
