/* A 32-bit program without libc, which spends its time in the vDSO's way into the kernel. */
#include <stdint.h>

enum {
	AUX_SYSINFO = 32,
	CALL_EXIT = 1,
	CALL_GETPID = 20,
	CALLS = 500000
};

void spin(const uintptr_t *word);

__asm__(".globl _start\n_start: push %esp\ncall spin");

static void enter(uintptr_t entry, long number)
{
	__asm__ volatile("call *%1" : "+a"(number) : "r"(entry), "b"(0) : "memory");
}

/* The stack begins with argc, the arguments, the environment and the auxiliary vector. */
void spin(const uintptr_t *word)
{
	for (word += *word + 2; *word++;)
		;
	while (*word != AUX_SYSINFO)
		word += 2;
	for (int i = 0; i < CALLS; i++)
		enter(word[1], CALL_GETPID);
	enter(word[1], CALL_EXIT);
}
