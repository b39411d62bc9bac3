/* Has the probe TA survey the vector registers in each of its ways, while Linux's own hold a value.
 * Prints each survey. */

#include "probe.h"

/* The C library's copies use the lower ones. */
#define UPPER "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* So that a call follows one that left values behind. */
enum { ROUNDS = 20 };

int main(void)
{
    TEEC_UUID uuid = parse_uuid(PROBE_UUID);
    TEEC_Context context;
    TEEC_Session session;
    if (TEEC_InitializeContext(NULL, &context) ||
        TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_USER, NULL, NULL, NULL))
        errx(1, "no session");

    unsigned char own[256];
    memset(own, 0x11, sizeof own);
    for (uint32_t steps = 0; steps < 8; steps++) {
        uint32_t first = 0;
        for (int round = 0; round < ROUNDS; round++) {
            uint32_t survey = steps;
            unsigned char *at = own;
            asm volatile(".irp n," UPPER "\nldr q\\n, [%0], #16\n.endr" : "+r"(at) : : "memory");
            TEEC_Result result = call(&session, PROBE_vectors, &survey, 0);
            first = round ? first : survey;
            if (result || survey != first)
                errx(1, "steps %u: result %#x, survey %u after %u", steps, result, survey, first);
        }
        printf("steps-%u: %u\n", steps, first);
    }
    return 0;
}
