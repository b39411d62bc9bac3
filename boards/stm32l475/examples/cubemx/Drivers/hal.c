#include "hal.h"

#include "stm32l4xx.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021008)
#define RCC_PLLCFGR REGISTER(0x4002100c)
#define RCC_APB2ENR REGISTER(0x40021060)
#define PWR_CR1 REGISTER(0x40007000)
#define FLASH_ACR REGISTER(0x40022000)
#define SYSCFG_EXTICR4 REGISTER(0x40010014)
#define EXTI_IMR1 REGISTER(0x40010400)
#define EXTI_FTSR1 REGISTER(0x4001040c)
#define EXTI_PR1 REGISTER(0x40010414)
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define SYST_CVR REGISTER(0xe000e018)

#define PLL_ON (1u << 24)
#define PLL_READY (1u << 25)
#define BUTTON (1u << 13)

enum { FROM_MSI = 0, FROM_PLL = 3 };

static volatile uint32_t milliseconds_passed;

void HAL_Init(void)
{
    SYST_RVR = SystemCoreClock / 1000 - 1;
    SYST_CVR = 0;
    SYST_CSR = 7;
}

void HAL_IncTick(void) { milliseconds_passed++; }

uint32_t HAL_GetTick(void) { return milliseconds_passed; }

void HAL_Delay(uint32_t milliseconds)
{
    for (uint32_t start = HAL_GetTick(); HAL_GetTick() - start < milliseconds;)
        __WFI();
}

static void run_from(uint32_t source)
{
    RCC_CFGR = source;
    while ((RCC_CFGR >> 2 & 3) != source)
        continue;
}

void HAL_SetClock(uint32_t megahertz)
{
    run_from(FROM_MSI);
    RCC_CR &= ~PLL_ON;
    while (RCC_CR & PLL_READY)
        continue;
    PWR_CR1 = 1 << 9;
    FLASH_ACR = (FLASH_ACR & ~7u) | (megahertz - 1) / 16;
    /* MSI's 4 MHz, times N, over two. */
    RCC_PLLCFGR = 1 << 24 | megahertz / 2 << 8 | 1;
    RCC_CR |= PLL_ON;
    while (!(RCC_CR & PLL_READY))
        continue;
    run_from(FROM_PLL);
    SystemCoreClock = megahertz * 1000000;
    HAL_Init();
}

void HAL_WatchButton(void)
{
    RCC_APB2ENR |= 1;
    GPIOC->MODER &= ~(3u << 26);
    SYSCFG_EXTICR4 = 2 << 4;
    EXTI_FTSR1 |= BUTTON;
    EXTI_IMR1 |= BUTTON;
    NVIC_SetPriority(EXTI15_10_IRQn, 5);
    NVIC_EnableIRQ(EXTI15_10_IRQn);
}

void HAL_ClearButton(void) { EXTI_PR1 = BUTTON; }
