# make CROSS_COMPILE=aarch64-linux-gnu- TA_DEV_KIT_DIR=KIT O=OUT elf

BINARY = 5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37

include $(TA_DEV_KIT_DIR)/mk/ta_dev_kit.mk

# The kit's default goal signs too, which needs Python. `cargo xtask ta` can sign this file instead.
elf: $(out-dir)/$(BINARY).stripped.elf
