/*
 * Spends its time in the stub of a library's tiny(). Some processors take no interrupt at a lone
 * jump, so the stub is made to fault.
 */
#include <stdint.h>
#include <sys/mman.h>

#include "../spin.h"

#define PAGE 4096

void tiny(void);

/* The alignment leaves the stubs on the page before the code. */
__attribute__((aligned(PAGE))) int main(void)
{
	extern char start_of_stubs[] __asm__("_init");

	FOR_MS (400) {
		for (int i = 0; i < 100; i++) {
			madvise(start_of_stubs - (uintptr_t)start_of_stubs % PAGE, PAGE,
				MADV_DONTNEED);
			tiny();
		}
	}
}
