/* The family's header, under the name that ST's projects include. */
#include "stm32l475xx.h"
