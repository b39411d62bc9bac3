/* CMSIS's privileged intrinsics as checked calls. They hide Arm's own, if those came first. */
#ifndef KAGE_CMSIS_INTRINSICS_H
#define KAGE_CMSIS_INTRINSICS_H

#include "calls.h"

KAGE_BEGIN_C

uint32_t kage_get_primask(void);
void kage_set_primask(uint32_t masked);
uint32_t kage_get_basepri(void);
void kage_set_basepri(uint32_t level);
void kage_raise_basepri(uint32_t level);

KAGE_END_C

/* PRIMASK masks every untrusted handler. The trusted tick goes on counting. */
#define __disable_irq() kage_set_primask(1)
#define __enable_irq() kage_set_primask(0)
#define __get_PRIMASK() kage_get_primask()
#define __set_PRIMASK(masked) kage_set_primask(masked)
#define __get_BASEPRI() kage_get_basepri()
#define __set_BASEPRI(level) kage_set_basepri(level)
#define __set_BASEPRI_MAX(level) kage_raise_basepri(level)

#endif
