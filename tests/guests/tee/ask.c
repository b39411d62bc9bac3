/* ask COMMAND [A [B]]: runs one command of the probe TA, or command 0 of the TA whose UUID is
 * COMMAND. Prints the answer, or the error's code.
 *
 * ask -: does that for each line of its input, all in one session with the probe TA. */

#include "probe.h"

#define AS_TEXT(name) #name,
static const char *const NAMES[] = {PROBE_COMMANDS(AS_TEXT)};
enum { COUNT = sizeof NAMES / sizeof *NAMES };

/* COUNT if there is no such command. */
static uint32_t find(const char *name)
{
    uint32_t command = 0;
    while (command < COUNT && strcmp(NAMES[command], name) != 0)
        command++;
    return command;
}

static int report(TEEC_Result result, uint32_t answer)
{
    printf(result ? "%#x\n" : "%u\n", result ? result : answer);
    fflush(stdout);
    return result != TEEC_SUCCESS;
}

static void converse(TEEC_Session *session)
{
    char line[80], name[20];
    while (fgets(line, sizeof line, stdin)) {
        uint32_t a = 0, b = 0;
        if (sscanf(line, "%19s %u %u", name, &a, &b) < 1)
            continue;
        TEEC_Result result = call(session, find(name), &a, b);
        report(result, a);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: ask COMMAND [A [B]]");
    int is_conversation = strcmp(argv[1], "-") == 0;
    uint32_t command = is_conversation ? PROBE_nothing : find(argv[1]);
    TEEC_UUID uuid = parse_uuid(command < COUNT ? PROBE_UUID : argv[1]);
    uint32_t a = argc > 2 ? (uint32_t)strtoul(argv[2], NULL, 0) : 0;
    uint32_t b = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 0) : 0;

    TEEC_Context context;
    TEEC_Session session;
    TEEC_Result result = TEEC_InitializeContext(NULL, &context);
    if (!result)
        result = TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_USER, NULL, NULL, NULL);
    if (!result) {
        if (is_conversation)
            converse(&session);
        else
            result = call(&session, command % COUNT, &a, b);
        TEEC_CloseSession(&session);
    }
    return report(result, a);
}
