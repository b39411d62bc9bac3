/* A shared library with thread-local variables. */

__thread unsigned shared_tens = 30;
static __thread unsigned hundreds = 400;

unsigned library_sum(void);
unsigned library_sum(void)
{
    hundreds += 100;
    return hundreds + shared_tens;
}
