/* Asks the PKCS#11 TA, with no login, for one attribute of an object, into a buffer that is far too
 * large. Then does so with an attribute that claims more room than its template has. */

#include "probe.h"

enum { OPEN_SESSION = 6, CREATE_OBJECT = 15, GET_ATTRIBUTE_VALUE = 38 };
enum { CKA_CLASS = 0, CKA_PRIVATE = 2, CKF_SERIAL_SESSION = 4 };

static TEEC_Session session;

/* Returns how many bytes came back. The TA's status replaces the request's first word. */
static size_t invoke(uint32_t command, uint32_t *request, size_t size, void *answer, size_t room)
{
    TEEC_Operation operation = {
        .paramTypes = TEEC_PARAM_TYPES(TEEC_MEMREF_TEMP_INOUT, 0, TEEC_MEMREF_TEMP_OUTPUT, 0),
        .params = {[0].tmpref = {request, size}, [2].tmpref = {answer, room}},
    };
    if (TEEC_InvokeCommand(&session, command, &operation, NULL))
        errx(1, "command %u failed", command);
    return operation.params[2].tmpref.size;
}

int main(void)
{
    static char answer[1024];
    TEEC_UUID uuid = parse_uuid("fd02c9da-306c-48c7-a49c-bbd827ae86ee");
    TEEC_Context context;
    uint32_t handle, object;

    if (TEEC_InitializeContext(NULL, &context)
        || TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_PUBLIC, NULL, NULL, NULL))
        errx(1, "the TA did not start");
    uint32_t open[] = {0, CKF_SERIAL_SESSION};
    invoke(OPEN_SESSION, open, sizeof open, &handle, sizeof handle);
    /* A template is its size and its count, and then each attribute's number, size and value. */
    uint32_t create[] = {handle, 21, 2, CKA_CLASS, 4, 0, CKA_PRIVATE, 1, 0};
    invoke(CREATE_OBJECT, create, sizeof create - 3, &object, sizeof object);

    uint32_t query[] = {handle, object, 12, 1, CKA_CLASS, 4, 0};
    printf("bytes: %zu\n", invoke(GET_ATTRIBUTE_VALUE, query, sizeof query, answer, sizeof answer));
    uint32_t overlong[] = {handle, object, 12, 1, CKA_CLASS, 400, 0};
    invoke(GET_ATTRIBUTE_VALUE, overlong, sizeof overlong, answer, 20);
    printf("statuses: %u %u\n", query[0], overlong[0]);
    return 0;
}
