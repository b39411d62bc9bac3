/* Calls the locker from Linux: `locker keep TEXT`, `locker check TEXT` or `locker random`. */
#define _DEFAULT_SOURCE
#include <ravelin_doorbell.h>

#define KEEP RAVELIN_FUNCTION(RAVELIN_FIRST_USER_SERVICE, 0)
#define CHECK RAVELIN_FUNCTION(RAVELIN_FIRST_USER_SERVICE, 1)
#define RANDOM RAVELIN_FUNCTION(RAVELIN_FIRST_USER_SERVICE, 3)

int main(int count, char **words)
{
    struct ravelin_doorbell doorbell;
    uint64_t results[3];
    int status;

    if (ravelin_open(&doorbell) != 0) {
        perror("locker: cannot reach the hypervisor");
        return 3;
    }
    if (count == 3 && strcmp(words[1], "keep") == 0) {
        status = ravelin_exchange(&doorbell, KEEP, words[2], strlen(words[2]), NULL, 0, NULL);
    } else if (count == 3 && strcmp(words[1], "check") == 0) {
        status = ravelin_exchange(&doorbell, CHECK, words[2], strlen(words[2]), NULL, 0, results);
        if (status == 0)
            puts(results[0] ? "right" : "wrong");
    } else if (count == 2 && strcmp(words[1], "random") == 0) {
        while ((status = ravelin_call(&doorbell, RANDOM, NULL, 0, results)) == RAVELIN_BUSY)
            usleep(1000);
        if (status == 0)
            printf("%08x\n", (unsigned)results[0]);
    } else {
        fputs("usage: locker keep TEXT | check TEXT | random\n", stderr);
        return 2;
    }
    if (status != 0)
        fprintf(stderr, "locker: the call failed with %d\n", status);
    ravelin_close(&doorbell);
    return status != 0;
}
