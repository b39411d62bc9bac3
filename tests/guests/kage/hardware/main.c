/* Drives granted peripherals, DMA, flash and a trusted file. */
#include <stdio.h>

#include "Driver_Flash.h"
#include "stm32l475xx.h"

#define EXTI_IMR1 (*(volatile uint32_t *)0x40010400)
#define RCC_CR (*(volatile uint32_t *)0x40021000)
#define RCC_PLLSAI1CFGR (*(volatile uint32_t *)0x40021010)
#define RCC_CCIPR (*(volatile uint32_t *)0x40021088)

uint32_t hal_enable_port(uint32_t port, void (*done)(void));

static void done(void) { puts("called back"); }

int main(void)
{
    static uint8_t received[16];
    uint32_t (*volatile enable)(uint32_t, void (*)(void)) = hal_enable_port;
    printf("clock: %lu\n", hal_enable_port(2, done) + enable(3, done));

    /* Four windows of peripherals, through two MPU regions. */
    for (uint32_t round = 1; round <= 2; round++) {
        GPIOA->ODR = round;
        USART2->BRR = 0x100 * round;
        EXTI_IMR1 = round;
        USART1->RTOR = round;
        printf("registers: %lx %lx %lx\n", GPIOA->ODR, USART2->BRR, EXTI_IMR1 & 3);
    }

    /* As ST's drivers set bits, here in windows that are not mapped yet. */
    __atomic_fetch_or(&GPIOA->ODR, 0x10, __ATOMIC_RELAXED);
    __atomic_fetch_or(&USART2->BRR, 0x10, __ATOMIC_RELAXED);
    __atomic_fetch_or(&EXTI_IMR1, 0x10, __ATOMIC_RELAXED);
    printf("atomic: %lx %lx %lx\n", GPIOA->ODR, USART2->BRR, EXTI_IMR1 & 0x13);

    /* PLLSAI1 is locked, its Q output is on, and CLK48SEL picks that output. */
    uint32_t pll = RCC_PLLSAI1CFGR, is_selected = RCC_CR >> 27 & pll >> 20 & ((RCC_CCIPR >> 26 & 3) == 1);
    printf("rng: %lu MHz\n", is_selected * 4 * (pll >> 8 & 127) / (2 + 2 * (pll >> 21 & 3)));

    DMA_Start(1, 5, &(DMA_Transfer){DMA_CCR_MINC, sizeof received, &USART1->RDR, received, 2});
    DMA_Abort(1, 5);
    printf("dma: %p\n", (void *)received);

    printf("sectors: %lu\n", Driver_Flash0.GetInfo()->sector_count);
    printf("erase: %ld %ld\n", Driver_Flash0.EraseSector(2048), Driver_Flash0.EraseSector(4096));
    printf("misaligned: %ld\n", Driver_Flash0.ProgramData(4, received, 8));
    /* QEMU's flash reads as zeros and ignores writes, so only zeros read back as written. */
    printf("program: %ld %ld\n", Driver_Flash0.ProgramData(8, received, 16), Driver_Flash0.ProgramData(8, "not zero", 8));
    return 0;
}
