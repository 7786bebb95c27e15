/* x86-64 functions that a naive search for return instructions gets wrong. */
	.intel_syntax noprefix
	.text

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

function holds_a_table
	movzx eax, byte ptr [rip + 1f]
	ret
1:	.byte 0xc3, 0xc3
	.size holds_a_table, . - holds_a_table

function hides_a_return
	mov eax, 0xc3c3c3c3
	ret
	.size hides_a_return, . - hides_a_return

function dispatches
	lea rdx, [rip + 3f]
	movsxd rax, dword ptr [rdx + rdi * 4]
	lea rdx, [rdx + rax]
	pxor xmm0, xmm0
	jmp rdx
1:	ret
2:	ret
	.size dispatches, . - dispatches
	.pushsection .rodata
3:	.long 1b - 3b, 2b - 3b
	.popsection

function loops_to_start
	dec edi
	jnz loops_to_start
	ret
	.size loops_to_start, . - loops_to_start

function starts_with_lock
	lock inc dword ptr [rdi]
	ret
	.size starts_with_lock, . - starts_with_lock

function starts_with_vector
	vpor xmm0, xmm0, xmm1
	xor eax, eax
	ret
	.size starts_with_vector, . - starts_with_vector

function falls_through
	xor edi, edi
	.size falls_through, . - falls_through

function switches_stack
	mov rsp, rsi
	ret
	.size switches_stack, . - switches_stack

	.section .note.GNU-stack, "", @progbits
