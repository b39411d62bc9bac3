/* Work for real libraries, which the tests fetch from the crates that ship them. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#define TEXT_SIZE 8192

/* Something like a device's log. */
extern uint8_t text[TEXT_SIZE];
extern uint8_t packed[TEXT_SIZE], unpacked[TEXT_SIZE];

struct output {
    const void *bytes;
    size_t size;
};

/* Each stores the text, reads it back into `unpacked`, and returns the stored form. */
struct output run_littlefs(void), run_zlib(void), run_lz4(void);
