/* Does what the driver asks, through the C header, as a task or as a FreeRTOS guest.
 *
 * A request is an order, three arguments and a name. An order below 64 is the number of a call.
 * The answer is a status and a value. Any other message is echoed. */
#include <string.h>

#include "ravelin_tz.h"
#include "vault.h"

/* Only guests pass arguments in the FPU's registers. */
#ifdef __ARM_PCS_VFP
#define GUEST
#include "puppet-guest.h"
#endif

/* driver/src/puppet.rs has the same list. */
enum order {
    PEEK = 64,
    POKE,
    JUMP,
    SWAP_FPU,
    SPIN,
    SPIN_MASKED,
    FLOOD,
    RESTARTS,
    GRANTED,
    PAGE,
    LAST_RESULT,
    EVENT_TAG,
    MEASURE_SHARE,
    USE_VAULT,
    HOLD_STATE,
    AWAIT_DEVICE,
    RAISE_DEVICE,
    DEVICE_TIME,
    OVERFLOW_STACK,
    SEND_FROM,
    RECEIVE_INTO,
    RUN_UNDEFINED,
    DIVIDE,
};

#define ORDER_MARK 0x0dde0000u

struct request {
    uint32_t order, first, second, third;
    char name[TZ_MAX_NAME];
};

struct answer {
    int32_t status;
    uint32_t value;
};

static tz_handle self, inbox, granted;
static uint32_t restarts;
static volatile uint32_t event_tag;
static uint32_t page[TZ_PAGE_SIZE / 4] __attribute__((aligned(TZ_PAGE_SIZE)));

static uint32_t now(void)
{
    uint64_t ticks;
    tz_time(self, &ticks, NULL);
    return (uint32_t)ticks;
}

/* In Thumb code, where the kernel has to find the instruction that trapped differently. */
__attribute__((target("thumb"), noinline)) static uint32_t swap_fpu(uint32_t value)
{
    uint32_t old, high;
    __asm__ volatile("vmov %0, %1, d31\n vmov d31, %2, %2" : "=&r"(old), "=&r"(high) : "r"(value));
    return old;
}

static void on_event(uint32_t tag, tz_handle gate)
{
    swap_fpu(tag);
    event_tag = tag;
    tz_finish_event(gate);
}

/* Thousandths of the next `span` ticks in which it ran. A longer step than `gap` is a preemption. */
static uint32_t measure_share(uint32_t span, uint32_t gap)
{
    tz_sleep(self);
    uint32_t start = now(), own = 0;
    for (uint32_t last = start, next; (next = now()) - start < span; last = next) {
        own += next - last < gap ? next - last : 0;
        for (volatile int pause = 0; pause < 1000; pause++) {
        }
    }
    return own / (span / 1000);
}

static uint32_t overflow_stack(uint32_t depth)
{
    volatile uint32_t frame[64] = {depth};
    return depth == UINT32_MAX ? 0 : overflow_stack(depth + 1) + frame[0];
}

static int make_call(const struct request *request, uint32_t *value)
{
    uint32_t first = request->first, second = request->second, third = request->third;
    char text[TZ_MAX_NAME] = {0};
    uint8_t secret[32] = {0};
    struct tz_received received = {0};
    int status;
    switch (request->order) {
    case TZ_CALL_SEND_RECEIVE_DONATE:
        return tz_send_receive_donate(first, inbox, &second, 4, value, 4, NULL);
    case TZ_CALL_SEND:
        return tz_send(first, &second, 4);
    case TZ_CALL_RECEIVE:
        return tz_receive(first, value, 4, NULL);
    case TZ_CALL_RECEIVE_BLOCKING:
        return tz_receive_blocking(first, value, 4, NULL);
    case TZ_CALL_SEND_RECEIVE:
        status = tz_send_receive(first, inbox, &second, 4, value, 4, NULL);
        return status == TZ_ERROR_EMPTY ? tz_receive_donate(first, inbox, value, 4, NULL) : status;
    case TZ_CALL_LOOK_UP:
        return tz_look_up(request->name, value);
    case TZ_CALL_GRANT:
        return tz_grant(first, second, third, NULL, 0, value);
    case TZ_CALL_REVOKE:
        return tz_revoke(first, second);
    case TZ_CALL_CLOSE:
        return tz_close(first);
    case TZ_CALL_SENDER_NAME:
        status = tz_sender_name(inbox, first, text, NULL);
        memcpy(value, text, 4);
        return status;
    case TZ_CALL_CONFIGURE_EVENTS:
        return tz_configure_events(first, on_event);
    case TZ_CALL_ATTACH:
        return tz_attach(first, second, third);
    case TZ_CALL_TRY_LOCK:
        return tz_try_lock(first);
    case TZ_CALL_LOCK:
        return tz_lock(first);
    case TZ_CALL_UNLOCK:
        return tz_unlock(first);
    case TZ_CALL_CREATE_PAGES:
        return tz_create_pages(first, (void *)second, third, value);
    case TZ_CALL_CREATE_SLICES:
        return tz_create_slices(first, second, third, value);
    case TZ_CALL_MAP: {
        void *start;
        status = tz_map(first, &start, NULL);
        *value = (uintptr_t)start;
        return status;
    }
    case TZ_CALL_UNMAP:
        return tz_unmap(first);
    case TZ_CALL_BIND:
        return tz_bind(first, second, false, value);
    case TZ_CALL_COMPLETE:
        return tz_complete(first);
    case TZ_CALL_DISABLE:
        return tz_disable(first);
    case TZ_CALL_SET_CRITICAL:
        return tz_set_critical(first, second);
    case TZ_CALL_EXIT:
        tz_exit(first);
    case TZ_CALL_SECRET:
        status = tz_secret(self, secret);
        memcpy(value, secret, 4);
        return status;
    case TZ_CALL_RESET:
        return tz_reset(first, 99);
    case TZ_CALL_READ_LOG:
        return tz_read_log(first, text, sizeof text, NULL);
    default:
        return tz_enter_kernel(request->order, first, second, NULL, 0, third, 0, &received);
    }
}

static struct answer obey(const struct request *request, struct answer last)
{
    uint32_t first = request->first, second = request->second;
    struct answer answer = {0, 0};
    size_t length = sizeof answer.value;
    switch (request->order) {
    case PEEK:
        return (struct answer){0, *(volatile uint32_t *)first};
    case POKE:
        *(volatile uint32_t *)first = second;
        return answer;
    case JUMP:
        ((void (*)(void))first)();
        return answer;
    case SWAP_FPU:
        return (struct answer){0, swap_fpu(first)};
    case DIVIDE:
        return (struct answer){0, (uint32_t)(1000.0 * first / second)};
    case RUN_UNDEFINED:
        __asm__ volatile("udf #0");
        return answer;
    case SPIN_MASKED:
        __asm__ volatile("cpsid aif");
        /* fall through */
    case SPIN:
        for (;;) {
        }
    case FLOOD:
        for (;;)
            now();
    case RESTARTS:
        return (struct answer){0, restarts};
    case GRANTED:
        return (struct answer){0, granted};
    case PAGE:
        return (struct answer){0, (uintptr_t)page};
    case LAST_RESULT:
        return last;
    case MEASURE_SHARE:
        return (struct answer){0, measure_share(first, second)};
    case USE_VAULT:
        answer.value = second;
        answer.status = vault_request(first, request->name, &answer.value, &length);
        return answer;
    case SEND_FROM:
        return (struct answer){tz_send(TZ_NONE, (const void *)first, second), 0};
    case RECEIVE_INTO:
        return (struct answer){tz_receive(TZ_NONE, (void *)first, second, NULL), 0};
    case OVERFLOW_STACK:
        return (struct answer){0, overflow_stack(0)};
#ifdef GUEST
    case EVENT_TAG:
        return (struct answer){0, interrupt_tag};
    case HOLD_STATE:
        return (struct answer){0, hold_state(first, second)};
    case AWAIT_DEVICE:
        await_device();
        return answer;
    case RAISE_DEVICE:
        return (struct answer){0, raise_device(first)};
    case DEVICE_TIME:
        return (struct answer){0, device_time};
#else
    case EVENT_TAG:
        return (struct answer){0, event_tag};
#endif
    default:
        answer.status = make_call(request, &answer.value);
        return answer;
    }
}

static void serve(void *unused)
{
    (void)unused;
    union {
        struct request request;
        struct answer answer;
        uint8_t bytes[TZ_MAX_MESSAGE];
    } message;
    struct tz_received received = {0};
    struct answer last = {0, 0};
    tz_look_up("self", &self);
    tz_look_up("inbox", &inbox);
    for (;;) {
        if (tz_reply_receive(inbox, received.reply, &message, received.length, &message,
                             sizeof message, &received) != 0) {
            received = (struct tz_received){0};
        } else if (received.granted != TZ_NONE) {
            granted = received.granted;
        } else if (received.length == sizeof message.request &&
                   (message.request.order & ~0xffu) == ORDER_MARK) {
            message.request.order &= 0xff;
            message.answer = last = obey(&message.request, last);
            received.length = sizeof last;
        }
    }
}

#ifdef GUEST
int main(void)
{
    restarts = board_restarts;
    board_handle(TZ_EVENT_INTERRUPT, BOARD_PRIORITY_DEVICE, take_events);
    xTaskCreate(serve, "serve", 2 * configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
#else
void _start(uint32_t count)
{
    restarts = count;
    serve(NULL);
}
#endif
