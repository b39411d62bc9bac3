/* Driver_Flash0, over the checked flash calls. */
#include "Driver_Flash.h"
#include "wait.h"

#define FLASH_SECTOR 2048u
#define FLASH_UNIT 8u
#define FLASH_BUSY (1u << 16)

extern const uint8_t __kage_flash_data_start[], __kage_flash_data_end[];

static bool flash_failed;

static uint32_t flash_size(void) { return (uintptr_t)__kage_flash_data_end - (uintptr_t)__kage_flash_data_start; }

/* The granted bytes at `address`, or null if they are out of range or not whole units. */
static const uint8_t *flash_at(uint32_t address, uint32_t count, uint32_t unit)
{
    bool valid = address <= flash_size() && count <= flash_size() - address && (address | count) % unit == 0;
    return valid ? __kage_flash_data_start + address : NULL;
}

static void flash_finish(void)
{
    uint32_t status;
    while ((status = kage_task_flash_status()) & FLASH_BUSY)
        continue;
    flash_failed = status != 0;
}

static int32_t flash_initialize(ARM_Flash_SignalEvent_t unused)
{
    (void)unused;
    return ARM_DRIVER_OK;
}

static int32_t flash_uninitialize(void) { return ARM_DRIVER_OK; }

static int32_t flash_power(ARM_POWER_STATE unused)
{
    (void)unused;
    return ARM_DRIVER_OK;
}

static int32_t flash_read(uint32_t address, void *data, uint32_t count)
{
    const uint8_t *flash = flash_at(address, count, 1);
    if (!flash)
        return ARM_DRIVER_ERROR_PARAMETER;
    /* A word whose writing or erasing was cut short fails its ECC check. */
    uint32_t errors = kage_any_flash_read_errors();
    memcpy(data, flash, count);
    /* The NMI that counts an error must have been taken before the count is read. */
    __asm__ volatile("dsb\n isb" ::: "memory");
    return kage_any_flash_read_errors() == errors ? (int32_t)count : ARM_DRIVER_ERROR;
}

static int32_t flash_program(uint32_t address, const void *data, uint32_t count)
{
    const uint8_t *flash = flash_at(address, count, FLASH_UNIT);
    if (!flash)
        return ARM_DRIVER_ERROR_PARAMETER;
    for (uint32_t done = 0; done < count; done += FLASH_UNIT) {
        uint32_t words[2], written[2];
        memcpy(words, (const uint8_t *)data + done, sizeof words);
        while (!kage_task_flash_write((uintptr_t)flash + done, words[0], words[1]))
            continue;
        flash_finish();
        flash_failed |= flash_read(address + done, written, sizeof written) < 0 || memcmp(written, words, sizeof words) != 0;
        if (flash_failed)
            return ARM_DRIVER_ERROR;
    }
    return (int32_t)count;
}

static int32_t flash_erase(uint32_t address)
{
    const uint8_t *flash = flash_at(address, FLASH_SECTOR, FLASH_SECTOR);
    if (!flash)
        return ARM_DRIVER_ERROR_PARAMETER;
    while (!kage_task_flash_erase((uintptr_t)flash))
        continue;
    flash_finish();
    return flash_failed ? ARM_DRIVER_ERROR : ARM_DRIVER_OK;
}

static ARM_FLASH_STATUS flash_status(void) { return (ARM_FLASH_STATUS){.error = flash_failed}; }

static ARM_FLASH_INFO *flash_information(void)
{
    static struct _ARM_FLASH_INFO information = {NULL, 0, FLASH_SECTOR, FLASH_UNIT, FLASH_UNIT, 0xff};
    information.sector_count = flash_size() / FLASH_SECTOR;
    return &information;
}

ARM_DRIVER_FLASH Driver_Flash0 = {
    flash_initialize, flash_uninitialize, flash_power,  flash_read,
    flash_program,    flash_erase,        flash_status, flash_information,
};
