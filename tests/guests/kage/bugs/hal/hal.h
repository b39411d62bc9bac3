/* Stands in for a vendor's HAL. It is correct, and trusted: the bugs are in its users. */
#include <stdint.h>

struct hal_handle {
    uint32_t received[4];
    void (*on_complete)(void);
};

/* Has `fill` write four words, and returns the first. */
uint32_t hal_transmit(void (*fill)(uint32_t *words));
void hal_complete(struct hal_handle *handle);
void hal_raise_nmi(void);
