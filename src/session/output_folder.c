#include "session/output_folder.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/trust.h"
#include "session/output_file.h"

/* Returns the folder `name` within `parent`. */
static int enter(int parent, const char *name, const char *doing, struct error *err)
{
	bool is_new = !mkdirat(parent, name, 0700);
	uid_t user;
	gid_t group;

	if (!is_new && errno != EEXIST && faccessat(parent, name, F_OK, 0))
		return fail_errno(err, "%s", doing);
	/* Another user may have put something else in its place, which must not be given away. */
	AUTO(close)
	int made =
		is_new ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

	if (made >= 0 && find_sudo_caller(&user, &group) && fchown(made, user, group))
		errno = 0; /* a file system without owners refuses */
	return open_by_trusted_links(parent, name, doing, err);
}

int folder_make(const char *path, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	const char *doing = TEXT("cannot write to the folder %s", path);
	struct stat status;

	if (!*path || is_standard_output(path))
		return fail_usage(err, "this format is a folder of files\nName one: -o DIR");
	if (!strings_split(&names, path, "/"))
		return fail_memory(err);
	AUTO(close)
	int folder = open_by_trusted_links(AT_FDCWD, *path == '/' ? "/" : ".", doing, err);

	for (size_t i = 0; folder >= 0 && i < names.count; i++) {
		AUTO(close) int parent = folder;

		folder = enter(parent, names.items[i], doing, err);
	}
	if (folder < 0)
		return -1;
	errno = ENOTDIR;
	return fstat(folder, &status) || !S_ISDIR(status.st_mode) ? fail_errno(err, "%s", doing)
								  : 0;
}

static int list_others(int folder, const char *suffix, const struct strings *names,
		       struct strings *others)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, NULL, alphasort);
	bool has_memory = true;

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (ends_with(name, suffix) && !strings_contain(names, name))
			has_memory &= strings_add(others, name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count >= 0 && has_memory ? 0 : -1;
}

int folder_set_aside_others(const char *path, const char *suffix, const struct strings *names,
			    const struct warnings *warnings, struct error *err)
{
	CLEANUP(strings_free) struct strings others = {0};
	const char *doing = TEXT("cannot list %s", path);
	AUTO(close) int folder = open_by_trusted_links(AT_FDCWD, path, doing, err);
	unsigned backup;

	if (folder < 0)
		return -1;
	if (list_others(folder, suffix, names, &others))
		return fail_errno(err, "%s", doing);
	array_each (name, &others)
		if (!is_own_file(folder, *name) ||
		    rotate(folder, *name, BACKUP_SUFFIXED, &backup) != ROTATION_DONE)
			warn(warnings, "%s also holds %s, which is not of this export", path,
			     *name);
	return 0;
}
