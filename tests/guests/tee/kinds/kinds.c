/* A TA that the scenarios build in several ways, with OP-TEE's dev kit. Its one command takes an
 * action and an argument in value 0, and answers in the first number. */

#include <string.h>
#include <tee_internal_api.h>
#include <util.h>

enum { COUNT, THREAD_LOCAL, CONSTRUCTED, PANIC, STORE, LOAD, COMPUTE, CXX, MAKE_KEYS, SUM_KEYS };

#define TRY(call) do { TEE_Result result = (call); if (result) return result; } while (0)

static unsigned count, constructed;

static void __attribute__((constructor)) construct(void) { constructed++; }

#ifdef CFG_OLD_KIT
struct {
    uint32_t reserved;
    uint16_t count;
    struct { uint32_t flags; uint16_t inits, finis; void (**init)(void), (**fini)(void); } *modules;
} __init_fini_info;

TEE_Result TA_CreateEntryPoint(void)
{
    for (unsigned module = 0; module < __init_fini_info.count; module++)
        for (unsigned index = 0; index < __init_fini_info.modules[module].inits; index++)
            if (__init_fini_info.modules[module].flags & 1)
                __init_fini_info.modules[module].init[index]();
    return TEE_SUCCESS;
}
#else
TEE_Result TA_CreateEntryPoint(void) { return TEE_SUCCESS; }
#endif

#ifdef CFG_LINKED
extern __thread unsigned shared_tens;
unsigned library_sum(void);
static __thread unsigned ones = 1, thousands;

static unsigned thread_local_sum(void)
{
    shared_tens += 10;
    thousands += 6000;
    return ++ones + library_sum() + thousands;
}
#endif

unsigned cxx_trace(void);

static void __attribute__((noinline, noipa)) inner_step(uint32_t code)
{
    if (code)
        TEE_Panic(code);
    count++;
}

static void __attribute__((noinline, noipa)) outer_step(uint32_t code)
{
    inner_step(code);
    count++;
}

/* The object holds the number of its store. */
static TEE_Result store(uint32_t storage)
{
    TEE_ObjectHandle object;
    TRY(TEE_CreatePersistentObject(storage, "store", 5, TEE_DATA_FLAG_OVERWRITE, TEE_HANDLE_NULL,
                                   &storage, sizeof storage, &object));
    TEE_CloseObject(object);
    return TEE_SUCCESS;
}

static TEE_Result load(uint32_t storage, uint32_t *answer)
{
    TEE_ObjectHandle object;
    size_t length;
    TRY(TEE_OpenPersistentObject(storage, "store", 5, TEE_DATA_FLAG_ACCESS_READ, &object));
    TRY(TEE_ReadObjectData(object, answer, sizeof *answer, &length));
    TEE_CloseObject(object);
    return TEE_SUCCESS;
}

/* Floating-point work that is long enough for Linux to interrupt. It gives `steps` back. */
static uint32_t compute(uint32_t steps)
{
    volatile double half = 0.5;
    double sum = 0;
    while (steps--)
        sum += half;
    return (uint32_t)(sum * 2);
}

/* Each key is stored under its type. */
static const struct { uint32_t type, size, part; } KEYS[] = {
    {TEE_TYPE_AES, 256, TEE_ATTR_SECRET_VALUE},
    {TEE_TYPE_HMAC_SHA256, 512, TEE_ATTR_SECRET_VALUE},
    {TEE_TYPE_RSA_KEYPAIR, 512, TEE_ATTR_RSA_COEFFICIENT},
    {TEE_TYPE_ECDSA_KEYPAIR, 521, TEE_ATTR_ECC_PRIVATE_VALUE},
    {TEE_TYPE_SM2_DSA_KEYPAIR, 256, TEE_ATTR_ECC_PRIVATE_VALUE},
    {TEE_TYPE_ED25519_KEYPAIR, 256, TEE_ATTR_ED25519_PRIVATE_VALUE},
    {TEE_TYPE_X25519_KEYPAIR, 256, TEE_ATTR_X25519_PRIVATE_VALUE},
};

static TEE_Result make_keys(void)
{
    TEE_Attribute curve;
    TEE_InitValueAttribute(&curve, TEE_ATTR_ECC_CURVE, TEE_ECC_CURVE_NIST_P521, 0);
    for (unsigned index = 0; index < ARRAY_SIZE(KEYS); index++) {
        uint32_t type = KEYS[index].type, size = KEYS[index].size;
        TEE_ObjectHandle key, object;
        TRY(TEE_AllocateTransientObject(type, size, &key));
        TRY(TEE_GenerateKey(key, size, &curve, type == TEE_TYPE_ECDSA_KEYPAIR));
        TRY(TEE_RestrictObjectUsage1(key, ~TEE_USAGE_DERIVE));
        TRY(TEE_CreatePersistentObject(TEE_STORAGE_PRIVATE, &type, sizeof type, 0, key, "data", 4,
                                       &object));
        TEE_CloseObject(object);
        TEE_FreeTransientObject(key);
    }
    return TEE_SUCCESS;
}

/* A checksum of each key's description, and of one of its secret parts. */
static TEE_Result sum_keys(uint32_t *sum)
{
    for (unsigned index = 0; index < ARRAY_SIZE(KEYS); index++) {
        uint32_t type = KEYS[index].type;
        uint8_t part[128];
        size_t length = sizeof part;
        TEE_ObjectHandle key;
        TEE_ObjectInfo info;
        TRY(TEE_OpenPersistentObject(TEE_STORAGE_PRIVATE, &type, sizeof type, 0, &key));
        TRY(TEE_GetObjectInfo1(key, &info));
        TRY(TEE_GetObjectBufferAttribute(key, KEYS[index].part, part, &length));
        TEE_CloseObject(key);
        *sum += info.objectType + info.objectSize + info.objectUsage + info.dataSize;
        while (length)
            *sum = *sum * 31 + part[--length];
    }
    return TEE_SUCCESS;
}

void TA_DestroyEntryPoint(void) {}
void TA_CloseSessionEntryPoint(void *session __unused) {}

TEE_Result TA_OpenSessionEntryPoint(uint32_t types __unused, TEE_Param parameters[4] __unused,
                                    void **session __unused)
{
    return TEE_SUCCESS;
}

TEE_Result TA_InvokeCommandEntryPoint(void *session __unused, uint32_t command __unused,
                                      uint32_t types __unused, TEE_Param parameters[4])
{
    uint32_t *answer = &parameters[0].value.a, action = *answer, argument = parameters[0].value.b;
    *answer = 0;
    switch (action) {
    case COUNT: *answer = ++count; break;
#ifdef CFG_LINKED
    case THREAD_LOCAL: *answer = thread_local_sum(); break;
#endif
    case CONSTRUCTED: *answer = constructed; break;
    case PANIC: outer_step(argument); break;
    case STORE: return store(argument);
    case LOAD: return load(argument, answer);
    case COMPUTE: *answer = compute(argument); break;
#ifdef CFG_CXX
    case CXX: *answer = cxx_trace(); break;
#endif
    case MAKE_KEYS: return make_keys();
    case SUM_KEYS: return sum_keys(answer);
    default: return TEE_ERROR_NOT_SUPPORTED;
    }
    return TEE_SUCCESS;
}
