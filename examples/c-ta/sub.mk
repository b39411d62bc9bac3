global-incdirs-y += .
srcs-y += double.c
cflags-y += -Werror
