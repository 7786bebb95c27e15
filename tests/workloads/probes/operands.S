/* USDT probes with the operands that compilers write, and some that the kernel cannot fetch. */
.macro probe name, operands
1:	nop
	.pushsection .note.stapsdt, "", %note
	.balign 4
	.4byte 8, 3f - 2f, 3
	.asciz "stapsdt"
2:	.8byte 1b, 0, 0
	.asciz "shop", "\name", "\operands"
3:	.balign 4
	.popsection
.endm

	.text
#ifdef __aarch64__
	probe plain, "-4@x1 8@[sp, 16] 1@[x19] -4@-7 8@xzr"
	probe odd, "8@[x0, x1] 8f@d0 -2@x3"
#else
	probe plain, "-4@%esi 8@16(%rsp) 1@(%r12) -4@$-7 8@$0"
	probe odd, "8@8(%rax,%rbx,4) 8f@%xmm0 -2@%r9w"
#endif
	ret
