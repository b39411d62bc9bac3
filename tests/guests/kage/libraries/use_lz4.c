#include "lz4.h"
#include "workloads.h"

struct output run_lz4(void)
{
    int size = LZ4_compress_default((char *)text, (char *)packed, TEXT_SIZE, TEXT_SIZE);
    assert(size > 0);
    assert(LZ4_decompress_safe((char *)packed, (char *)unpacked, size, TEXT_SIZE) == TEXT_SIZE);
    return (struct output){packed, (size_t)size};
}
