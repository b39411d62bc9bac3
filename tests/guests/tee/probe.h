/* What the clients of the probe TA share. */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tee_client_api.h>

#define PROBE_UUID "7e57c0de-0001-4a11-8b0b-e5e1f7a90001"

#define PROBE_COMMANDS(X) \
    X(nothing) X(fill) X(check) X(remove) X(many) X(count) X(compute) X(panic) X(peek) X(misuse) \
    X(key) X(manifest) X(login) X(hoard) X(renew) X(stream) X(starve) X(cram) X(pause) X(nest) \
    X(call) X(library) X(random) X(relay) X(storage) X(grab) X(vectors)

#define AS_NUMBER(name) PROBE_##name,
enum { PROBE_COMMANDS(AS_NUMBER) };

static inline TEEC_UUID parse_uuid(const char *text)
{
    TEEC_UUID uuid;
    uint8_t *n = uuid.clockSeqAndNode;
    if (sscanf(text, "%8x-%4hx-%4hx-%2hhx%2hhx-%2hhx%2hhx%2hhx%2hhx%2hhx%2hhx", &uuid.timeLow,
               &uuid.timeMid, &uuid.timeHiAndVersion, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6,
               n + 7) != 11)
        errx(2, "%s is not a UUID", text);
    return uuid;
}

/* Passes two numbers in value 0, and leaves the answer's first in *a. */
static inline TEEC_Result call(TEEC_Session *session, uint32_t command, uint32_t *a, uint32_t b)
{
    TEEC_Operation operation = {
        .paramTypes = TEEC_PARAM_TYPES(TEEC_VALUE_INOUT, TEEC_NONE, TEEC_NONE, TEEC_NONE),
        .params[0].value = {*a, b},
    };
    TEEC_Result result = TEEC_InvokeCommand(session, command, &operation, NULL);
    *a = operation.params[0].value.a;
    return result;
}
