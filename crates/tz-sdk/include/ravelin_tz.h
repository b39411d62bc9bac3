/* The calls of Ravelin's TrustZone microkernel, for tasks and guests.
 *
 * Every function returns 0 or a negative TZ_ERROR_ code. Buffers must lie in the partition's own
 * memory, and a guest passes physical addresses from a privileged mode. The methods of the same
 * names in the Rust crate ravelin-tz-sdk say what each call does.
 *
 * A partition starts at `void _start(uint32_t restarts, uint32_t timer_frequency)`. A task already
 * has a stack. */
#ifndef RAVELIN_TZ_H
#define RAVELIN_TZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t tz_handle;

#define TZ_CALL_BASE 0x83000000u
#define TZ_MAX_MESSAGE 256u
#define TZ_MAX_NAME 24u
#define TZ_PAGE_SIZE 4096u
#define TZ_EVENT_INTERRUPT 15u
#define TZ_TIMER_INTERRUPT 27u
#define TZ_LOG_NOTICE 127u
#define TZ_NONE 0u
#define TZ_ALL_GRANTS 0u
#define TZ_SENDER_HIDDEN 0xffffffffu
#define TZ_SENDER_KERNEL 0xfffffffeu

enum tz_right {
    TZ_RIGHT_SEND = 1,
    TZ_RIGHT_RECEIVE = 2,
    TZ_RIGHT_GRANT = 4,
    TZ_RIGHT_REVOKE = 8,
    TZ_RIGHT_READ = 16,
    TZ_RIGHT_WRITE = 32,
    TZ_RIGHT_USE = 64,
    TZ_RIGHT_CRITICAL = 128,
};

enum tz_error {
    TZ_ERROR_UNKNOWN_CALL = -1,
    TZ_ERROR_BAD_HANDLE = -2,
    TZ_ERROR_DENIED = -3,
    TZ_ERROR_WRONG_OBJECT = -4,
    TZ_ERROR_BAD_ADDRESS = -5,
    TZ_ERROR_BAD_ARGUMENT = -6,
    TZ_ERROR_TOO_LONG = -7,
    TZ_ERROR_NOT_FOUND = -8,
    TZ_ERROR_EMPTY = -9,
    TZ_ERROR_FULL = -10,
    TZ_ERROR_BUSY = -11,
    TZ_ERROR_DEADLOCK = -12,
    TZ_ERROR_PEER_FAILED = -13,
    TZ_ERROR_INTERRUPTED = -14,
};

enum tz_call {
    TZ_CALL_SEND_RECEIVE_DONATE = 0,
    TZ_CALL_REPLY_RECEIVE = 1,
    TZ_CALL_SEND = 2,
    TZ_CALL_RECEIVE = 3,
    TZ_CALL_RECEIVE_BLOCKING = 4,
    TZ_CALL_SEND_RECEIVE = 5,
    TZ_CALL_RECEIVE_DONATE = 6,
    TZ_CALL_LOOK_UP = 7,
    TZ_CALL_GRANT = 8,
    TZ_CALL_REVOKE = 9,
    TZ_CALL_CLOSE = 10,
    TZ_CALL_SENDER_NAME = 11,
    TZ_CALL_CONFIGURE_EVENTS = 12,
    TZ_CALL_ATTACH = 13,
    TZ_CALL_TAKE_EVENT = 14,
    TZ_CALL_FINISH_EVENT = 15,
    TZ_CALL_TRY_LOCK = 16,
    TZ_CALL_LOCK = 17,
    TZ_CALL_UNLOCK = 18,
    TZ_CALL_CREATE_PAGES = 19,
    TZ_CALL_CREATE_SLICES = 20,
    TZ_CALL_MAP = 21,
    TZ_CALL_UNMAP = 22,
    TZ_CALL_BIND = 23,
    TZ_CALL_COMPLETE = 24,
    TZ_CALL_DISABLE = 25,
    TZ_CALL_SET_CRITICAL = 26,
    TZ_CALL_TIME = 27,
    TZ_CALL_SLEEP = 28,
    TZ_CALL_EXIT = 29,
    TZ_CALL_SECRET = 30,
    TZ_CALL_RESET = 31,
    TZ_CALL_READ_LOG = 32,
    TZ_CALL_IMAGE_SECRET = 33,
    TZ_CALL_SET_PRIORITY = 34,
};

/* What came with a message. `length` is as sent, and may exceed the buffer's. */
struct tz_received {
    uint32_t length;
    uint32_t sender;
    tz_handle reply;
    tz_handle granted;
};

/* Makes any call. `results`, if not null, gets r1 to r4. */
static inline int tz_enter_kernel(uint32_t call, uint32_t first, uint32_t second, const void *bytes,
                                  size_t length, uintptr_t third, size_t room,
                                  struct tz_received *results)
{
    uint32_t lengths = (length < 0xffffu ? length : 0xffffu) | (room < 0xffffu ? room : 0xffffu) << 16;
    register uint32_t r0 __asm__("r0") = TZ_CALL_BASE + call;
    register uint32_t r1 __asm__("r1") = first;
    register uint32_t r2 __asm__("r2") = second;
    register uint32_t r3 __asm__("r3") = (uintptr_t)bytes;
    register uint32_t r4 __asm__("r4") = lengths;
    register uint32_t r5 __asm__("r5") = third;
    /* Only a task runs in user mode, whose number ends in four zero bits. */
    __asm__ volatile(".arch_extension sec\n"
                     "mrs r12, cpsr\n"
                     "tst r12, #0xf\n"
                     "bne 1f\n"
                     "svc #0\n"
                     "b 2f\n"
                     "1: smc #0\n"
                     "2:"
                     : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3), "+r"(r4)
                     : "r"(r5)
                     : "r12", "cc", "memory");
    if (results) {
        results->length = r1;
        results->sender = r2;
        results->reply = r3;
        results->granted = r4;
    }
    return (int)r0;
}

/* A call that takes numbers and returns at most one. */
static inline int tz_invoke(uint32_t call, tz_handle object, uint32_t second, uint32_t third,
                            uint32_t *result)
{
    struct tz_received results;
    int status = tz_enter_kernel(call, object, second, NULL, 0, third, 0, &results);
    if (result && status == 0)
        *result = results.length;
    return status;
}

/* A call that fills a buffer and returns the length. */
static inline int tz_read(uint32_t call, tz_handle object, uint32_t second, void *buffer,
                          size_t room, size_t *length)
{
    struct tz_received results;
    int status = tz_enter_kernel(call, object, second, NULL, 0, (uintptr_t)buffer, room, &results);
    if (length && status == 0)
        *length = results.length;
    return status;
}

/* Capabilities */

static inline int tz_look_up(const char *name, tz_handle *found)
{
    struct tz_received results;
    size_t length = 0;
    while (length <= TZ_MAX_NAME && name[length])
        length++;
    int status = tz_enter_kernel(TZ_CALL_LOOK_UP, 0, 0, name, length, 0, 0, &results);
    *found = status == 0 ? results.length : TZ_NONE;
    return status;
}

static inline int tz_grant(tz_handle port, tz_handle capability, uint32_t rights, const void *bytes,
                           size_t length, uint32_t *grant)
{
    struct tz_received results;
    int status = tz_enter_kernel(TZ_CALL_GRANT, port, capability, bytes, length, rights, 0, &results);
    if (grant && status == 0)
        *grant = results.length;
    return status;
}

static inline int tz_revoke(tz_handle capability, uint32_t grant)
{
    return tz_invoke(TZ_CALL_REVOKE, capability, grant, 0, NULL);
}

static inline int tz_close(tz_handle capability)
{
    return tz_invoke(TZ_CALL_CLOSE, capability, 0, 0, NULL);
}

/* Ports */

static inline int tz_send(tz_handle to, const void *bytes, size_t length)
{
    return tz_enter_kernel(TZ_CALL_SEND, to, 0, bytes, length, 0, 0, NULL);
}

static inline int tz_receive(tz_handle port, void *buffer, size_t room, struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_RECEIVE, 0, port, NULL, 0, (uintptr_t)buffer, room, received);
}

static inline int tz_receive_blocking(tz_handle port, void *buffer, size_t room,
                                      struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_RECEIVE_BLOCKING, 0, port, NULL, 0, (uintptr_t)buffer, room,
                           received);
}

/* TZ_ERROR_EMPTY means that the request was sent and nothing has come yet. */
static inline int tz_send_receive(tz_handle to, tz_handle reply_port, const void *bytes,
                                  size_t length, void *buffer, size_t room,
                                  struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_SEND_RECEIVE, to, reply_port, bytes, length, (uintptr_t)buffer,
                           room, received);
}

static inline int tz_send_receive_donate(tz_handle to, tz_handle reply_port, const void *bytes,
                                         size_t length, void *buffer, size_t room,
                                         struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_SEND_RECEIVE_DONATE, to, reply_port, bytes, length,
                           (uintptr_t)buffer, room, received);
}

static inline int tz_receive_donate(tz_handle server_port, tz_handle reply_port, void *buffer,
                                    size_t room, struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_RECEIVE_DONATE, server_port, reply_port, NULL, 0,
                           (uintptr_t)buffer, room, received);
}

static inline int tz_reply_receive(tz_handle port, tz_handle reply, const void *bytes, size_t length,
                                   void *buffer, size_t room, struct tz_received *received)
{
    return tz_enter_kernel(TZ_CALL_REPLY_RECEIVE, reply, port, bytes, length, (uintptr_t)buffer,
                           room, received);
}

/* The name is not terminated. */
static inline int tz_sender_name(tz_handle port, uint32_t sender, char name[TZ_MAX_NAME],
                                 size_t *length)
{
    return tz_read(TZ_CALL_SENDER_NAME, port, sender, name, TZ_MAX_NAME, length);
}

/* Events. A task's handler ends with tz_finish_event. A guest passes any handler but null, and
 * calls tz_take_event from TZ_EVENT_INTERRUPT. */

static inline int tz_configure_events(tz_handle gate, void (*handler)(uint32_t tag, tz_handle gate))
{
    return tz_invoke(TZ_CALL_CONFIGURE_EVENTS, gate, (uintptr_t)handler, 0, NULL);
}

static inline int tz_attach(tz_handle gate, tz_handle port, uint32_t tag)
{
    return tz_invoke(TZ_CALL_ATTACH, gate, port, tag, NULL);
}

static inline int tz_take_event(tz_handle gate, uint32_t *tag)
{
    return tz_invoke(TZ_CALL_TAKE_EVENT, gate, 0, 0, tag);
}

static inline int tz_finish_event(tz_handle gate)
{
    return tz_invoke(TZ_CALL_FINISH_EVENT, gate, 0, 0, NULL);
}

/* Locks */

static inline int tz_try_lock(tz_handle lock)
{
    return tz_invoke(TZ_CALL_TRY_LOCK, lock, 0, 0, NULL);
}

static inline int tz_lock(tz_handle lock)
{
    return tz_invoke(TZ_CALL_LOCK, lock, 0, 0, NULL);
}

static inline int tz_unlock(tz_handle lock)
{
    return tz_invoke(TZ_CALL_UNLOCK, lock, 0, 0, NULL);
}

/* Memory and devices */

static inline int tz_create_pages(tz_handle memory, void *start, uint32_t count, tz_handle *object)
{
    return tz_invoke(TZ_CALL_CREATE_PAGES, memory, (uintptr_t)start, count, object);
}

static inline int tz_create_slices(tz_handle memory, uint32_t first, uint32_t count,
                                   tz_handle *object)
{
    return tz_invoke(TZ_CALL_CREATE_SLICES, memory, first, count, object);
}

static inline int tz_map(tz_handle object, void **start, size_t *length)
{
    struct tz_received results;
    int status = tz_enter_kernel(TZ_CALL_MAP, object, 0, NULL, 0, 0, 0, &results);
    *start = status == 0 ? (void *)(uintptr_t)results.length : NULL;
    if (length)
        *length = status == 0 ? results.sender : 0;
    return status;
}

static inline int tz_unmap(tz_handle object)
{
    return tz_invoke(TZ_CALL_UNMAP, object, 0, 0, NULL);
}

/* Interrupts and the kernel's log */

static inline int tz_bind(tz_handle interrupt, tz_handle port, bool edge, uint32_t *number)
{
    return tz_invoke(TZ_CALL_BIND, interrupt, port, edge, number);
}

static inline int tz_complete(tz_handle interrupt)
{
    return tz_invoke(TZ_CALL_COMPLETE, interrupt, 0, 0, NULL);
}

static inline int tz_disable(tz_handle interrupt)
{
    return tz_invoke(TZ_CALL_DISABLE, interrupt, 0, 0, NULL);
}

/* Of a task's interrupts that wait in a port, the highest is received first. tz_bind sets 255. */
static inline int tz_set_priority(tz_handle interrupt, uint8_t priority)
{
    return tz_invoke(TZ_CALL_SET_PRIORITY, interrupt, priority, 0, NULL);
}

static inline int tz_set_critical(tz_handle interrupt, bool critical)
{
    return tz_invoke(TZ_CALL_SET_CRITICAL, interrupt, critical, 0, NULL);
}

static inline int tz_read_log(tz_handle log, char *buffer, size_t room, size_t *length)
{
    return tz_read(TZ_CALL_READ_LOG, log, 0, buffer, room, length);
}

/* The partition and the board */

static inline int tz_time(tz_handle self, uint64_t *ticks, uint32_t *frequency)
{
    struct tz_received results;
    int status = tz_enter_kernel(TZ_CALL_TIME, self, 0, NULL, 0, 0, 0, &results);
    *ticks = status == 0 ? (uint64_t)results.sender << 32 | results.length : 0;
    if (frequency)
        *frequency = status == 0 ? results.reply : 0;
    return status;
}

static inline int tz_sleep(tz_handle self)
{
    return tz_invoke(TZ_CALL_SLEEP, self, 0, 0, NULL);
}

/* This device's key for the partition, or TZ_ERROR_NOT_FOUND if the loader has no device secret. */
static inline int tz_secret(tz_handle self, uint8_t secret[32])
{
    return tz_read(TZ_CALL_SECRET, self, 0, secret, 32, NULL);
}

/* A key for the partition that is the same on every device that can boot the image. */
static inline int tz_image_secret(tz_handle self, uint8_t secret[32])
{
    return tz_read(TZ_CALL_IMAGE_SECRET, self, 0, secret, 32, NULL);
}

static inline int tz_reset(tz_handle reset, uint32_t status)
{
    return tz_invoke(TZ_CALL_RESET, reset, status, 0, NULL);
}

/* A status other than 0 is a fault, so the partition's policy may restart it. */
__attribute__((noreturn)) static inline void tz_exit(uint32_t status)
{
    for (;;) {
        tz_handle self;
        if (tz_look_up("self", &self) == 0)
            tz_invoke(TZ_CALL_EXIT, self, status, 0, NULL);
    }
}

#endif
