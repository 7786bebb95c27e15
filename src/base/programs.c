#include "base/programs.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/util.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

int check_program(const char *path)
{
	struct stat about;

	if (stat(path, &about))
		return -1;
	errno = S_ISDIR(about.st_mode) ? EISDIR : EACCES;
	return S_ISREG(about.st_mode) ? access(path, X_OK) : -1;
}

bool path_folders(struct strings *folders)
{
	for (const char *at = getenv("PATH") ?: DEFAULT_PATH; at;
	     at = strchr(at, ':'), at += !!at) {
		int length = strcspn(at, ":");
		AUTO(free) char *folder = length ? strndup(at, length) : strdup(".");

		if (!folder || !strings_add(folders, folder))
			return false;
	}
	return true;
}

bool find_in_path(const char *name, struct strings *found)
{
	CLEANUP(strings_free) struct strings folders = {0};
	bool ok = path_folders(&folders);

	for (size_t i = 0; ok && i < folders.count; i++) {
		CLEANUP(buffer_free) struct buffer path = {0};

		buffer_printf(&path, "%s/%s", folders.items[i], name);
		ok = check_program(buffer_text(&path)) || strings_add(found, buffer_text(&path));
	}
	return ok;
}
