#include "symbols/user/call_abi.h"

#include <elf.h>
#include <fnmatch.h>

#include "base/util.h"

/* clang-format off */
static const struct call_abi c_abis[] = {
	{EM_X86_64, 8, 8, 8, true, "sp", "ax", "dx", NULL,
	 {{"di", 5}, {"si", 4}, {"dx", 1}, {"cx", 2}, {"r8", 8}, {"r9", 9}}},
	{EM_AARCH64, 8, 8, 0, true, "sp", "x0", "x1", NULL,
	 {{"x0", 0}, {"x1", 1}, {"x2", 2}, {"x3", 3}, {"x4", 4}, {"x5", 5}, {"x6", 6}, {"x7", 7}}},
	{EM_RISCV, 8, 8, 0, true, "sp", "a0", "a1", NULL,
	 {{"a0", 10}, {"a1", 11}, {"a2", 12}, {"a3", 13}, {"a4", 14}, {"a5", 15}, {"a6", 16},
	  {"a7", 17}}},
	{EM_ARM, 4, 0, 0, true, "sp", "r0", "r1", NULL, {{"r0", 0}, {"r1", 1}, {"r2", 2}, {"r3", 3}}},
	{EM_386, 4, 0, 4, true, "sp", "ax", "dx", NULL},
};

static const struct call_abi go_abis[] = {
	{EM_X86_64, 8, 15, 0, false, "sp", "ax", "bx", "r14",
	 {{"ax", 0}, {"bx", 3}, {"cx", 2}, {"di", 5}, {"si", 4}, {"r8", 8}, {"r9", 9}, {"r10", 10},
	  {"r11", 11}}},
	{EM_AARCH64, 8, 16, 0, false, "sp", "x0", "x1", "x28",
	 {{"x0", 0}, {"x1", 1}, {"x2", 2}, {"x3", 3}, {"x4", 4}, {"x5", 5}, {"x6", 6}, {"x7", 7},
	  {"x8", 8}, {"x9", 9}, {"x10", 10}, {"x11", 11}, {"x12", 12}, {"x13", 13}, {"x14", 14},
	  {"x15", 15}}},
};

/* A 32-bit x86 kernel is built with -mregparm=3. */
static const struct call_abi i386_kernel_abi =
	{EM_386, 4, 0, 4, true, "sp", "ax", "dx", NULL, {{"ax", 0}, {"dx", 2}, {"cx", 1}}};
/* clang-format on */

static const struct call_abi *find(const struct call_abi *abis, size_t count, unsigned machine)
{
	for (size_t i = 0; i < count; i++)
		if (abis[i].machine == machine)
			return &abis[i];
	return NULL;
}

const struct call_abi *call_abi_of(unsigned machine)
{
	return find(c_abis, COUNT_OF(c_abis), machine);
}

const struct call_abi *call_abi_of_go(unsigned machine)
{
	return find(go_abis, COUNT_OF(go_abis), machine);
}

const struct call_abi *call_abi_of_kernel(const char *machine)
{
	static const struct {
		const char *pattern;
		unsigned machine;
	} names[] = {{"x86_64", EM_X86_64},
		     {"aarch64*", EM_AARCH64},
		     {"riscv64", EM_RISCV},
		     {"arm*", EM_ARM}};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!fnmatch(names[i].pattern, machine, 0))
			return call_abi_of(names[i].machine);
	return fnmatch("i?86", machine, 0) ? NULL : &i386_kernel_abi;
}

size_t call_abi_register_count(const struct call_abi *abi)
{
	size_t count = 0;

	while (abi->arguments[count].name)
		count++;
	return count;
}

struct place call_abi_place(const struct call_abi *abi, size_t index)
{
	size_t registers = call_abi_register_count(abi);

	if (index < registers)
		return (struct place){abi->arguments[index].name};
	if (!abi->has_stack_arguments)
		return (struct place){0};
	return (struct place){abi->stack_pointer, PLACE_MEMORY,
			      (int64_t)(abi->stack_start + (index - registers) * abi->word_size)};
}
