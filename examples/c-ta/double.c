/* A TA in C. Command 0 doubles the first number of value 0. */

#include <tee_internal_api.h>

TEE_Result TA_CreateEntryPoint(void) { return TEE_SUCCESS; }
void TA_DestroyEntryPoint(void) {}
void TA_CloseSessionEntryPoint(void *session __unused) {}

TEE_Result TA_OpenSessionEntryPoint(uint32_t types __unused, TEE_Param parameters[4] __unused,
                                    void **session __unused)
{
    return TEE_SUCCESS;
}

TEE_Result TA_InvokeCommandEntryPoint(void *session __unused, uint32_t command, uint32_t types,
                                      TEE_Param parameters[4])
{
    if (command != 0)
        return TEE_ERROR_NOT_SUPPORTED;
    if (types != TEE_PARAM_TYPES(TEE_PARAM_TYPE_VALUE_INOUT, 0, 0, 0))
        return TEE_ERROR_BAD_PARAMETERS;
    MSG("doubling %u", parameters[0].value.a);
    parameters[0].value.a *= 2;
    return TEE_SUCCESS;
}
