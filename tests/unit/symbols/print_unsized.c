/* Prints the address, size and name of each piece of a binary's code that has no size of its own.
 */
#include <inttypes.h>
#include <stdio.h>

#include "symbols/user/elf_file.h"

int main(int count, char **words)
{
	struct error err;
	AUTO(elf_file_close) struct elf_file *file = elf_file_open(NULL, words[count - 1], &err);

	if (!file)
		return 1;
#if HAVE_ELF
	struct elf_symbols all = elf_file_unsized(file);

	for (size_t i = 0; i < all.count; i++)
		printf("%" PRIu64 " %" PRIu64 " %s\n", all.items[i].address, all.items[i].size,
		       all.items[i].name);
#endif
	return 0;
}
