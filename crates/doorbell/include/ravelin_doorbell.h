/*
 * Hypercalls to Ravelin from a Linux program, 32- or 64-bit, with no driver. It needs root.
 *
 *     struct ravelin_doorbell doorbell;
 *     uint64_t results[3];
 *     if (ravelin_open(&doorbell) != 0)
 *         perror("ravelin_open");
 *     else if (ravelin_call(&doorbell, RAVELIN_FUNCTION(0, 0), NULL, 0, results) == 0)
 *         printf("ABI %u\n", (unsigned)results[0]);
 *
 * Calls from different processes take turns. Each thread, and each child after a fork, opens its
 * own doorbell. With a strict -std=c99 or later, define _DEFAULT_SOURCE.
 */
#ifndef RAVELIN_DOORBELL_H
#define RAVELIN_DOORBELL_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* The function for one operation of one service. */
#define RAVELIN_FUNCTION(service, operation) (0x86000000u | (service) << 8 | (operation))
#define RAVELIN_FIRST_USER_SERVICE 0x80u
/* The longest buffer of a call. */
#define RAVELIN_BUFFER_SIZE 0x10000u

/* What a call returns besides 0. A service adds its own errors from -256 down. */
enum {
    RAVELIN_NOT_SUPPORTED = -1,
    RAVELIN_INVALID_ARGUMENT = -3,
    RAVELIN_BAD_BUFFER = -4,
    RAVELIN_DENIED = -5,
    RAVELIN_BUSY = -6,
    RAVELIN_FAILED = -7,
    /* The call was not made, and errno says why. */
    RAVELIN_SYSTEM_ERROR = 1
};

struct ravelin_doorbell {
    int file;
    uint64_t address;
    volatile uint32_t *words;
};

/* Names that end in an underscore are private to this header. */
#define RAVELIN_WIDE_ 0x40000000u
#define RAVELIN_MAGIC_ 0x4e4c5652u
#define RAVELIN_RING_OFFSET_ 4u
#define RAVELIN_WINDOW_OFFSET_ 0x1000u
#define RAVELIN_BUFFER_OFFSET_ 0x2000u
#define RAVELIN_SIZE_ (RAVELIN_BUFFER_OFFSET_ + RAVELIN_BUFFER_SIZE)
#define RAVELIN_TREE_ "/sys/firmware/devicetree/base"

/* Returns the number of bytes read, which is 0 for a property that is absent. */
static inline size_t ravelin_property_(const char *node, const char *name, void *into, size_t size)
{
    char path[384];
    snprintf(path, sizeof path, RAVELIN_TREE_ "/%.255s/%.32s", node, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, into, size);
    close(file);
    return length < 0 ? 0 : (size_t)length;
}

static inline int ravelin_is_doorbell_(const char *node)
{
    char names[256] = {0};
    size_t length = ravelin_property_(node, "compatible", names, sizeof names - 1);
    for (size_t at = 0; at < length; at += strlen(names + at) + 1)
        if (strcmp(names + at, "ravelin,doorbell") == 0)
            return 1;
    return 0;
}

/* Returns the doorbell's physical address, or 0. */
static inline uint64_t ravelin_find_(void)
{
    unsigned char cells[4] = {0}, reg[8];
    uint64_t address = 0;
    ravelin_property_(".", "#address-cells", cells, sizeof cells);
    size_t size = cells[3] == 1 ? 4 : 8;
    DIR *root = opendir(RAVELIN_TREE_);
    if (!root)
        return 0;
    for (struct dirent *node; !address && (node = readdir(root));)
        if (ravelin_is_doorbell_(node->d_name) &&
            ravelin_property_(node->d_name, "reg", reg, size) == size)
            for (size_t at = 0; at < size; at++)
                address = address << 8 | reg[at];
    closedir(root);
    return address;
}

/* The pages are device memory, so these two make only aligned accesses of one word. */
static inline void ravelin_put_(volatile uint32_t *words, const void *from, size_t length)
{
    for (size_t at = 0; at < length; at += 4) {
        uint32_t word = 0;
        memcpy(&word, (const char *)from + at, length - at < 4 ? length - at : 4);
        words[at / 4] = word;
    }
}

static inline void ravelin_get_(volatile uint32_t *words, void *into, size_t length)
{
    for (size_t at = 0; at < length; at += 4) {
        uint32_t word = words[at / 4];
        memcpy((char *)into + at, &word, length - at < 4 ? length - at : 4);
    }
}

/* `request` is the function and six arguments. */
static inline int ravelin_ring_(struct ravelin_doorbell *doorbell, const uint64_t request[7],
                                void *buffer, size_t length, uint64_t results[3])
{
    volatile uint32_t *ring = doorbell->words + RAVELIN_RING_OFFSET_ / 4;
    volatile uint32_t *window = doorbell->words + RAVELIN_WINDOW_OFFSET_ / 4;
    volatile uint32_t *space = doorbell->words + RAVELIN_BUFFER_OFFSET_ / 4;
    uint64_t response[4];

    while (flock(doorbell->file, LOCK_EX) != 0)
        if (errno != EINTR)
            return RAVELIN_SYSTEM_ERROR;
    ravelin_put_(space, buffer, length);
    ravelin_put_(window, request, 7 * sizeof *request);
    __sync_synchronize();
    /* The processor describes only a plain store to the hypervisor. */
#if defined(__aarch64__)
    __asm__ volatile("str wzr, [%0]" : : "r"(ring) : "memory");
#elif defined(__arm__)
    __asm__ volatile("str %0, [%0]" : : "r"(ring) : "memory");
#else
    *ring = 0;
#endif
    __sync_synchronize();
    ravelin_get_(window, response, sizeof response);
    if (response[0] == 0) {
        ravelin_get_(space, buffer, length);
        if (results)
            memcpy(results, response + 1, 3 * sizeof *results);
    }
    flock(doorbell->file, LOCK_UN);
    return (int)response[0];
}

/* Releases a doorbell that was opened. */
static inline void ravelin_close(struct ravelin_doorbell *doorbell)
{
    munmap((void *)(uintptr_t)doorbell->words, RAVELIN_SIZE_);
    close(doorbell->file);
}

/* Returns 0, or -1 with errno set: to ENODEV if this system does not run under Ravelin. */
static inline int ravelin_open(struct ravelin_doorbell *doorbell)
{
    doorbell->address = ravelin_find_();
    off_t offset = (off_t)doorbell->address;
    if (!offset || (uint64_t)offset != doorbell->address) {
        errno = doorbell->address ? EOVERFLOW : ENODEV;
        return -1;
    }
    doorbell->file = open("/dev/mem", O_RDWR | O_SYNC | O_CLOEXEC);
    if (doorbell->file < 0)
        return -1;
    void *start =
        mmap(NULL, RAVELIN_SIZE_, PROT_READ | PROT_WRITE, MAP_SHARED, doorbell->file, offset);
    if (start == MAP_FAILED) {
        int error = errno;
        close(doorbell->file);
        errno = error;
        return -1;
    }
    doorbell->words = (volatile uint32_t *)start;
    if (doorbell->words[0] != RAVELIN_MAGIC_) {
        ravelin_close(doorbell);
        errno = ENODEV;
        return -1;
    }
    return 0;
}

/* Makes a call with up to six arguments. Returns 0 or an error. `results` may be NULL. */
static inline int ravelin_call(struct ravelin_doorbell *doorbell, uint32_t function,
                               const uint64_t *arguments, size_t count, uint64_t results[3])
{
    uint64_t request[7] = {function | RAVELIN_WIDE_};
    if (count > 6)
        return RAVELIN_INVALID_ARGUMENT;
    for (size_t index = 0; index < count; index++)
        request[1 + index] = arguments[index];
    return ravelin_ring_(doorbell, request, NULL, 0, results);
}

/*
 * Makes a call whose first two arguments name a copy of `buffer`, with up to four more. The copy
 * comes back if the call succeeds.
 */
static inline int ravelin_exchange(struct ravelin_doorbell *doorbell, uint32_t function,
                                   void *buffer, size_t length, const uint64_t *more, size_t count,
                                   uint64_t results[3])
{
    uint64_t request[7] = {function | RAVELIN_WIDE_, doorbell->address + RAVELIN_BUFFER_OFFSET_,
                           length};
    if (count > 4)
        return RAVELIN_INVALID_ARGUMENT;
    if (length > RAVELIN_BUFFER_SIZE)
        return RAVELIN_BAD_BUFFER;
    for (size_t index = 0; index < count; index++)
        request[3 + index] = more[index];
    return ravelin_ring_(doorbell, request, buffer, length, results);
}

#endif
