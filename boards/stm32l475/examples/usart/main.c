/* An interrupt-driven USART driver, all of it hardened. It echoes lines in capitals, until "quit". */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "stm32l475xx.h"
#include "stream_buffer.h"
#include "task.h"

static StreamBufferHandle_t received, to_send;

/* The name is all that it takes: the kernel's dispatcher calls it. */
void USART1_IRQHandler(void)
{
    BaseType_t woken = pdFALSE;
    uint8_t byte;
    if (USART1->ISR & USART_ISR_ORE)
        USART1->ICR = USART_ICR_ORECF;
    if (USART1->ISR & USART_ISR_RXNE) {
        byte = (uint8_t)USART1->RDR;
        xStreamBufferSendFromISR(received, &byte, 1, &woken);
        if (xStreamBufferIsFull(received))
            USART1->CR1 &= ~USART_CR1_RXNEIE;
    }
    if ((USART1->CR1 & USART_CR1_TXEIE) && (USART1->ISR & USART_ISR_TXE)) {
        if (xStreamBufferReceiveFromISR(to_send, &byte, 1, &woken))
            USART1->TDR = byte;
        else
            USART1->CR1 &= ~USART_CR1_TXEIE;
    }
    portYIELD_FROM_ISR(woken);
}

static void turn_on(uint32_t bits)
{
    taskENTER_CRITICAL();
    USART1->CR1 |= bits;
    taskEXIT_CRITICAL();
}

static char usart_read(void)
{
    char byte;
    xStreamBufferReceive(received, &byte, 1, portMAX_DELAY);
    turn_on(USART_CR1_RXNEIE);
    return byte;
}

static void usart_write(const char *text)
{
    for (; *text; text++) {
        xStreamBufferSend(to_send, text, 1, portMAX_DELAY);
        turn_on(USART_CR1_TXEIE);
    }
}

static void echo(void *unused)
{
    (void)unused;
    char line[80], byte;
    turn_on(USART_CR1_RE | USART_CR1_RXNEIE);
    usart_write("type a line, or quit\n");
    do {
        size_t length = 0;
        while ((byte = usart_read()) != '\n' && byte != '\r')
            if (length < sizeof line - 1)
                line[length++] = (char)toupper((unsigned char)byte);
        line[length] = 0;
        usart_write(line);
        usart_write("\n");
    } while (strcmp(line, "QUIT") != 0);
    while (!xStreamBufferIsEmpty(to_send))
        vTaskDelay(1);
    exit(0);
}

int main(void)
{
    received = xStreamBufferCreate(256, 1);
    to_send = xStreamBufferCreate(64, 1);
    NVIC_SetPriority(USART1_IRQn, 6);
    NVIC_EnableIRQ(USART1_IRQn);
    xTaskCreate(echo, "echo", 256, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
