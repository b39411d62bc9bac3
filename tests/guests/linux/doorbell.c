/* Uses the doorbell's C header and prints what it saw. Its scenario judges. */
#define _DEFAULT_SOURCE
#include <ravelin_doorbell.h>
#include <sys/wait.h>

#define VERSION RAVELIN_FUNCTION(0, 0)
#define STATUS RAVELIN_FUNCTION(0, 1)
#define UBERAPP RAVELIN_FUNCTION(0, 2)
#define UBERAPP_STATUS_SIZE 24

static struct ravelin_doorbell doorbell;
static char buffer[RAVELIN_BUFFER_SIZE + 1];

static int fetch_name(uint64_t index, char *name)
{
    memset(name, 0, UBERAPP_STATUS_SIZE);
    return ravelin_exchange(&doorbell, UBERAPP, name, UBERAPP_STATUS_SIZE, &index, 1, NULL);
}

/* Two processes ask different questions at once. Returns 1 if either gets a wrong answer. */
static int race(void)
{
    char names[2][UBERAPP_STATUS_SIZE];
    int wrong = fetch_name(0, names[0]) || fetch_name(1, names[1]), status = 0;
    int is_child = fork() == 0;
    ravelin_close(&doorbell);
    wrong |= ravelin_open(&doorbell) != 0;
    for (int round = 0; round < 2000 && !wrong; round++)
        wrong = fetch_name(is_child, buffer) != 0 || strcmp(buffer, names[is_child]) != 0;
    if (is_child)
        _exit(wrong);
    wait(&status);
    return wrong || status != 0;
}

int main(void)
{
    uint64_t results[3] = {0}, seven[7] = {0};
    if (ravelin_open(&doorbell) != 0) {
        perror("ravelin_open");
        return 1;
    }
    int status = ravelin_call(&doorbell, VERSION, NULL, 0, results);
    printf("c version: %d %d\n", status, (int)results[0]);
    printf("c unknown: %d\n", ravelin_call(&doorbell, RAVELIN_FUNCTION(0x90, 0), NULL, 0, NULL));
    printf("c seven: %d\n", ravelin_call(&doorbell, VERSION, seven, 7, NULL));
    printf("c short: %d\n", ravelin_exchange(&doorbell, STATUS, buffer, 3, NULL, 0, NULL));
    printf("c long: %d\n", ravelin_exchange(&doorbell, STATUS, buffer, sizeof buffer, NULL, 0, NULL));

    /* At an odd address, and of the longest odd length. The reply fills only its start. */
    memset(buffer, 'x', sizeof buffer);
    status = ravelin_exchange(&doorbell, STATUS, buffer + 1, RAVELIN_BUFFER_SIZE - 1, NULL, 0, NULL);
    printf("c release: %d %.16s %.2s\n", status, buffer + 1, buffer + RAVELIN_BUFFER_SIZE - 1);
    printf("c race: %d\n", race());
    return 0;
}
