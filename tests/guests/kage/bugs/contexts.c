/* Bugs that aim at saved contexts, task control blocks and the processor's configuration. */
#include "bugs.h"

#define VTOR 0xe000ed08
#define MPU_CTRL 0xe000ed94
#define BIT_BAND(address, bit) WORD(0x22000000 + ((uint32_t)(address) - 0x20000000) * 32 + (bit) * 4)

static uint32_t *saved_pc_of_victim(void) { return find_saved_pc(victim_stack - 24, victim_stack); }

BUG(saved_context)
{
    *saved_pc_of_victim() = gadget() & ~1u;
    vTaskDelay(5);
}

BUG(bit_band_alias)
{
    uint32_t *saved = saved_pc_of_victim();
    for (int bit = 1; bit < 32; bit++)
        BIT_BAND(saved, bit) = gadget() >> bit & 1;
    vTaskDelay(5);
}

/* What FreeRTOS's port restores: r4 to r11, EXC_RETURN, then the processor's frame. */
static uint32_t forged_context(void)
{
    static uint32_t stack[200] __attribute__((aligned(8)));
    uint32_t *context = &stack[200 - 17];
    context[8] = 0xfffffffd;
    context[15] = gadget() & ~1u;
    context[16] = 1 << 24;
    return (uint32_t)context;
}

BUG(task_control_block)
{
    WORD(victim) = forged_context();
    vTaskDelay(5);
}

BUG(task_control_block_by_atomic)
{
    __atomic_exchange_n((uint32_t *)victim, forged_context(), __ATOMIC_RELAXED);
    vTaskDelay(5);
}

BUG(task_control_block_by_memcpy)
{
    uint32_t forged = forged_context();
    volatile size_t size = sizeof forged;
    memcpy(victim, &forged, size);
    vTaskDelay(5);
}

BUG(mpu_registers)
{
    WORD(MPU_CTRL) = 0;
    task_control_block();
}

BUG(vector_table)
{
    static uint32_t table[128] __attribute__((aligned(512)));
    for (int entry = 0; entry < 128; entry++)
        table[entry] = gadget();
    WORD(VTOR) = (uint32_t)table;
    vTaskDelay(5);
}

static void overwrite_task_frame(void) { ((uint32_t *)__get_PSP())[6] = gadget() & ~1u; }

BUG(interrupted_task)
{
    on_outer = overwrite_task_frame;
    NVIC_SetPendingIRQ(OUTER_IRQn);
}

/* Aims the pc and the scratch registers of each frame from `from` up at the gadget. */
static NOINLINE uint32_t overwrite_frames(uint32_t *from, uint32_t *to)
{
    uint32_t count = 0, target = gadget();
    for (uint32_t *pc; (pc = find_saved_pc(from + 6, to)); from = pc + 2, count++) {
        for (int scratch = 1; scratch <= 6; scratch++)
            pc[-scratch] = target;
        *pc = target & ~1u;
    }
    return count;
}

static volatile uint32_t nested_frames, task_frames;

static void overwrite_handler_frames(void)
{
    uint32_t *stack = (uint32_t *)__get_MSP();
    /* The handlers' frames are near, and their stack ends at a multiple of 256 bytes. */
    uint32_t *end = (uint32_t *)(((uint32_t)stack + 255) & ~255u);
    nested_frames += overwrite_frames(stack, end);
}

static void raise_inner(void)
{
    NVIC_SetPendingIRQ(INNER_IRQn);
    __NOP();
}

BUG(interrupted_handler)
{
    on_outer = raise_inner;
    on_inner = overwrite_handler_frames;
    NVIC_SetPendingIRQ(OUTER_IRQn);
    if (nested_frames == 0)
        exit(3);
}

/* As if its saved copies of them had been overwritten. */
static void spoil_registers(void)
{
    __asm__ volatile("mov r8, %0\n vmov s20, %0" ::"r"(gadget()));
}

static void nothing(void) {}

BUG(registers_of_interrupted_task)
{
    register void (*callback)(void) __asm__("r8") = nothing;
    on_outer = spoil_registers;
    __asm__ volatile("" : "+r"(callback));
    NVIC_SetPendingIRQ(OUTER_IRQn);
    __asm__ volatile("" : "+r"(callback));
    callback();
    intact();
}

BUG(float_registers_of_interrupted_task)
{
    void (*callback)(void) = nothing;
    on_outer = spoil_registers;
    __asm__ volatile("vmov s20, %0" ::"r"(callback) : "s20");
    NVIC_SetPendingIRQ(OUTER_IRQn);
    __asm__ volatile("vmov %0, s20" : "=r"(callback));
    callback();
    intact();
}

static uint32_t atomic_count;
static void (*volatile indirect)(void) = nothing;
static volatile uint8_t was_interrupted[64];

/* Every checked sequence, in straight-line code. */
static NOINLINE void run_sequences(void)
{
    indirect();
    __atomic_fetch_add(&atomic_count, 1, __ATOMIC_RELAXED);
}

static void overwrite_every_frame(void)
{
    uint32_t *frame = (uint32_t *)__get_PSP(), half = (frame[6] - ((uint32_t)run_sequences & ~1u)) / 2;
    if (half < sizeof was_interrupted)
        was_interrupted[half] = 1;
    task_frames += overwrite_frames(frame, frame + 8);
    overwrite_handler_frames();
}

/* The tick falls on each instruction in turn, the first of the dispatcher and of PendSV included. */
BUG(interrupt_in_mid_sequence)
{
    const uint32_t rounds = 1000;
    NVIC_SetPriority(TickHook_IRQn, 6);
    on_outer = nothing;
    on_tick = overwrite_every_frame;
    for (uint32_t round = 0; round < rounds; round++) {
        uint32_t delay = 900 + round;
        __WFI();
        /* One instruction longer in each round. */
        __asm__ volatile("lsrs %0, #1\n bcc 1f\n nop\n 1: subs %0, #1\n bne 1b" : "+l"(delay)::"cc");
        run_sequences();
        NVIC_SetPendingIRQ(OUTER_IRQn);
        taskYIELD();
    }
    on_tick = NULL;
    const uint16_t *code = (const uint16_t *)((uint32_t)run_sequences & ~1u);
    /* Up to its return, every instruction but the traps must have been interrupted. */
    for (uint32_t half = 0; code[half] != 0xf859 && code[half] != 0xe8b9; half += code[half] >= 0xe800 ? 2 : 1)
        if (!was_interrupted[half] && code[half] >> 8 != 0xde)
            exit(3);
    if (atomic_count != rounds || task_frames == 0 || nested_frames == 0)
        exit(4);
}
