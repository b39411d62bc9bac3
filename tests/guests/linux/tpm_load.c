/* tpm_load DEVICE WORK COUNT: sends a TPM 2.0 one kind of command, COUNT times. */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The parts of commands, in hexadecimal. */
#define PASSWORD "00000009" "40000009" "0000" "00" "0000"
#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define PRIMARY(sensitive, template) "40000001" PASSWORD sensitive template "0000" "00000000"
#define NO_SECRET "0004" "0000" "0000"
#define STORAGE_KEY "001a" "0023000b00030472" "0000" "000600800043" "0010" "00030010" "00000000"
#define SIGNING_KEY "0018" "0023000b00040472" "0000" "0010" "0018000b" "00030010" "00000000"
#define SEALED_DATA "000e" "0008000b00000452" "0000" "0010" "0000"

enum { CREATE_PRIMARY = 0x131, QUOTE = 0x158, SIGN = 0x15d, UNSEAL = 0x15e, FLUSH = 0x165, EXTEND = 0x182 };

struct command {
    unsigned char bytes[256];
    size_t length;
};

static int tpm;

/* `handle` comes before `rest`, unless it is 0. */
static struct command make(unsigned code, unsigned handle, const char *rest)
{
    struct command command = {.length = 0};
    char text[2 * sizeof command.bytes];
    size_t size = 10 + (handle ? 4 : 0) + strlen(rest) / 2;
    sprintf(text, "%04x%08zx%08x%.*x%s", code == FLUSH ? 0x8001 : 0x8002, size, code, handle ? 8 : 0,
            handle, rest);
    for (; command.length < size; command.length++)
        sscanf(text + 2 * command.length, "%2hhx", &command.bytes[command.length]);
    return command;
}

static unsigned word(const unsigned char *at)
{
    return (unsigned)at[0] << 24 | (unsigned)at[1] << 16 | (unsigned)at[2] << 8 | at[3];
}

/* Returns the handle that the response starts with, if it has one. */
static unsigned run(const struct command *command)
{
    static unsigned char response[4096];
    if (write(tpm, command->bytes, command->length) < 0 || read(tpm, response, sizeof response) < 10)
        err(1, "no response");
    if (word(response + 6) != 0)
        errx(1, "command %#x gave %#x", word(command->bytes + 6), word(response + 6));
    return word(response + 10);
}

static unsigned primary(const char *parameters)
{
    struct command command = make(CREATE_PRIMARY, 0, parameters);
    return run(&command);
}

static struct command prepare(const char *work)
{
    if (strcmp(work, "pcr-extend") == 0)
        return make(EXTEND, 16, PASSWORD "00000001" "000b" DIGEST);
    if (strcmp(work, "unseal") == 0)
        return make(UNSEAL, primary(PRIMARY("0024" "0000" "0020" DIGEST, SEALED_DATA)), PASSWORD);
    if (strcmp(work, "sign-ecc") == 0)
        return make(SIGN, primary(PRIMARY(NO_SECRET, SIGNING_KEY)),
                    PASSWORD "0020" DIGEST "0010" "8024400000070000");
    if (strcmp(work, "quote") == 0)
        return make(QUOTE, primary(PRIMARY(NO_SECRET, SIGNING_KEY)),
                    PASSWORD "0020" DIGEST "0010" "00000001000b03ff0000");
    if (strcmp(work, "create-primary-ecc") == 0)
        return make(CREATE_PRIMARY, 0, PRIMARY(NO_SECRET, STORAGE_KEY));
    errx(2, "there is no such work");
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: tpm_load DEVICE WORK COUNT");
    if ((tpm = open(argv[1], O_RDWR)) < 0)
        err(1, "%s", argv[1]);
    struct command command = prepare(argv[2]);
    for (int count = atoi(argv[3]); count > 0; count--) {
        unsigned handle = run(&command);
        if (word(command.bytes + 6) == CREATE_PRIMARY) {
            struct command flush = make(FLUSH, handle, "");
            run(&flush);
        }
    }
    return 0;
}
