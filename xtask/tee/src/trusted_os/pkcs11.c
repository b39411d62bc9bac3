/* A PKCS#11 module for OpenSSL: libckteec, with two changes for the tokens of `ravelin key`.
 *
 * It logs in to the TEE as the process's user, which is how those tokens know it. libckteec reads
 * that choice only from the environment, which sudo, cron and many servers clear.
 *
 * It lists tokens that have no PIN first. pkcs11-provider checks a peer's signature in the first
 * token, and would ask for that one's PIN. */

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long CK_ULONG, CK_RV;

#define CKR_OK 0
#define CKR_GENERAL_ERROR 5
#define CKF_PROTECTED_AUTHENTICATION_PATH 0x100

/* PKCS#11 2.40's CK_TOKEN_INFO and CK_FUNCTION_LIST. */
struct token_info {
    char names[96];
    CK_ULONG flags, limits[10];
    char versions_and_time[20];
};

struct functions {
    unsigned char version[2];
    void *initialize, *finalize, *get_info, *get_function_list;
    CK_RV (*get_slot_list)(unsigned char present, CK_ULONG *slots, CK_ULONG *count);
    void *get_slot_info;
    CK_RV (*get_token_info)(CK_ULONG slot, struct token_info *info);
    void *rest[61];
};

static struct functions *theirs, ours;

static CK_RV get_slot_list(unsigned char present, CK_ULONG *slots, CK_ULONG *count)
{
    CK_RV result = theirs->get_slot_list(present, slots, count);

    for (CK_ULONG index = 0, front = 0; result == CKR_OK && slots && index < *count; index++) {
        CK_ULONG slot = slots[index];
        struct token_info info;

        if (theirs->get_token_info(slot, &info) == CKR_OK
            && info.flags & CKF_PROTECTED_AUTHENTICATION_PATH) {
            memmove(&slots[front + 1], &slots[front], (index - front) * sizeof(slot));
            slots[front++] = slot;
        }
    }
    return result;
}

__attribute__((constructor)) static void load(void)
{
    void *module = dlopen("libckteec.so.0", RTLD_NOW);
    CK_RV (*get)(struct functions **) = module ? dlsym(module, "C_GetFunctionList") : NULL;

    if (get && !setenv("CKTEEC_LOGIN_TYPE", "user", 0) && get(&theirs) == CKR_OK) {
        ours = *theirs;
        ours.get_slot_list = get_slot_list;
    }
}

CK_RV C_GetFunctionList(struct functions **list)
{
    *list = &ours;
    return ours.get_slot_list ? CKR_OK : CKR_GENERAL_ERROR;
}
