/* What the untrusted kernel may know about the C library's heap. */
#ifndef KAGE_HEAP_H
#define KAGE_HEAP_H

#include <stddef.h>

struct kage_free_blocks {
    size_t count, smallest, largest;
};

size_t __kage_heap_free(void);
struct kage_free_blocks __kage_heap_free_blocks(void);

#endif
