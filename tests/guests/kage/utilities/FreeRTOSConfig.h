/* The default options, with a stream buffer's reader woken by the program. */
#include_next "FreeRTOSConfig.h"

void note_send(void *buffer);
#define sbSEND_COMPLETED(buffer) note_send(buffer)
