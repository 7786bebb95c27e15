#include "capture/probes/program_files.h"

#include <elf.h>
#include <unistd.h>

#include "base/io.h"
#include "base/programs.h"
#include "capture/perf/proc.h"
#include "symbols/user/imports.h"
#include "symbols/user/root_path.h"

#define SEPARATORS " \t\n;&|()<>\"'`=:!"
#define SCRIPT_START 65536
#define DELETED " (deleted)"

struct lister {
	struct elf_files *files;
	struct strings tried; /* names and words */
	struct map inodes;    /* of the mappings that were tried */
	bool out_of_memory;
};

static bool is_new(struct lister *lister, const char *name)
{
	if (strings_contain(&lister->tried, name))
		return false;
	lister->out_of_memory |= !strings_add(&lister->tried, name);
	return !lister->out_of_memory;
}

/* The loader has a few functions of the C library's names, for its own use. */
static bool is_wanted(const struct lister *lister, const struct guarded_elf *file)
{
	array_each (known, lister->files)
		if (guarded_elf_is_same(*known, file))
			return false;
	return !starts_with(basename(file->path), "ld-linux");
}

/* False if there is no such ELF file. */
static bool add_binary(struct lister *lister, const char *name, struct binary_search search)
{
	CLEANUP(elf_files_free) struct elf_files found = {0};
	struct error ignored;

	if (find_binary(name, &search, &found, &ignored))
		return false;
	array_each (file, &found) {
		if (!is_wanted(lister, *file))
			continue;
		if (array_add(lister->files, *file))
			*file = NULL;
		else
			lister->out_of_memory = true;
	}
	return true;
}

static int list_libraries(struct elf_file *file, struct bytes question, struct buffer *answer,
			  struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	size_t size;
	const char *image = elf_rawfile(elf_file_elf(file), &size);
	GElf_Phdr segment;

	if (!imports_dynamic_strings(file, DT_NEEDED, &names))
		return fail_memory(err);
	array_each (name, &names)
		buffer_printf(answer, "%s:", *name);
	/* musl's C library is its loader, and is found nowhere else. */
	for (int i = 0; image && gelf_getphdr(elf_file_elf(file), i, &segment); i++)
		if (segment.p_type == PT_INTERP && segment.p_offset < size)
			buffer_add(answer, image + segment.p_offset,
				   strnlen(image + segment.p_offset, size - segment.p_offset));
	return 0;
}

static void add_libraries_of(struct lister *lister, struct guarded_elf *file)
{
	CLEANUP(buffer_free) struct buffer answer = {0};
	CLEANUP(strings_free) struct strings names = {0};
	struct error ignored;

	if (!guarded_elf_ask(file, list_libraries, bytes_of(""), &answer, &ignored))
		lister->out_of_memory |= !strings_split(&names, buffer_text(&answer), ":");
	guarded_elf_rest(file);
	array_each (name, &names)
		if (is_new(lister, TEXT("%u %s", file->machine, *name)))
			add_binary(lister, *name, (struct binary_search){.command = file->path});
}

/* Adds a program, or a library that is to be preloaded. Of a script, gives the start. */
static void add_word(struct lister *lister, const char *word, struct buffer *scripts)
{
	CLEANUP(strings_free) struct strings paths = {0};

	if (*word == '-' || !is_new(lister, word))
		return;
	if (!strchr(word, '/'))
		lister->out_of_memory |= !find_in_path(word, &paths);

	const char *path = paths.count ? paths.items[0] : word;
	bool is_program = strchr(path, '/') && !check_program(path);

	if ((is_program || (starts_with(basename(word), "lib") && strstr(word, ".so"))) &&
	    add_binary(lister, path, (struct binary_search){0}))
		return;
	if (!scripts || !(is_program || ends_with(word, ".sh")))
		return;
	AUTO(close) int fd = open_under_root(NULL, path);
	AUTO(free) char *start = malloc(SCRIPT_START);
	ssize_t size = start && fd >= 0 ? read_all(fd, start, SCRIPT_START) : 0;

	if (size > 0)
		buffer_printf(scripts, "%.*s\n", (int)size, start);
}

static void add_words(struct lister *lister, const char *text, struct buffer *scripts)
{
	CLEANUP(strings_free) struct strings words = {0};

	lister->out_of_memory |= !strings_split(&words, text, SEPARATORS);
	array_each (word, &words)
		add_word(lister, *word, scripts);
}

/* Probes cannot be added to a program as it execs, so a wrapper's words say what may come. */
static void add_command(struct lister *lister, char *const *command)
{
	CLEANUP(buffer_free) struct buffer scripts = {0};

	for (char *const *word = command; *word; word++) {
		add_word(lister, *word, &scripts);
		add_words(lister, *word, &scripts);
	}
	add_words(lister, getenv("LD_PRELOAD") ?: "", NULL);
	add_words(lister, buffer_text(&scripts), NULL);
	for (size_t i = 0; i < lister->files->count; i++)
		add_libraries_of(lister, lister->files->items[i]);
}

static void add_process(struct lister *lister, uint32_t process)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	char *rest;

	if (!proc_read((pid_t)process, "maps", &maps) || !*buffer_text(&maps))
		return;
	for (char *line = strtok_r(maps.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct mapped_file file;

		if (ends_with(line, DELETED))
			line[strlen(line) - strlen(DELETED)] = '\0';
		if (!proc_parse_mapping(line, &file) || *file.path != '/')
			continue;
		uint64_t key = file.inode ^ file.device << 40;

		if (!map_get(&lister->inodes, key) &&
		    add_binary(lister, file.path,
			       (struct binary_search){&(struct ids){&process, 1}}))
			lister->out_of_memory |= !map_put(&lister->inodes, key, lister);
	}
}

bool list_program_files(char *const *command, const struct ids *processes, bool wants_libc,
			struct elf_files *files)
{
	struct lister lister = {files};

	if (command)
		add_command(&lister, command);
	array_each (process, processes)
		add_process(&lister, *process);
	if (wants_libc || (!command && !processes->count))
		add_binary(&lister, "libc", (struct binary_search){0});
	strings_free(&lister.tried);
	map_free(&lister.inodes);
	return !lister.out_of_memory;
}
