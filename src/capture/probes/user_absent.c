/* Stands in for the user_*.c files in a build without elfutils, where no binary can be opened. */
#include "capture/probes/probes.h"
#include "capture/probes/user_sites.h"

static int refuse(const char *binary, struct error *err)
{
	elf_file_close(elf_file_open(NULL, binary, err));
	return -1;
}

int add_user_sites(struct sites *sites, const struct probe_spec *spec,
		   const struct binary_search *search, bool force, struct error *err)
{
	return refuse(spec->object, err);
}

int list_user_functions(const char *binary, const char *pattern, struct buffer *out,
			struct error *err)
{
	return refuse(binary, err);
}

int list_user_names(const char *binary, struct strings *names, struct error *err)
{
	return refuse(binary, err);
}
