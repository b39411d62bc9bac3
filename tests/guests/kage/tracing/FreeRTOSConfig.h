/* The defaults, with trace macros and run-time statistics. */
#include "default/FreeRTOSConfig.h"

#define configUSE_APPLICATION_TASK_TAG 1
#define configUSE_SB_COMPLETED_CALLBACK 1
#define configUSE_STATS_FORMATTING_FUNCTIONS 1
#define configGENERATE_RUN_TIME_STATS 1
#define portCONFIGURE_TIMER_FOR_RUN_TIME_STATS() (work_done = 0)
#define portGET_RUN_TIME_COUNTER_VALUE() work_done

extern volatile unsigned long work_done;
void record(const char *event, const char *name, unsigned long value);

#define traceTASK_CREATE(task) record("task_create", task->pcTaskName, task->uxPriority)
#define traceTASK_DELETE(task) record("task_delete", task->pcTaskName, 0)
#define traceTASK_SWITCHED_IN() record("task_switched_in", pxCurrentTCB->pcTaskName, pxCurrentTCB->uxPriority)
#define traceTASK_SWITCHED_OUT() record("task_switched_out", pcTaskGetName(NULL), pxCurrentTCB->pxTaskTag != 0)
#define traceTASK_DELAY() record("task_delay", "", xTicksToDelay)
#define traceTASK_SUSPEND(task) record("task_suspend", task->pcTaskName, 0)
#define traceTASK_RESUME(task) record("task_resume", task->pcTaskName, 0)
#define traceTASK_PRIORITY_SET(task, priority) record("task_priority_set", task->pcTaskName, priority)
#define traceTASK_PRIORITY_INHERIT(task, priority) record("task_priority_inherit", task->pcTaskName, priority)
#define traceTASK_PRIORITY_DISINHERIT(task, priority) record("task_priority_disinherit", task->pcTaskName, priority)
#define traceTASK_NOTIFY(index) record("task_notify", "", index)
#define traceTASK_NOTIFY_TAKE(index) record("task_notify_take", "", index)
#define traceTASK_NOTIFY_TAKE_BLOCK(index) record("task_notify_take_block", "", index)
#define traceTASK_NOTIFY_WAIT_BLOCK(index) record("task_notify_wait_block", "", index)
#define traceQUEUE_CREATE(queue) record("queue_create", "", queue->ucQueueType)
#define traceCREATE_MUTEX(queue) record("create_mutex", "", queue->uxLength)
#define traceTIMER_COMMAND_RECEIVED(timer, command, value) record("timer_command_received", timer->pcTimerName, command)
#define traceTIMER_EXPIRED(timer) record("timer_expired", timer->pcTimerName, 0)
#define traceEVENT_GROUP_SET_BITS(group, bits) record("event_group_set_bits", "", bits)
#define traceEVENT_GROUP_WAIT_BITS_BLOCK(group, bits) record("event_group_wait_bits_block", "", bits)
#define traceEVENT_GROUP_WAIT_BITS_END(group, bits, timed_out) record("event_group_wait_bits_end", "", timed_out)
#define traceSTREAM_BUFFER_CREATE(buffer, type) record("stream_buffer_create", "", type)
#define traceSTREAM_BUFFER_SEND(buffer, size) record("stream_buffer_send", "", size)
#define traceSTREAM_BUFFER_RECEIVE(buffer, size) record("stream_buffer_receive", "", size)
#define traceSTREAM_BUFFER_RECEIVE_FAILED(buffer) record("stream_buffer_receive_failed", "", 0)

/* Only the queues that the program has numbered: the timer task's own calls differ. */
#define RECORD_QUEUE(event, queue) (queue->uxQueueNumber ? record(event, "", queue->uxMessagesWaiting) : (void)0)
#define traceQUEUE_SEND(queue) RECORD_QUEUE("queue_send", queue)
#define traceQUEUE_SEND_FAILED(queue) RECORD_QUEUE("queue_send_failed", queue)
#define traceQUEUE_RECEIVE(queue) RECORD_QUEUE("queue_receive", queue)
#define traceQUEUE_RECEIVE_FAILED(queue) RECORD_QUEUE("queue_receive_failed", queue)
#define traceQUEUE_PEEK(queue) RECORD_QUEUE("queue_peek", queue)
#define traceQUEUE_DELETE(queue) RECORD_QUEUE("queue_delete", queue)
#define traceBLOCKING_ON_QUEUE_SEND(queue) RECORD_QUEUE("blocking_on_queue_send", queue)
#define traceBLOCKING_ON_QUEUE_RECEIVE(queue) RECORD_QUEUE("blocking_on_queue_receive", queue)
