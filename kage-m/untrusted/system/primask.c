/* PRIMASK, made of BASEPRI so that it masks no trusted exception. */
#include "kage/cmsis_intrinsics.h"

/* While PRIMASK is set, nothing else runs that could change these. */
static uint32_t is_set, level_behind;

uint32_t kage_get_primask(void) { return is_set && KAGE_READ_SPECIAL("basepri") == KAGE_MASK_ALL; }

void kage_set_primask(uint32_t masked)
{
    if ((masked & 1) == kage_get_primask())
        return;
    if (masked & 1) {
        uint32_t level = kage_any_raise_mask(KAGE_MASK_ALL);
        is_set = 1, level_behind = level;
    } else {
        is_set = 0;
        kage_any_mask(level_behind);
    }
}

void kage_set_basepri(uint32_t level)
{
    if (kage_get_primask())
        level_behind = level;
    else
        kage_any_mask(level);
}

uint32_t kage_get_basepri(void) { return kage_get_primask() ? level_behind : KAGE_READ_SPECIAL("basepri"); }

void kage_raise_basepri(uint32_t level)
{
    uint32_t old = kage_get_basepri();
    if (level != 0 && (old == 0 || level < old))
        kage_set_basepri(level);
}
