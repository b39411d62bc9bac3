/* Checks that OP-TEE 4.5's PKCS#11 TA lacks. Without them, any client can read the TA's heap, with
 * every token's keys in it. The linker puts each __wrap_ function in front of the TA's own. */

#include <pkcs11_ta.h>
#include <string.h>
#include <tee_internal_api.h>

#include "attributes.h"
#include "pkcs11_helpers.h"
#include "pkcs11_token.h"
#include "serializer.h"

/* The TA recurses into templates, on a small stack. */
#define DEEPEST_TEMPLATE 4

typedef enum pkcs11_rc read_template(struct serialargs *, struct pkcs11_object_head **);
typedef enum pkcs11_rc command(struct pkcs11_client *, uint32_t, TEE_Param *);
typedef enum pkcs11_rc check_new_object(struct pkcs11_session *, struct obj_attrs *);

read_template __real_serialargs_alloc_get_attributes, __wrap_serialargs_alloc_get_attributes;
command __real_entry_get_attribute_value, __wrap_entry_get_attribute_value;
check_new_object __real_check_created_attrs_against_token, __wrap_check_created_attrs_against_token;

/* Where the running command copies its template back to, if it does. */
static TEE_Param *answer;

/* Whether `size` bytes are a template whose attributes all lie inside it. */
static bool is_sound(const char *bytes, size_t size, unsigned depth)
{
    struct pkcs11_object_head head;
    struct pkcs11_attribute_head attribute;

    if (depth > DEEPEST_TEMPLATE || size < sizeof(head))
        return false;
    memcpy(&head, bytes, sizeof(head));
    if (head.attrs_size > size - sizeof(head))
        return false;
    bytes += sizeof(head);
    for (size = head.attrs_size; size; bytes += attribute.size, size -= attribute.size) {
        if (size < sizeof(attribute))
            return false;
        memcpy(&attribute, bytes, sizeof(attribute));
        bytes += sizeof(attribute);
        size -= sizeof(attribute);
        if (attribute.size > size)
            return false;
        /* In a query, such a value is only room for the answer. */
        if (!answer && attribute.size && pkcs11_attr_has_indirect_attributes(attribute.id)
            && !is_sound(bytes, attribute.size, depth + 1))
            return false;
    }
    return true;
}

/* This checks the TA's own copy, which the client can no longer change. */
enum pkcs11_rc __wrap_serialargs_alloc_get_attributes(struct serialargs *arguments,
                                                      struct pkcs11_object_head **template)
{
    enum pkcs11_rc result = __real_serialargs_alloc_get_attributes(arguments, template);
    size_t size;

    if (result != PKCS11_CKR_OK)
        return result;
    size = sizeof(**template) + (*template)->attrs_size;
    if (!is_sound((char *)*template, size, 0) || (answer && answer->memref.size < size)) {
        TEE_Free(*template);
        *template = NULL;
        return PKCS11_CKR_ARGUMENTS_BAD;
    }
    /* The TA fills the whole buffer from the template's place in the heap. */
    if (answer)
        answer->memref.size = size;
    return PKCS11_CKR_OK;
}

enum pkcs11_rc __wrap_entry_get_attribute_value(struct pkcs11_client *client, uint32_t types,
                                                TEE_Param *parameters)
{
    enum pkcs11_rc result;

    answer = &parameters[2];
    result = __real_entry_get_attribute_value(client, types, parameters);
    answer = NULL;
    return result;
}

/* A token that belongs to one user stores nothing for others, who could fill it for good. */
enum pkcs11_rc __wrap_check_created_attrs_against_token(struct pkcs11_session *session,
                                                        struct obj_attrs *attributes)
{
    bool has_owner = session->token->db_main->flags & PKCS11_CKFT_PROTECTED_AUTHENTICATION_PATH;

    if (has_owner && pkcs11_session_is_public(session) && get_bool(attributes, PKCS11_CKA_TOKEN))
        return PKCS11_CKR_USER_NOT_LOGGED_IN;
    return __real_check_created_attrs_against_token(session, attributes);
}
