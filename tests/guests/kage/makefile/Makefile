CC = "$(WRAPPER)" "$(GCC)"
CFLAGS = -Os -Wall -Wextra -Werror -MMD -I "$(KAGE)/include" -I "$(KAGE)/include/default"

program.o: main.o
	$(CC) -o $@ $^
