// A 32-bit guest that calls the example uberapp with `hvc`, prints registers 0 and 1 after each
// call, and powers off.
	.arch	armv7-a
	.arch_extension virt
	.arm

	.equ	KEEP, 0x86008000
	.equ	CHECK, 0x86008001
	.equ	UNCLAIMED, 0x86009000
	.equ	MINI_UART, 0x3f215040
	.equ	POWER, 0x3f100000
	.equ	PASSWORD, 0x5a000000

	.macro	call function, length
	ldr	r0, =\function
	adr	r1, secret
	mov	r2, #\length
	hvc	#0
	mov	r5, r1
	mov	r1, #' '
	bl	print
	mov	r0, r5
	mov	r1, #'\n'
	bl	print
	.endm

	.macro	power offset, value
	ldr	r0, =PASSWORD | \value
	str	r0, [r4, #\offset]
	.endm

start:	b	main
	.org	0x24
	.word	0x016f2818, 0, end - start	// The zImage header.

	// Register 4 must survive the calls, or nothing is printed.
main:	ldr	r4, =MINI_UART
	call	KEEP, 33
	call	KEEP, 6
	call	CHECK, 6
	call	CHECK, 5
	call	UNCLAIMED, 0
	ldr	r4, =POWER
	power	0x20, 0x555
	power	0x24, 10
	power	0x1c, 0x20
1:	wfi
	b	1b

// Prints r0 in hexadecimal, then the character in r1.
print:	adr	r2, digits
	.rept	8
	ldrb	r3, [r2, r0, lsr #28]
	str	r3, [r4]
	lsl	r0, r0, #4
	.endr
	str	r1, [r4]
	bx	lr

	.ltorg
digits:	.ascii	"0123456789abcdef"
secret:	.ascii	"sesame.."
end:
