#include "symbols/parser/debuginfod.h"

#include <stdio.h>

#include "base/io.h"
#include "base/units.h"
#include "config.h"
#include "symbols/user/root_path.h"

bool debuginfod_is_wanted(void)
{
	const char *servers = secure_getenv("DEBUGINFOD_URLS");

	return HAVE_DEBUGINFOD && servers && servers[strspn(servers, " ")];
}

#if HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#define FROM(library, function) ((typeof(function) *)dlsym(library, #function))

DEFINE_AUTO(void *, dlclose)

#define LONG_WAIT_NS (2 * NS_PER_S)

struct download {
	const char *name;
	const struct warnings *warnings; /* NULL once they have heard */
	uint64_t began_at;
};

static int explain_wait(debuginfod_client *client, long done, long total)
{
	AUTO(dlclose) void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	struct download *download = FROM(library, debuginfod_get_user_data)(client);

	if (monotonic_ns() - download->began_at >= LONG_WAIT_NS)
		warn(take(download->warnings),
		     "fetching the debug file of %s, since DEBUGINFOD_URLS is set", download->name);
	return 0;
}

/* It brings thirty other libraries, which would slow down the start of every command. */
int debuginfod_fetch(const char *build_id, const char *name, const struct warnings *warnings)
{
	if (!*build_id || build_id[strspn(build_id, "0123456789abcdef")]) {
		errno = ENOENT;
		return -1;
	}
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_NODELETE);
	debuginfod_client *client = library ? FROM(library, debuginfod_begin)() : NULL;
	int fd = -ELIBACC;

	if (client) {
		struct download download = {name, warnings, monotonic_ns()};

		FROM(library, debuginfod_set_user_data)(client, &download);
		FROM(library, debuginfod_set_progressfn)(client, explain_wait);
		fd = FROM(library, debuginfod_find_debuginfo)(client, (const uint8_t *)build_id, 0,
							      NULL);
		FROM(library, debuginfod_end)(client);
	}
	if (library)
		dlclose(library);
	errno = fd < 0 ? -fd : 0;
	return fd < 0 ? -1 : fd;
}
#else
int debuginfod_fetch(const char *build_id, const char *name, const struct warnings *warnings)
{
	errno = ENOSYS;
	return -1;
}
#endif

int lend_or_fetch_elf_file(const char *root, const char *path)
{
	int fd = lend_elf_file(root, path);
	char first[3], rest[128];

	/* The machine's own root is the last place to be tried. */
	if (fd >= 0 || *root || !debuginfod_is_wanted() ||
	    sscanf(path, BUILD_ID_FOLDER "/%2[0-9a-f]/%127[0-9a-f].debug", first, rest) != 2)
		return fd;
	return debuginfod_fetch(TEXT("%s%s", first, rest), path, NULL);
}
