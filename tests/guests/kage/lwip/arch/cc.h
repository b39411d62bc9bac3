/* lwIP's defaults suit GCC and newlib. */
#include <sys/time.h>
