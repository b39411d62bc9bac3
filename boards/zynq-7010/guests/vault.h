/* A client of the stock task `vault`. Each partition sees only its own secrets.
 *
 * A request is an operation, the length of a name, the name and any value. An answer is a status
 * and any value. The functions return a status, or a negative TZ_ERROR_ code. */
#ifndef VAULT_H
#define VAULT_H

#include <string.h>

#include "ravelin_tz.h"

enum vault_operation { VAULT_PUT = 1, VAULT_GET = 2, VAULT_REMOVE = 3 };

enum vault_status {
    VAULT_DONE,
    VAULT_NOT_FOUND,
    VAULT_BAD_REQUEST,
    VAULT_FULL,
    VAULT_DAMAGED,          /* or written by another device */
    VAULT_FLASH_FAILED,     /* a change was made in full or not at all */
    VAULT_NO_DEVICE_SECRET, /* the loader was made without --device-secret */
    VAULT_FLASH_IN_USE,     /* the vault's part of the flash holds other data */
    VAULT_TOO_OFTEN,        /* this client has written too much of late: try again later */
};

/* `*length` is the size of `value` on the way in, and for VAULT_GET the secret's on the way out. */
static inline int vault_request(enum vault_operation operation, const char *name, void *value,
                                size_t *length)
{
    uint8_t message[TZ_MAX_MESSAGE];
    size_t name_length = strlen(name), sent = operation == VAULT_PUT ? *length : 0;
    if (name_length > sizeof message - 2 || sent > sizeof message - 2 - name_length)
        return TZ_ERROR_TOO_LONG;
    message[0] = (uint8_t)operation;
    message[1] = (uint8_t)name_length;
    memcpy(message + 2, name, name_length);
    if (sent)
        memcpy(message + 2 + name_length, value, sent);

    tz_handle vault, inbox;
    struct tz_received answer;
    int error;
    if ((error = tz_look_up("vault", &vault)) || (error = tz_look_up("inbox", &inbox)) ||
        (error = tz_send_receive_donate(vault, inbox, message, 2 + name_length + sent, message,
                                        sizeof message, &answer)))
        return error;
    if (answer.length == 0)
        return TZ_ERROR_PEER_FAILED;
    if (operation == VAULT_GET && message[0] == VAULT_DONE) {
        if (answer.length - 1 > *length)
            return TZ_ERROR_TOO_LONG;
        *length = answer.length - 1;
        memcpy(value, message + 1, *length);
    }
    return message[0];
}

static inline int vault_put(const char *name, const void *value, size_t length)
{
    return vault_request(VAULT_PUT, name, (void *)value, &length);
}

static inline int vault_get(const char *name, void *value, size_t *length)
{
    return vault_request(VAULT_GET, name, value, length);
}

static inline int vault_remove(const char *name)
{
    size_t none = 0;
    return vault_request(VAULT_REMOVE, name, NULL, &none);
}

#endif
