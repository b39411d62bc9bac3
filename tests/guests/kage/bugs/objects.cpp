/* A bug that aims at an object's virtual table. */
extern "C" {
#include "bugs.h"
}

struct Door {
    virtual void knock() { intact(); }
};

BUG(virtual_table)
{
    static uint32_t forged[1];
    Door *volatile door = new Door;
    forged[0] = gadget();
    WORD(door) = reinterpret_cast<uint32_t>(forged);
    __asm__ volatile("" ::: "memory");
    door->knock();
}
