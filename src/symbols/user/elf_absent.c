/* Stands in for elf_file.c in a build without elfutils. */
#include "symbols/user/elf_file.h"

struct elf_file *elf_file_open(const char *root, const char *path, struct error *err)
{
	error_set(err, false, 0,
		  "cannot read %s: this ktr was built without elfutils\n"
		  "Install libdw-dev, and build it again with -Delf=enabled.",
		  path);
	return NULL;
}

int open_for_elf(const char *root, const char *path, struct error *err)
{
	elf_file_open(root, path, err);
	return -1;
}

void elf_file_close(struct elf_file *file)
{
}
