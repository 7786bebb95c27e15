#include "capture/members/cgroups.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/io.h"
#include "capture/tasks.h"

/* PROC_CGROUP_INIT_INO, which is part of the kernel's ABI. */
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU
#define DELETED " (deleted)"

struct mount {
	uint32_t hierarchy;
	int rank; /* the higher, the likelier to be the one that services are managed in */
	char root[PATH_MAX], place[PATH_MAX];
};

struct mounts {
	struct mount *items;
	size_t count, capacity;
};

static void mounts_free(struct mounts *mounts)
{
	array_free(mounts);
}

/* mountinfo has "\040" for a blank. */
static void unescape(char to[PATH_MAX], const char *from)
{
	size_t length = 0;

	for (; *from && length < PATH_MAX - 1; from++) {
		bool is_octal = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		to[length++] = is_octal ? (char)strtol(TEXT("%.3s", from + 1), NULL, 8) : *from;
		from += is_octal ? 3 : 0;
	}
	to[length] = '\0';
}

/* `own` has lines of "ID:CONTROLLERS:PATH", and a mount's options name its controllers. */
static bool find_v1_hierarchy(struct bytes own, const char *options, struct mount *mount)
{
	const char *list = TEXT(",%s,", options);

	for (struct bytes line; bytes_next_line(&own, &line);) {
		char *end;

		mount->hierarchy = (uint32_t)strtoul(line.data, &end, 10);
		mount->rank = strstr(list, ",name=systemd,") ? 2 : !!strstr(list, ",cpu,");
		if (mount->hierarchy && *end == ':' &&
		    strstr(list, TEXT(",%.*s,", (int)strcspn(end + 1, ",:"), end + 1)))
			return true;
	}
	return false;
}

/* "ID PARENT DEVICE ROOT PLACE ... - TYPE SOURCE OPTIONS" */
static bool add_mount(struct mounts *mounts, struct bytes line, struct bytes own)
{
	CLEANUP(strings_free) struct strings words = {0};
	AUTO(free) char *text = strndup(line.data, line.size);
	struct mount mount = {UNIFIED_HIERARCHY, 3};

	if (!text || !strings_split(&words, text, " "))
		return false;
	if (words.count < 9 || (!strstr(text, " - cgroup2 ") &&
				!find_v1_hierarchy(own, words.items[words.count - 1], &mount)))
		return true;
	unescape(mount.root, words.items[3]);
	unescape(mount.place, words.items[4]);
	return array_add(mounts, mount);
}

static bool list_mounts(struct mounts *mounts)
{
	static const char type[] = " - cgroup";
	CLEANUP(buffer_free) struct buffer table = {0}, own = {0};

	if (read_file("/proc/self/cgroup", &own) || !*buffer_text(&own) ||
	    read_file("/proc/self/mountinfo", &table))
		return true;
	struct bytes rest = buffer_bytes(&table);

	for (struct bytes line; bytes_next_line(&rest, &line);)
		if (memmem(line.data, line.size, type, strlen(type)) &&
		    !add_mount(mounts, line, buffer_bytes(&own)))
			return false;
	return true;
}

/* What `path` has after `top`, from its slash on; NULL unless it lies within. */
static const char *path_below(const char *path, const char *top)
{
	size_t length = strcmp(top, "/") ? strlen(top) : 0;

	return !strncmp(path, top, length) && (!path[length] || path[length] == '/') ? path + length
										     : NULL;
}

/* If that is a folder of a hierarchy, gives its mount and its path. */
static const struct mount *find_folder(const struct mounts *mounts, const char *folder,
				       struct buffer *path)
{
	AUTO(free) char *real = realpath(folder, NULL);
	const struct mount *found = NULL;
	struct stat about;

	if (!real || stat(real, &about) || !S_ISDIR(about.st_mode))
		return NULL;
	array_each (mount, mounts)
		if (path_below(real, mount->place))
			found = mount;
	if (!found)
		return NULL;
	const char *rest = path_below(real, found->place);

	buffer_printf(path, "%s%s", *rest && !strcmp(found->root, "/") ? "" : found->root, rest);
	return found;
}

static const struct mount *resolve(const struct mounts *mounts, const struct mount *usual,
				   const char *asked, struct buffer *path)
{
	CLEANUP(buffer_free) struct buffer folder = {0};
	const struct mount *mount = find_folder(mounts, asked, path);
	const char *rest = *asked == '/' ? path_below(asked, usual->root) : asked;

	if (mount || !rest || !*asked)
		return mount;
	buffer_printf(&folder, "%s/%s", usual->place, rest);
	return find_folder(mounts, buffer_text(&folder), path);
}

int hierarchy_find(struct hierarchy *hierarchy, const struct strings *asked, struct strings *paths,
		   struct error *err)
{
	CLEANUP(mounts_free) struct mounts mounts = {0};
	const struct mount *usual = NULL;

	if (!list_mounts(&mounts))
		return fail_memory(err);
	array_each (mount, &mounts)
		if (!usual || mount->rank > usual->rank)
			usual = mount;
	*hierarchy = (struct hierarchy){usual, usual ? usual->hierarchy : 0};
	if (!usual && asked->count)
		return fail(err, "--cgroup: no cgroups are mounted here\n"
				 "Run 'mount -t cgroup2 none /sys/fs/cgroup'.");
	for (size_t i = 0; usual && i < asked->count; i++) {
		CLEANUP(buffer_free) struct buffer path = {0};
		const struct mount *mount = resolve(&mounts, usual, asked->items[i], &path);

		if (!mount)
			return fail(err,
				    "there is no cgroup %s\nGive a folder under %s, or a path from "
				    "/proc/PID/cgroup.\nFor a service that is yet to start, give "
				    "the cgroup above its own.",
				    asked->items[i], usual->place);
		if (i && mount->hierarchy != hierarchy->id)
			return fail_usage(err, "--cgroup: %s and %s are in different hierarchies",
					  asked->items[0], asked->items[i]);
		hierarchy->id = mount->hierarchy;
		if (!strings_add(paths, buffer_text(&path)) || path.failed)
			return fail_memory(err);
	}
	return 0;
}

bool cgroup_of_process(const struct hierarchy *hierarchy, pid_t process, struct buffer *path)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	path->size = 0;
	if (!hierarchy->exists || read_file(TEXT("/proc/%d/cgroup", process), &text))
		return false;
	buffer_text(&text);
	struct bytes rest = buffer_bytes(&text);

	for (struct bytes line; !path->size && bytes_next_line(&rest, &line);) {
		const char *start = memchr(line.data, '/', line.size);

		if (start && strtoul(line.data, NULL, 10) == hierarchy->id)
			buffer_add(path, start, (size_t)(line.data + line.size - start));
	}
	if (ends_with(buffer_text(path), DELETED))
		path->size -= strlen(DELETED);
	/* Version 1 has every process that has ended in its root. */
	return path->size &&
	       (hierarchy->id == UNIFIED_HIERARCHY || path->size > 1 || process_is_alive(process));
}

bool cgroup_is_within(const char *path, const struct strings *tops)
{
	array_each (top, tops)
		if (path_below(path, *top))
			return true;
	return false;
}

bool in_cgroup_namespace(void)
{
	struct stat about;

	return !stat("/proc/self/ns/cgroup", &about) && about.st_ino != FIRST_CGROUP_NAMESPACE;
}
