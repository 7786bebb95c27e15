/* Stands in for binary.c in a build without elfutils, where no file can be open. */
#include "symbols/user/binary.h"

void binary_build_id(const struct elf_file *file, struct buffer *out)
{
}

bool binary_has_function(struct elf_file *file, const char *name, uint64_t address)
{
	return false;
}

size_t binary_places(struct elf_file *file, uint64_t address,
		     struct source_place places[MOST_INLINED])
{
	return 0;
}

uint64_t binary_function_size(struct elf_file *file, uint64_t address)
{
	return 0;
}

int binary_fd(const struct elf_file *file)
{
	return -1;
}
