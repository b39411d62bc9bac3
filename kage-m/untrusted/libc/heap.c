/* The heap: first fit over a list of free blocks, sorted by address so that neighbours merge. */
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "kage/calls.h"

/* Keeps the other functions here from inlining one that the program may replace. */
#define REPLACEABLE __attribute__((weak))

struct block {
    size_t size; /* with this header */
    struct block *next;
};

extern struct block __heap_start[], __heap_end[];

static struct block *free_blocks;
static size_t heap_used;
static bool heap_ready;

static size_t heap_size(void) { return (uintptr_t)__heap_end - (uintptr_t)__heap_start; }

static struct block *after(struct block *block) { return (struct block *)((char *)block + block->size); }

/* Keeps other tasks out, and lets every handler in but the least urgent. */
static uint32_t lock_heap(void) { return kage_any_raise_mask(KAGE_PRIORITY_LEAST_URGENT << KAGE_PRIORITY_SHIFT); }

size_t __kage_heap_free(void) { return heap_size() - heap_used; }

struct kage_free_blocks __kage_heap_free_blocks(void)
{
    if (!heap_ready)
        return (struct kage_free_blocks){1, heap_size(), heap_size()};
    struct kage_free_blocks found = {0};
    uint32_t mask = lock_heap();
    for (struct block *block = free_blocks; block; block = block->next) {
        if (found.count++ == 0 || block->size < found.smallest)
            found.smallest = block->size;
        if (block->size > found.largest)
            found.largest = block->size;
    }
    kage_any_mask(mask);
    return found;
}

static void *out_of_memory(void)
{
    errno = ENOMEM;
    return NULL;
}

REPLACEABLE void *malloc(size_t size)
{
    if (size > heap_size() || heap_size() < 2 * sizeof(struct block))
        return out_of_memory();
    size = (size + 2 * sizeof(struct block) - 1) & -sizeof(struct block);
    uint32_t mask = lock_heap();
    if (!heap_ready) {
        heap_ready = true;
        free_blocks = __heap_start;
        *free_blocks = (struct block){heap_size(), NULL};
    }
    struct block **link = &free_blocks;
    while (*link && (*link)->size < size)
        link = &(*link)->next;
    struct block *block = *link;
    if (block) {
        size_t spare = block->size - size;
        *link = block->next;
        if (spare != 0) {
            block->size = size;
            *after(block) = (struct block){spare, block->next};
            *link = after(block);
        }
        heap_used += size;
    }
    kage_any_mask(mask);
    return block ? block + 1 : out_of_memory();
}

static void merge_with_next(struct block *block)
{
    if (block && after(block) == block->next)
        *block = (struct block){block->size + block->next->size, block->next->next};
}

REPLACEABLE void free(void *memory)
{
    if (!memory)
        return;
    struct block *block = (struct block *)memory - 1, *before = NULL, **link = &free_blocks;
    uint32_t mask = lock_heap();
    for (; *link && *link < block; link = &before->next)
        before = *link;
    heap_used -= block->size;
    block->next = *link;
    *link = block;
    merge_with_next(block);
    merge_with_next(before);
    kage_any_mask(mask);
}

size_t malloc_usable_size(void *memory) { return memory ? ((struct block *)memory - 1)->size - sizeof(struct block) : 0; }

REPLACEABLE void *calloc(size_t count, size_t size)
{
    void *memory = __builtin_mul_overflow(count, size, &size) ? out_of_memory() : malloc(size);
    return memory ? memset(memory, 0, size) : NULL;
}

REPLACEABLE void *realloc(void *memory, size_t size)
{
    size_t held = malloc_usable_size(memory);
    if (memory && size <= held)
        return memory;
    void *larger = malloc(size);
    if (larger && memory) {
        memcpy(larger, memory, held);
        free(memory);
    }
    return larger;
}

/* `alignment` is a power of two. The bytes before the aligned address go back to the heap. */
REPLACEABLE void *memalign(size_t alignment, size_t size)
{
    if (alignment <= sizeof(struct block))
        return malloc(size);
    char *memory = __builtin_add_overflow(size, alignment, &size) ? out_of_memory() : malloc(size);
    size_t skipped = -(uintptr_t)memory & (alignment - 1);
    char *aligned = (char *)((uintptr_t)memory + skipped);
    if (skipped != 0) {
        struct block *before = (struct block *)memory - 1;
        ((struct block *)aligned - 1)->size = before->size - skipped;
        before->size = skipped;
        free(before + 1);
    }
    return aligned;
}

/* The names by which newlib calls its allocator. */
void *_malloc_r(struct _reent *unused, size_t size) { return (void)unused, malloc(size); }

void *_calloc_r(struct _reent *unused, size_t count, size_t size) { return (void)unused, calloc(count, size); }

void *_realloc_r(struct _reent *unused, void *memory, size_t size) { return (void)unused, realloc(memory, size); }

void *_memalign_r(struct _reent *unused, size_t alignment, size_t size) { return (void)unused, memalign(alignment, size); }

void _free_r(struct _reent *unused, void *memory) { (void)unused, free(memory); }
