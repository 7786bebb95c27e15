/* Assembly without .size, whose loops start at its first instruction. */
#include "../spin.h"

asm(".text\n"
    ".globl asm_func\n.type asm_func,@function\nasm_func: dec %rdi\n jnz asm_func\n ret\n"
    ".globl asm_notype\nasm_notype: dec %rdi\n jnz asm_notype\n ret\n");
void asm_func(long), asm_notype(long);

int main(void)
{
	FOR_MS (200)
		asm_func(1000000);
	FOR_MS (400)
		asm_notype(1000000);
}
