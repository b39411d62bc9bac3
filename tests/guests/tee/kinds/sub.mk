global-incdirs-y += .
ifeq ($(LIBRARY),y)
srcs-y += library.c
else
srcs-y += kinds.c
srcs-$(CFG_CXX) += exceptions.cpp glibc.c
endif
