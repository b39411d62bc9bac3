/* FreeRTOS's tasks and notifications, for Kage-M. */
#ifndef INC_TASK_H
#define INC_TASK_H

#include "FreeRTOS.h"
#include "list.h"

KAGE_BEGIN_C

/* The release whose API this follows. */
#define tskKERNEL_VERSION_NUMBER "V11.2.0"
#define tskKERNEL_VERSION_MAJOR 11
#define tskKERNEL_VERSION_MINOR 2
#define tskKERNEL_VERSION_BUILD 0

#define tskIDLE_PRIORITY ((UBaseType_t)0)
#define tskNO_AFFINITY ((UBaseType_t)-1)
#define tskDEFAULT_INDEX_TO_NOTIFY 0
#define taskSCHEDULER_SUSPENDED ((BaseType_t)KAGE_SCHEDULER_SUSPENDED)
#define taskSCHEDULER_NOT_STARTED ((BaseType_t)KAGE_SCHEDULER_NOT_STARTED)
#define taskSCHEDULER_RUNNING ((BaseType_t)KAGE_SCHEDULER_RUNNING)

#define taskYIELD() portYIELD()
#define taskYIELD_WITHIN_API() portYIELD()
#define taskENTER_CRITICAL() portENTER_CRITICAL()
#define taskEXIT_CRITICAL() portEXIT_CRITICAL()
#define taskENTER_CRITICAL_FROM_ISR() portSET_INTERRUPT_MASK_FROM_ISR()
#define taskEXIT_CRITICAL_FROM_ISR(old) portCLEAR_INTERRUPT_MASK_FROM_ISR(old)
#define taskDISABLE_INTERRUPTS() portDISABLE_INTERRUPTS()
#define taskENABLE_INTERRUPTS() portENABLE_INTERRUPTS()

typedef kage_handle TaskHandle_t;
typedef BaseType_t (*TaskHookFunction_t)(void *);

typedef enum {
    eRunning = KAGE_STATE_RUNNING,
    eReady = KAGE_STATE_READY,
    eBlocked = KAGE_STATE_BLOCKED,
    eSuspended = KAGE_STATE_SUSPENDED,
    eDeleted = KAGE_STATE_DELETED,
    eInvalid
} eTaskState;

typedef enum {
    eNoAction = KAGE_NOTIFY_NO_ACTION,
    eSetBits = KAGE_NOTIFY_SET_BITS,
    eIncrement = KAGE_NOTIFY_INCREMENT,
    eSetValueWithOverwrite = KAGE_NOTIFY_OVERWRITE,
    eSetValueWithoutOverwrite = KAGE_NOTIFY_WRITE_IF_READ
} eNotifyAction;

typedef enum { eAbortSleep, eStandardSleep, eNoTasksWaitingTimeout } eSleepModeStatus;

typedef struct {
    TickType_t xTimeOnEntering;
} TimeOut_t;

typedef struct {
    void *pvBaseAddress;
    uint32_t ulLengthInBytes, ulParameters;
} MemoryRegion_t;

typedef struct {
    TaskFunction_t pvTaskCode;
    const char *pcName;
    configSTACK_DEPTH_TYPE usStackDepth;
    void *pvParameters;
    UBaseType_t uxPriority;
    StackType_t *puxStackBuffer;
    MemoryRegion_t xRegions[portNUM_CONFIGURABLE_REGIONS];
    StaticTask_t *pxTaskBuffer;
} TaskParameters_t;

typedef struct {
    TaskHandle_t xHandle;
    const char *pcTaskName;
    UBaseType_t xTaskNumber;
    eTaskState eCurrentState;
    UBaseType_t uxCurrentPriority, uxBasePriority;
    configRUN_TIME_COUNTER_TYPE ulRunTimeCounter;
    StackType_t *pxStackBase;
    configSTACK_DEPTH_TYPE usStackHighWaterMark;
} TaskStatus_t;

/* The trusted kernel places every stack itself, and takes it back when the task is deleted. */
BaseType_t xTaskCreate(TaskFunction_t code, const char *name, configSTACK_DEPTH_TYPE words, void *argument,
                       UBaseType_t priority, TaskHandle_t *created);
TaskHandle_t xTaskCreateStatic(TaskFunction_t code, const char *name, configSTACK_DEPTH_TYPE words, void *argument,
                               UBaseType_t priority, StackType_t *stack, StaticTask_t *state);
BaseType_t xTaskCreateRestricted(const TaskParameters_t *parameters, TaskHandle_t *created);
#define xTaskCreateRestrictedStatic xTaskCreateRestricted

/* Once the scheduler runs, a task can start only at a function that the build saw used as a task.
 * The two macros below record a function that is named in the call. For one that reaches the call
 * through a variable, write KAGE_TASK_FUNCTION(name); after its declaration. */
#define KAGE_TASK_RECORD(name) static const TaskFunction_t name __attribute__((used, section(".kage.task_functions")))
#define KAGE_TASK_FUNCTION(function) KAGE_TASK_RECORD(kage_task_##function) = (TaskFunction_t)(function)
#ifdef __cplusplus
constexpr bool kage_takes(TaskFunction_t) { return true; }

/* A template or an inline function cannot place a variable in a section. The result is the recorded
 * function itself, as each copy of a lambda's text is another function. */
#define KAGE_RECORDED(code)                                                                        \
    __extension__({                                                                                \
        _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Waddress\"")             \
        constexpr TaskFunction_t kage_task = __builtin_constant_p(kage_takes(code)) ? (TaskFunction_t)(code) : nullptr; \
        __asm__(".pushsection .kage.task_functions, \"a\"\n.p2align 2\n.word %c0\n.popsection" ::"i"(kage_task)); \
        TaskFunction_t kage_code = kage_task ? kage_task : (code);                                 \
        _Pragma("GCC diagnostic pop") kage_code;                                                   \
    })
/* A comma in a lambda or a template's arguments hides where the function ends, so such a call is
 * left as it is. */
#define KAGE_RECORDING(code, ...) KAGE_RECORDED(code), __VA_ARGS__
#define KAGE_AS_IS(...) __VA_ARGS__
#define KAGE_SIX(item) item, item, item, item, item, item
#define KAGE_AFTER_24(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, next, ...) next
#define KAGE_APPLY(macro, ...) macro(__VA_ARGS__)
#define KAGE_IF_SIX(...)                                                                           \
    KAGE_APPLY(KAGE_AFTER_24, __VA_ARGS__, KAGE_SIX(KAGE_AS_IS), KAGE_SIX(KAGE_AS_IS), KAGE_SIX(KAGE_AS_IS), KAGE_RECORDING, 0)
#define KAGE_IF_SEVEN(first, ...) KAGE_IF_SIX(__VA_ARGS__)
#define xTaskCreate(...) xTaskCreate(KAGE_IF_SIX(__VA_ARGS__)(__VA_ARGS__))
#define xTaskCreateStatic(...) xTaskCreateStatic(KAGE_IF_SEVEN(__VA_ARGS__)(__VA_ARGS__))
#else
#define KAGE_RECORD_IF_CONSTANT(code)                                                              \
    __extension__({                                                                                \
        _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Waddress\"")             \
        KAGE_TASK_RECORD(kage_task) = __builtin_constant_p(!(code)) ? (TaskFunction_t)(code) : 0;  \
        _Pragma("GCC diagnostic pop") (void)0;                                                     \
    })
#define xTaskCreate(code, ...) (KAGE_RECORD_IF_CONSTANT(code), xTaskCreate(code, __VA_ARGS__))
#define xTaskCreateStatic(code, ...) (KAGE_RECORD_IF_CONSTANT(code), xTaskCreateStatic(code, __VA_ARGS__))
#endif

void vTaskAllocateMPURegions(TaskHandle_t task, const MemoryRegion_t *regions);
void vTaskStartScheduler(void);
void vTaskDelete(TaskHandle_t task);
void vTaskDelay(TickType_t ticks);
BaseType_t xTaskDelayUntil(TickType_t *previous, TickType_t period);
#define vTaskDelayUntil(previous, period) ((void)xTaskDelayUntil(previous, period))
BaseType_t xTaskAbortDelay(TaskHandle_t task);
void vTaskSuspend(TaskHandle_t task);
void vTaskResume(TaskHandle_t task);
BaseType_t xTaskResumeFromISR(TaskHandle_t task);
void vTaskSuspendAll(void);
BaseType_t xTaskResumeAll(void);
void vTaskPrioritySet(TaskHandle_t task, UBaseType_t priority);
UBaseType_t uxTaskPriorityGet(TaskHandle_t task);
UBaseType_t uxTaskBasePriorityGet(TaskHandle_t task);
#define uxTaskPriorityGetFromISR uxTaskPriorityGet
#define uxTaskBasePriorityGetFromISR uxTaskBasePriorityGet

TickType_t xTaskGetTickCount(void);
#define xTaskGetTickCountFromISR xTaskGetTickCount
BaseType_t xTaskCatchUpTicks(TickType_t ticks);
eSleepModeStatus eTaskConfirmSleepModeStatus(void);
void vTaskSetTimeOutState(TimeOut_t *timeout);
BaseType_t xTaskCheckForTimeOut(TimeOut_t *timeout, TickType_t *ticks);
BaseType_t xTaskGetSchedulerState(void);
TaskHandle_t xTaskGetCurrentTaskHandle(void);
TaskHandle_t xTaskGetIdleTaskHandle(void);
#define xTaskGetCurrentTaskHandleForCore(core) xTaskGetCurrentTaskHandle()
#define xTaskGetIdleTaskHandleForCore(core) xTaskGetIdleTaskHandle()
TaskHandle_t xTaskGetHandle(const char *name);
char *pcTaskGetName(TaskHandle_t task);
#define pcTaskGetTaskName pcTaskGetName
eTaskState eTaskGetState(TaskHandle_t task);
UBaseType_t uxTaskGetNumberOfTasks(void);
UBaseType_t uxTaskGetStackHighWaterMark(TaskHandle_t task);
#define uxTaskGetStackHighWaterMark2(task) ((configSTACK_DEPTH_TYPE)uxTaskGetStackHighWaterMark(task))
void vTaskGetInfo(TaskHandle_t task, TaskStatus_t *status, BaseType_t measure_stack, eTaskState state);
UBaseType_t uxTaskGetSystemState(TaskStatus_t *statuses, UBaseType_t room, configRUN_TIME_COUNTER_TYPE *total_run_time);
void vTaskListTasks(char *text, size_t room);
#define vTaskList(text) vTaskListTasks(text, configSTATS_BUFFER_MAX_LENGTH)
configRUN_TIME_COUNTER_TYPE ulTaskGetRunTimeCounter(TaskHandle_t task);
configRUN_TIME_COUNTER_TYPE ulTaskGetRunTimePercent(TaskHandle_t task);
#define ulTaskGetIdleRunTimeCounter() ulTaskGetRunTimeCounter(xTaskGetIdleTaskHandle())
#define ulTaskGetIdleRunTimePercent() ulTaskGetRunTimePercent(xTaskGetIdleTaskHandle())
void vTaskGetRunTimeStatistics(char *text, size_t room);
#define vTaskGetRunTimeStats(text) vTaskGetRunTimeStatistics(text, configSTATS_BUFFER_MAX_LENGTH)
/* The buffers that xTaskCreateStatic was given. The task does not run on them. */
BaseType_t xTaskGetStaticBuffers(TaskHandle_t task, StackType_t **stack, StaticTask_t **state);
void vTaskSetThreadLocalStoragePointer(TaskHandle_t task, BaseType_t index, void *value);
void *pvTaskGetThreadLocalStoragePointer(TaskHandle_t task, BaseType_t index);
void vTaskSetTaskNumber(TaskHandle_t task, UBaseType_t number);
UBaseType_t uxTaskGetTaskNumber(TaskHandle_t task);
void vTaskSetApplicationTaskTag(TaskHandle_t task, TaskHookFunction_t tag);
TaskHookFunction_t xTaskGetApplicationTaskTag(TaskHandle_t task);
#define xTaskGetApplicationTaskTagFromISR xTaskGetApplicationTaskTag
BaseType_t xTaskCallApplicationTaskHook(TaskHandle_t task, void *argument);

BaseType_t xTaskGenericNotify(TaskHandle_t task, UBaseType_t index, uint32_t value, eNotifyAction action,
                              uint32_t *previous);
BaseType_t xTaskGenericNotifyFromISR(TaskHandle_t task, UBaseType_t index, uint32_t value, eNotifyAction action,
                                     uint32_t *previous, BaseType_t *woken);
void vTaskGenericNotifyGiveFromISR(TaskHandle_t task, UBaseType_t index, BaseType_t *woken);
BaseType_t xTaskNotifyWaitIndexed(UBaseType_t index, uint32_t clear_on_entry, uint32_t clear_on_exit,
                                  uint32_t *value, TickType_t ticks);
uint32_t ulTaskNotifyTakeIndexed(UBaseType_t index, BaseType_t clear, TickType_t ticks);
BaseType_t xTaskNotifyStateClearIndexed(TaskHandle_t task, UBaseType_t index);
uint32_t ulTaskNotifyValueClearIndexed(TaskHandle_t task, UBaseType_t index, uint32_t bits);

#define xTaskNotifyAndQueryIndexed xTaskGenericNotify
#define xTaskNotifyAndQueryIndexedFromISR xTaskGenericNotifyFromISR
#define xTaskNotifyIndexed(task, index, value, action) xTaskGenericNotify(task, index, value, action, NULL)
#define xTaskNotifyIndexedFromISR(task, index, value, action, woken)                               \
    xTaskGenericNotifyFromISR(task, index, value, action, NULL, woken)
#define xTaskNotifyGiveIndexed(task, index) xTaskNotifyIndexed(task, index, 0, eIncrement)
#define vTaskNotifyGiveIndexedFromISR vTaskGenericNotifyGiveFromISR
#define xTaskGenericNotifyWait xTaskNotifyWaitIndexed
#define ulTaskGenericNotifyTake ulTaskNotifyTakeIndexed
#define xTaskGenericNotifyStateClear xTaskNotifyStateClearIndexed
#define ulTaskGenericNotifyValueClear ulTaskNotifyValueClearIndexed
#define xTaskNotify(task, value, action) xTaskNotifyIndexed(task, 0, value, action)
#define xTaskNotifyFromISR(task, value, action, woken) xTaskNotifyIndexedFromISR(task, 0, value, action, woken)
#define xTaskNotifyAndQuery(task, ...) xTaskGenericNotify(task, 0, __VA_ARGS__)
#define xTaskNotifyAndQueryFromISR(task, ...) xTaskGenericNotifyFromISR(task, 0, __VA_ARGS__)
#define xTaskNotifyGive(task) xTaskNotifyGiveIndexed(task, 0)
#define vTaskNotifyGiveFromISR(task, woken) vTaskNotifyGiveIndexedFromISR(task, 0, woken)
#define xTaskNotifyWait(...) xTaskNotifyWaitIndexed(0, __VA_ARGS__)
#define ulTaskNotifyTake(clear, ticks) ulTaskNotifyTakeIndexed(0, clear, ticks)
#define xTaskNotifyStateClear(task) xTaskNotifyStateClearIndexed(task, 0)
#define ulTaskNotifyValueClear(task, bits) ulTaskNotifyValueClearIndexed(task, 0, bits)

void vApplicationIdleHook(void);
void vApplicationTickHook(void);
#ifndef USE_HAL_DRIVER /* ST's code declares it with a signed char. */
void vApplicationStackOverflowHook(TaskHandle_t task, char *name);
#endif
void vApplicationGetIdleTaskMemory(StaticTask_t **state, StackType_t **stack, configSTACK_DEPTH_TYPE *words);

KAGE_UNSUPPORTED("call exit() instead") void vTaskEndScheduler(void);
KAGE_UNSUPPORTED("the trusted kernel owns the tick") void vTaskStepTick(TickType_t ticks);

KAGE_END_C

#endif
