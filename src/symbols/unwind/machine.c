#include "symbols/unwind/machine.h"

#include <elf.h>
#include <stddef.h>

const struct machine machine_x86_64 = {
	.elf_machine = EM_X86_64,
	.register_count = 17,
	.sp = 7,
	.fp = 6,
	.call_pushes = true,
	.code_mask = UINT64_MAX,
	/* ax bx cx dx si di bp sp ip, and after the flags and segments, r8 to r15. */
	.perf_mask = 0xff01ff,
	.from_perf = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15},
};

const struct machine machine_arm64 = {
	.elf_machine = EM_AARCH64,
	.register_count = 33,
	.sp = 31,
	.fp = 29,
	.code_mask = (1ULL << 48) - 1,
	.perf_mask = (1ULL << 33) - 1,
	.from_perf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
		      17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
};

const struct machine *machine_of_host(void)
{
#if defined(__x86_64__) && defined(__LP64__)
	return &machine_x86_64;
#elif defined(__aarch64__)
	return &machine_arm64;
#else
	return NULL;
#endif
}
