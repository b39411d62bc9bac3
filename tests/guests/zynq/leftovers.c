/* Prints the last word of its memory, which its program does not cover. */
#include "board.h"

extern char guest_memory_end[];

int main(void)
{
    board_print("found %lx", BOARD_REGISTER((uintptr_t)guest_memory_end - 4));
    board_finish(0);
}
