#include "symbols/user/find_binary.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/programs.h"
#include "symbols/user/imports.h"
#include "symbols/user/root_path.h"

#define DELETED " (deleted)"
#define USUAL_LIBRARY_FOLDERS "/usr/local/lib:/lib64:/usr/lib64:/lib:/usr/lib"

void elf_files_free(struct elf_files *files)
{
	array_each (file, files)
		guarded_elf_close(*file);
	array_free(files);
}

/* Takes `file`, which may be NULL. Whether it is among those found now. */
static bool keep(struct elf_files *found, struct guarded_elf *file)
{
	bool is_known = false;

	if (!file)
		return false;
	array_each (other, found)
		is_known |= guarded_elf_is_same(*other, file);
	if (!is_known && array_add(found, file))
		return true;
	guarded_elf_close(file);
	return is_known;
}

/* "libc" and "c" both name libc.so.6 and libc-2.31.so, but not libcap.so or libc-client.so. */
static bool names_library(const char *name, const char *path)
{
	const char *file = basename(path);

	if (!starts_with(name, "lib") && starts_with(file, "lib"))
		file += strlen("lib");
	if (!starts_with(file, name) || !strstr(file, ".so"))
		return false;
	const char *rest = file + strlen(name);

	return !*rest || starts_with(rest, ".so") ||
	       ((*rest == '-' || *rest == '.') && isdigit((uint8_t)rest[1]));
}

static bool names_mapping(const char *name, const char *path)
{
	if (strchr(name, '/'))
		return !strcmp(name, path);
	return !strcmp(name, basename(path)) || names_library(name, path);
}

/* map_files has the very file that the process runs, even one that was since replaced. */
static bool try_mapping(const char *name, uint32_t pid, char *line, struct elf_files *found)
{
	char root[32], link[96], *path = strchr(line, '/'), *rest;
	uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + !!*rest, &rest, 16);
	struct error ignored;

	if (!path || strlen(rest) < 4 || rest[3] != 'x')
		return false;
	if (ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	if (!names_mapping(name, path))
		return false;
	snprintf(root, sizeof(root), "/proc/%u/root", pid);
	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);

	int fd = open_under_root(NULL, link);

	return keep(found, fd >= 0 ? guarded_elf_adopt(fd, root, path, &ignored)
				   : guarded_elf_open(root, path, &ignored));
}

static void search_process(const char *name, uint32_t pid, struct elf_files *found)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	CLEANUP(strings_free) struct strings lines = {0};
	AUTO(free) char *real = *name != '/' && strchr(name, '/') ? realpath(name, NULL) : NULL;
	struct error ignored;
	bool is_mapped = false;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/maps", pid);
	if (!read_file(path, &maps) && strings_split(&lines, buffer_text(&maps), "\n"))
		array_each (line, &lines)
			is_mapped |= try_mapping(real ? real : name, pid, *line, found);
	snprintf(path, sizeof(path), "/proc/%u/root", pid);
	if (!is_mapped && *name == '/')
		keep(found, guarded_elf_open(path, name, &ignored));
}

static struct guarded_elf *open_real_path(const char *path, struct error *err)
{
	AUTO(free) char *real = realpath(path, NULL);

	return guarded_elf_open(NULL, real ? real : path, err);
}

/* With `machine` not 0, only a file for that machine will do. */
static struct guarded_elf *try_file(const char *folder, const char *name, unsigned machine)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	struct error ignored;

	buffer_printf(&path, "%s/%s", folder, name);
	AUTO(guarded_elf_close)
	struct guarded_elf *file = open_real_path(buffer_text(&path), &ignored);

	return file && (!machine || file->machine == machine) ? take(file) : NULL;
}

/* A script is passed over, as it may well run the next program of its name. */
static struct guarded_elf *find_program(const char *name)
{
	CLEANUP(strings_free) struct strings paths = {0};
	struct guarded_elf *file = NULL;
	struct error ignored;

	if (strchr(name, '/'))
		return open_real_path(name, &ignored);
	if (find_in_path(name, &paths))
		for (size_t i = 0; !file && i < paths.count; i++)
			file = open_real_path(paths.items[i], &ignored);
	return file;
}

static int list_dynamic_strings(struct elf_file *file, struct bytes tag, struct buffer *answer,
				struct error *err)
{
	CLEANUP(strings_free) struct strings values = {0};

	if (!imports_dynamic_strings(file, strtoll(tag.data, NULL, 10), &values))
		return fail_memory(err);
	array_each (value, &values)
		buffer_printf(answer, "%s:", *value);
	return 0;
}

static bool dynamic_strings(struct guarded_elf *program, int tag, struct strings *values)
{
	CLEANUP(buffer_free) struct buffer answer = {0};
	struct error ignored;

	return !guarded_elf_ask(program, list_dynamic_strings, bytes_of(TEXT("%d", tag)), &answer,
				&ignored) &&
	       strings_split(values, buffer_text(&answer), ":");
}

struct library_search {
	const char *name;
	struct guarded_elf *user; /* the program that would load it; may be NULL */
	unsigned machine;
};

static struct guarded_elf *search_folder(const struct library_search *search, const char *folder)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	struct guarded_elf *file = NULL;

	if (search->user && (starts_with(folder, "$ORIGIN") || starts_with(folder, "${ORIGIN}"))) {
		const char *program = search->user->path;

		buffer_add(&path, program, basename(program) - program);
		folder = strchrnul(folder, '/');
	}
	buffer_add_text(&path, folder);

	DIR *entries = opendir(buffer_text(&path));

	if (!entries)
		return NULL;
	for (const struct dirent *entry; !file && (entry = readdir(entries));)
		if (names_library(search->name, entry->d_name))
			file = try_file(buffer_text(&path), entry->d_name, search->machine);
	closedir(entries);
	return file;
}

static struct guarded_elf *search_folders(const struct library_search *search, const char *list)
{
	CLEANUP(strings_free) struct strings folders = {0};
	struct guarded_elf *file = NULL;

	if (list && strings_split(&folders, list, ":"))
		for (size_t i = 0; !file && i < folders.count; i++)
			file = search_folder(search, folders.items[i]);
	return file;
}

static struct guarded_elf *search_dynamic_tag(const struct library_search *search, int tag)
{
	CLEANUP(strings_free) struct strings folders = {0};
	struct guarded_elf *file = NULL;

	if (search->user && dynamic_strings(search->user, tag, &folders))
		for (size_t i = 0; !file && i < folders.count; i++)
			file = search_folder(search, folders.items[i]);
	return file;
}

/* Every layout of the loader's cache ends with its paths, as C strings. */
static struct guarded_elf *search_loader_cache(const struct library_search *search)
{
	CLEANUP(buffer_free) struct buffer cache = {0};
	struct guarded_elf *file = NULL;

	if (read_file("/etc/ld.so.cache", &cache))
		return NULL;
	const char *text = buffer_text(&cache);

	for (size_t at = 0; !file && !cache.failed && at < cache.size; at += strlen(text + at) + 1)
		if (text[at] == '/' && names_library(search->name, text + at))
			file = try_file("", text + at, search->machine);
	return file;
}

/* In the loader's order. */
static struct guarded_elf *find_library(const char *name, const char *command)
{
	AUTO(guarded_elf_close) struct guarded_elf *user = command ? find_program(command) : NULL;
	AUTO(guarded_elf_close)
	struct guarded_elf *self = user ? NULL : find_program("/proc/self/exe");
	CLEANUP(strings_free) struct strings needed = {0};
	struct library_search search = {name, user};

	if (user || self)
		search.machine = (user ? user : self)->machine;
	/* Of several versions, it is the one that the program asks for. */
	if (user && dynamic_strings(user, DT_NEEDED, &needed))
		array_each (library, &needed)
			if (names_library(name, *library))
				search.name = basename(*library);

	struct guarded_elf *file = search_dynamic_tag(&search, DT_RPATH);

	file = file ?: search_folders(&search, getenv("LD_LIBRARY_PATH"));
	file = file ?: search_dynamic_tag(&search, DT_RUNPATH);
	file = file ?: search_loader_cache(&search);
	return file ?: search_folders(&search, USUAL_LIBRARY_FOLDERS);
}

static struct guarded_elf *find_by_short_name(const char *name, const char *command)
{
	struct guarded_elf *file =
		command && !strcmp(basename(command), name) ? find_program(command) : NULL;

	file = file ?: find_program(name);
	file = file ?: find_library(name, command);
	return file ?: try_file(".", name, 0);
}

int find_binary(const char *name, const struct binary_search *search, struct elf_files *found,
		struct error *err)
{
	for (size_t i = 0; search->pids && i < search->pids->count; i++)
		search_process(name, search->pids->items[i], found);
	if (found->count)
		return 0;
	if (strchr(name, '/')) {
		struct guarded_elf *file = open_real_path(name, err);

		return !file ? -1 : keep(found, file) ? 0 : fail_memory(err);
	}
	if (keep(found, find_by_short_name(name, search->command)))
		return 0;
	return fail(err,
		    "found no program or library named %s\n"
		    "Give its path, such as ./%s, or with -P a process that has it loaded.",
		    name, name);
}
