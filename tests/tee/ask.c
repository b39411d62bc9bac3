/* ask COMMAND [A [B]]: runs one command of the probe TA, or command 0 of the TA whose UUID is
 * COMMAND. Prints the answer, or the error's code. */

#include "probe.h"

#define AS_TEXT(name) #name,
static const char *const NAMES[] = {PROBE_COMMANDS(AS_TEXT)};

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: ask COMMAND [A [B]]");
    uint32_t command = 0, count = sizeof NAMES / sizeof *NAMES;
    while (command < count && strcmp(NAMES[command], argv[1]) != 0)
        command++;
    TEEC_UUID uuid = parse_uuid(command < count ? PROBE_UUID : argv[1]);
    uint32_t a = argc > 2 ? (uint32_t)strtoul(argv[2], NULL, 0) : 0;
    uint32_t b = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 0) : 0;

    TEEC_Context context;
    TEEC_Session session;
    TEEC_Result result = TEEC_InitializeContext(NULL, &context);
    if (!result)
        result = TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_USER, NULL, NULL, NULL);
    if (!result) {
        result = call(&session, command % count, &a, b);
        TEEC_CloseSession(&session);
    }
    printf(result ? "%#x\n" : "%u\n", result ? result : a);
    return result != TEEC_SUCCESS;
}
