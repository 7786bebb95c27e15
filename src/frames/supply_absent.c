/* Stands in for supply.c in a build without elfutils, where opening a file fails with the reason.
 */
#include "frames/supply.h"
#include "symbols/user/elf_file.h"

int supply_from_sysroot(struct meta *meta, const char *folder, const struct warnings *warnings,
			struct error *err)
{
	return supply_from_vmlinux(meta, folder, warnings, err);
}

int supply_from_vmlinux(struct meta *meta, const char *path, const struct warnings *warnings,
			struct error *err)
{
	elf_file_close(elf_file_open(NULL, path, err));
	return -1;
}

int find_kernel_slide(struct meta *meta, struct elf_file *file, uint64_t *slide,
		      const struct warnings *warnings, struct error *err)
{
	*slide = 0;
	return fail(err, "this ktr was built without elfutils");
}
