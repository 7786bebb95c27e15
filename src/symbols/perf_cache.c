#include "symbols/perf_cache.h"

#include "base/buffer.h"
#include "symbols/user/root_path.h"

int open_in_perf_cache(const char *sysroot, const char *build_id, const char *name)
{
	const char *home = getenv("HOME");
	const char *folders[] = {sysroot, getenv("PERF_BUILDID_DIR"),
				 home ? TEXT("%s/.debug", home) : NULL};
	size_t digits = strspn(build_id, "0123456789abcdef");
	int fd = -1;

	for (size_t i = 0; fd < 0 && digits > 2 && !build_id[digits] && i < COUNT_OF(folders); i++)
		if (folders[i] && *folders[i])
			fd = open_under_root(NULL, TEXT("%s/.build-id/%.2s/%.38s/%s", folders[i],
							build_id, build_id + 2, name));
	return fd;
}
