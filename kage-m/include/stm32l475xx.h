/* The STM32L475's interrupts and commonest registers, and CMSIS's core functions as checked calls. */
#ifndef KAGE_STM32L475XX_H
#define KAGE_STM32L475XX_H

#include <stdint.h>

/* Lines 78 and 79 have no device. The first is free for software, and the second runs the hooks. */
typedef enum {
    WWDG_IRQn = 0,
    PVD_PVM_IRQn = 1,
    TAMP_STAMP_IRQn = 2,
    RTC_WKUP_IRQn = 3,
    FLASH_IRQn = 4,
    RCC_IRQn = 5,
    EXTI0_IRQn = 6,
    EXTI1_IRQn = 7,
    EXTI2_IRQn = 8,
    EXTI3_IRQn = 9,
    EXTI4_IRQn = 10,
    DMA1_Channel1_IRQn = 11,
    DMA1_Channel2_IRQn = 12,
    DMA1_Channel3_IRQn = 13,
    DMA1_Channel4_IRQn = 14,
    DMA1_Channel5_IRQn = 15,
    DMA1_Channel6_IRQn = 16,
    DMA1_Channel7_IRQn = 17,
    ADC1_2_IRQn = 18,
    CAN1_TX_IRQn = 19,
    CAN1_RX0_IRQn = 20,
    CAN1_RX1_IRQn = 21,
    CAN1_SCE_IRQn = 22,
    EXTI9_5_IRQn = 23,
    TIM1_BRK_TIM15_IRQn = 24,
    TIM1_UP_TIM16_IRQn = 25,
    TIM1_TRG_COM_TIM17_IRQn = 26,
    TIM1_CC_IRQn = 27,
    TIM2_IRQn = 28,
    TIM3_IRQn = 29,
    TIM4_IRQn = 30,
    I2C1_EV_IRQn = 31,
    I2C1_ER_IRQn = 32,
    I2C2_EV_IRQn = 33,
    I2C2_ER_IRQn = 34,
    SPI1_IRQn = 35,
    SPI2_IRQn = 36,
    USART1_IRQn = 37,
    USART2_IRQn = 38,
    USART3_IRQn = 39,
    EXTI15_10_IRQn = 40,
    RTC_Alarm_IRQn = 41,
    DFSDM1_FLT3_IRQn = 42,
    TIM8_BRK_IRQn = 43,
    TIM8_UP_IRQn = 44,
    TIM8_TRG_COM_IRQn = 45,
    TIM8_CC_IRQn = 46,
    ADC3_IRQn = 47,
    FMC_IRQn = 48,
    SDMMC1_IRQn = 49,
    TIM5_IRQn = 50,
    SPI3_IRQn = 51,
    UART4_IRQn = 52,
    UART5_IRQn = 53,
    TIM6_DAC_IRQn = 54,
    TIM7_IRQn = 55,
    DMA2_Channel1_IRQn = 56,
    DMA2_Channel2_IRQn = 57,
    DMA2_Channel3_IRQn = 58,
    DMA2_Channel4_IRQn = 59,
    DMA2_Channel5_IRQn = 60,
    DFSDM1_FLT0_IRQn = 61,
    DFSDM1_FLT1_IRQn = 62,
    DFSDM1_FLT2_IRQn = 63,
    COMP_IRQn = 64,
    LPTIM1_IRQn = 65,
    LPTIM2_IRQn = 66,
    OTG_FS_IRQn = 67,
    DMA2_Channel6_IRQn = 68,
    DMA2_Channel7_IRQn = 69,
    LPUART1_IRQn = 70,
    QUADSPI_IRQn = 71,
    I2C3_EV_IRQn = 72,
    I2C3_ER_IRQn = 73,
    SAI1_IRQn = 74,
    SAI2_IRQn = 75,
    SWPMI1_IRQn = 76,
    TSC_IRQn = 77,
    Software_IRQn = 78,
    TickHook_IRQn = 79,
    RNG_IRQn = 80,
    FPU_IRQn = 81,
} IRQn_Type;

#include "cmsis_nvic_virtual.h"

#define __NVIC_PRIO_BITS 4
#define __IO volatile

KAGE_BEGIN_C
extern uint32_t SystemCoreClock;
KAGE_END_C

#define __get_IPSR() KAGE_READ_SPECIAL("ipsr")
#define __get_CONTROL() KAGE_READ_SPECIAL("control")
#define __get_MSP() KAGE_READ_SPECIAL("msp")
#define __get_PSP() KAGE_READ_SPECIAL("psp")
#define __NOP() __asm__ volatile("nop")
#define __WFI() __asm__ volatile("wfi" ::: "memory")
#define __WFE() __asm__ volatile("wfe" ::: "memory")
#define __SEV() __asm__ volatile("sev")
#define __DMB() __asm__ volatile("dmb" ::: "memory")
#define __DSB() __asm__ volatile("dsb" ::: "memory")
#define __ISB() __asm__ volatile("isb" ::: "memory")

typedef struct {
    __IO uint32_t CR1, CR2, CR3, BRR, GTPR, RTOR, RQR, ISR, ICR, RDR, TDR;
} USART_TypeDef;

#define USART1 ((USART_TypeDef *)0x40013800)
#define USART2 ((USART_TypeDef *)0x40004400)
#define USART3 ((USART_TypeDef *)0x40004800)
#define UART4 ((USART_TypeDef *)0x40004c00)
#define UART5 ((USART_TypeDef *)0x40005000)
#define LPUART1 ((USART_TypeDef *)0x40008000)

#define USART_CR1_UE (1u << 0)
#define USART_CR1_RE (1u << 2)
#define USART_CR1_TE (1u << 3)
#define USART_CR1_RXNEIE (1u << 5)
#define USART_CR1_TCIE (1u << 6)
#define USART_CR1_TXEIE (1u << 7)
#define USART_ISR_ORE (1u << 3)
#define USART_ISR_RXNE (1u << 5)
#define USART_ISR_TC (1u << 6)
#define USART_ISR_TXE (1u << 7)
#define USART_ICR_ORECF (1u << 3)

typedef struct {
    __IO uint32_t MODER, OTYPER, OSPEEDR, PUPDR, IDR, ODR, BSRR, LCKR, AFR[2], BRR, ASCR;
} GPIO_TypeDef;

#define GPIOA ((GPIO_TypeDef *)0x48000000)
#define GPIOB ((GPIO_TypeDef *)0x48000400)
#define GPIOC ((GPIO_TypeDef *)0x48000800)
#define GPIOD ((GPIO_TypeDef *)0x48000c00)
#define GPIOE ((GPIO_TypeDef *)0x48001000)
#define GPIOF ((GPIO_TypeDef *)0x48001400)
#define GPIOG ((GPIO_TypeDef *)0x48001800)
#define GPIOH ((GPIO_TypeDef *)0x48001c00)

/* A DMA transfer. The kernel checks both ends before it starts. */
typedef struct {
    uint32_t CCR, CNDTR;
    const volatile void *CPAR, *CMAR;
    uint32_t request; /* the channel's field of DMA_CSELR */
} DMA_Transfer;

#define DMA_CCR_TCIE (1u << 1)
#define DMA_CCR_HTIE (1u << 2)
#define DMA_CCR_TEIE (1u << 3)
#define DMA_CCR_DIR (1u << 4)
#define DMA_CCR_CIRC (1u << 5)
#define DMA_CCR_PINC (1u << 6)
#define DMA_CCR_MINC (1u << 7)
#define DMA_CCR_PSIZE_0 (1u << 8)
#define DMA_CCR_PSIZE_1 (1u << 9)
#define DMA_CCR_MSIZE_0 (1u << 10)
#define DMA_CCR_MSIZE_1 (1u << 11)
#define DMA_CCR_MEM2MEM (1u << 14)
#define DMA_ISR_TCIF1 (1u << 1)
#define DMA_ISR_HTIF1 (1u << 2)
#define DMA_ISR_TEIF1 (1u << 3)

/* Controllers count from 1 to 2, and channels from 1 to 7. */
static inline void DMA_Start(uint32_t controller, uint32_t channel, const DMA_Transfer *transfer)
{
    kage_any_dma_start(controller, channel, transfer);
}

/* Returns and clears the channel's flags, placed as for channel 1. */
static inline uint32_t DMA_TakeFlags(uint32_t controller, uint32_t channel)
{
    return (uint32_t)kage_any_dma_status(controller, channel, 0);
}

/* Stops the channel, and returns how many items were left. */
static inline uint32_t DMA_Abort(uint32_t controller, uint32_t channel)
{
    return (uint32_t)(kage_any_dma_status(controller, channel, 1) >> 32);
}

#endif
