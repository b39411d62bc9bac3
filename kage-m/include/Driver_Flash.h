/* The flash that board.toml grants, as a CMSIS flash driver. Addresses count from its start. */
#ifndef KAGE_DRIVER_FLASH_H
#define KAGE_DRIVER_FLASH_H

#include <stdint.h>

#include "kage/linkage.h"

KAGE_BEGIN_C

#define ARM_DRIVER_OK 0
#define ARM_DRIVER_ERROR (-1)
#define ARM_DRIVER_ERROR_PARAMETER (-5)

typedef enum { ARM_POWER_OFF, ARM_POWER_LOW, ARM_POWER_FULL } ARM_POWER_STATE;
typedef void (*ARM_Flash_SignalEvent_t)(uint32_t event);

typedef struct {
    uint32_t busy : 1, error : 1;
} ARM_FLASH_STATUS;

typedef const struct _ARM_FLASH_INFO {
    const void *sector_info;
    uint32_t sector_count, sector_size, page_size, program_unit;
    uint8_t erased_value;
} ARM_FLASH_INFO;

/* Each call returns when its work is done. Counts are in bytes; writes are in aligned eights. */
typedef const struct {
    int32_t (*Initialize)(ARM_Flash_SignalEvent_t unused);
    int32_t (*Uninitialize)(void);
    int32_t (*PowerControl)(ARM_POWER_STATE state);
    int32_t (*ReadData)(uint32_t address, void *data, uint32_t count);
    int32_t (*ProgramData)(uint32_t address, const void *data, uint32_t count);
    int32_t (*EraseSector)(uint32_t address);
    ARM_FLASH_STATUS (*GetStatus)(void);
    ARM_FLASH_INFO *(*GetInfo)(void);
} ARM_DRIVER_FLASH;

extern ARM_DRIVER_FLASH Driver_Flash0;

KAGE_END_C

#endif
