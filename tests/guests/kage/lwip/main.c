/* Echoes a stream over TCP, and a datagram over UDP, between two tasks. Nothing leaves the device. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "lwip/sockets.h"
#include "lwip/tcpip.h"
#include "task.h"

#define ROUNDS 50

static const struct sockaddr_in address = {sizeof address, AF_INET, PP_HTONS(7), {PP_HTONL(INADDR_LOOPBACK)}, {0}};
#define ADDRESS (const struct sockaddr *)&address, sizeof address

static void echo(void *unused)
{
    (void)unused;
    char bytes[300];
    int listener = lwip_socket(AF_INET, SOCK_STREAM, 0);
    lwip_bind(listener, ADDRESS);
    lwip_listen(listener, 1);
    int peer = lwip_accept(listener, NULL, NULL);
    for (ssize_t size; (size = lwip_read(peer, bytes, sizeof bytes)) > 0;)
        lwip_write(peer, bytes, (size_t)size);
    lwip_close(peer);
    vTaskDelete(NULL);
}

static void ask(void *unused)
{
    (void)unused;
    static uint8_t sent[1000], received[sizeof sent];
    unsigned right = 0;
    int stream = lwip_socket(AF_INET, SOCK_STREAM, 0);
    printf("connect: %d\n", lwip_connect(stream, ADDRESS));
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t at = 0; at < sizeof sent; at++)
            sent[at] = (uint8_t)(at * 7 + round);
        lwip_write(stream, sent, sizeof sent);
        for (ssize_t size = 1, at = 0; size > 0 && at < (ssize_t)sizeof sent; at += size)
            size = lwip_read(stream, received + at, sizeof received - (size_t)at);
        for (size_t at = 0; at < sizeof sent; at++)
            right += sent[at] == received[at];
    }
    lwip_shutdown(stream, SHUT_WR);
    printf("echoed: %u\nend: %d\n", right, (int)lwip_read(stream, received, 1));
    int datagrams = lwip_socket(AF_INET, SOCK_DGRAM, 0);
    lwip_bind(datagrams, ADDRESS);
    lwip_sendto(datagrams, "ping", 5, 0, ADDRESS);
    lwip_read(datagrams, received, sizeof received);
    printf("datagram: %s\n", received);
    exit(0);
}

int main(void)
{
    tcpip_init(NULL, NULL);
    xTaskCreate(echo, "echo", 768, NULL, 2, NULL);
    xTaskCreate(ask, "ask", 768, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
