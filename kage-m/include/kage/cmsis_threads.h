/* Records each function that is named in a call to osThreadNew, as task.h does for xTaskCreate. The
 * build puts this before a CubeMX project's own files. */
#if !defined(__ASSEMBLER__) && __has_include("cmsis_os2.h")
#include "cmsis_os2.h"
#include "task.h"

#ifdef __cplusplus
#define osThreadNew(...) osThreadNew(KAGE_IF_SIX(0, 0, 0, __VA_ARGS__)(__VA_ARGS__))
#else
#define osThreadNew(code, ...) (KAGE_RECORD_IF_CONSTANT(code), osThreadNew(code, __VA_ARGS__))
#endif
#endif
