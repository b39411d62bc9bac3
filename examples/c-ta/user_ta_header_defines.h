/* The TA's header, which the dev kit compiles in. */

#define TA_UUID {0x5d3c9a14, 0x7e62, 0x4b08, {0xa1, 0xf5, 0x0c, 0x8e, 0x2d, 0x6b, 0x4f, 0x37}}
#define TA_FLAGS 0
#define TA_STACK_SIZE (4 * 1024)
#define TA_DATA_SIZE (32 * 1024)
