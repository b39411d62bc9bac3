/* The marks of FreeRTOS's MPU ports, which change nothing on Kage-M. */
#ifndef MPU_WRAPPERS_H
#define MPU_WRAPPERS_H

#define PRIVILEGED_FUNCTION
#define PRIVILEGED_DATA
#define FREERTOS_SYSTEM_CALL

#endif
