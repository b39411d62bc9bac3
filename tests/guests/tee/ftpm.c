/* ftpm: calls the firmware TPM as Linux's tpm_ftpm_tee does, to read PCR 7. */

#include "probe.h"

enum { SUBMIT_COMMAND = 0, LARGEST = 4096 };

int main(void)
{
    static const uint8_t READ_PCR[] = {0x80, 1, 0, 0, 0, 20, 0, 0, 1, 0x7e, 0, 0, 0, 1, 0, 0x0b, 3, 0x80, 0, 0};
    TEEC_UUID uuid = parse_uuid("bc50d971-d4c9-42c4-82cb-343fb7f37896");
    TEEC_Context context;
    TEEC_Session session, second;
    TEEC_SharedMemory memory = {.size = 2 * LARGEST, .flags = TEEC_MEM_INPUT | TEEC_MEM_OUTPUT};
    if (TEEC_InitializeContext(NULL, &context) || TEEC_AllocateSharedMemory(&context, &memory) ||
        TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_PUBLIC, NULL, NULL, NULL))
        errx(1, "there is no firmware TPM");
    printf("second session: %#x\n", TEEC_OpenSession(&context, &second, &uuid, TEEC_LOGIN_PUBLIC, NULL, NULL, NULL));

    memcpy(memory.buffer, READ_PCR, sizeof READ_PCR);
    TEEC_Operation operation = {
        .paramTypes = TEEC_PARAM_TYPES(TEEC_MEMREF_PARTIAL_INPUT, TEEC_MEMREF_PARTIAL_INOUT, TEEC_NONE, TEEC_NONE),
        .params[0].memref = {&memory, sizeof READ_PCR, 0},
        .params[1].memref = {&memory, LARGEST, LARGEST},
    };
    if (TEEC_InvokeCommand(&session, SUBMIT_COMMAND, &operation, NULL))
        errx(1, "it refused the command");
    const uint8_t *end = (uint8_t *)memory.buffer + LARGEST + operation.params[1].memref.size;
    printf("signer: ");
    for (const uint8_t *byte = end - 32; byte < end; byte++)
        printf("%02x", *byte);
    printf("\n");
    return 0;
}
