/* The TA's header, which the dev kit compiles in. */

#define TA_UUID {0x7e57c0de, 0x0002, 0x4a11, {0x8b, 0x0b, 0xe5, 0xe1, 0xf7, 0xa9, 0, CFG_NUMBER}}
#define TA_FLAGS CFG_FLAGS
#define TA_STACK_SIZE (32 * 1024)
#define TA_DATA_SIZE (256 * 1024)
