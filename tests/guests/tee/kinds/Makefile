# Builds kinds.c as the TA whose UUID ends in NUMBER, or with LIBRARY=y the library that it needs.

LIBRARY_UUID = 7e57c0de-0002-4a11-8b0b-e5e1f7a900ff

ifeq ($(LIBRARY),y)
SHLIBNAME = libkinds
SHLIBUUID = $(LIBRARY_UUID)
PRODUCT = libkinds.stripped.so
else
BINARY = 7e57c0de-0002-4a11-8b0b-e5e1f7a9000$(NUMBER)
PRODUCT = $(BINARY).stripped.elf
CFG_NUMBER = $(NUMBER)
CFG_FLAGS ?= 0
LDADD += $(LINK)
endif

# Like a TA from OP-TEE 3.9's dev kit, it exports that list of constructors and no other.
ifeq ($(CFG_OLD_KIT),y)
LDADD += --export-dynamic-symbol=__init_fini_info --exclude-libs=ALL
endif

include $(TA_DEV_KIT_DIR)/mk/ta_dev_kit.mk

elf: $(out-dir)/$(PRODUCT)
