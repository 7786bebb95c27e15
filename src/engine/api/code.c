/* <ktr/code.h>: source lines and instructions. */
#include <sys/stat.h>

#include "base/io.h"
#include "engine/binaries.h"
#include "engine/run.h"
#include "model/stacks/stacks.h"
#include "symbols/user/objdump.h"
#include "symbols/user/root_path.h"

#define LARGEST_SOURCE (64 << 20)
#define LONGEST_LINE 400
#define TAB_WIDTH 4
/* What is shown of code that has no symbol, and so no known end. */
#define NAMELESS_SIZE 64

struct source_text {
	ARRAY(struct bytes) lines;
};

const char *ktr_binary_problem(struct ktr_run *run, const struct ktr_function *function)
{
	return binary_problem(run->analysis, function);
}

const struct ktr_place *ktr_place_at(struct ktr_run *run, const struct ktr_function *function,
				     uint64_t address)
{
	return place_at(run->analysis, function, address);
}

const char *ktr_show_place(struct ktr_run *run, const struct ktr_place *place)
{
	const char *slash = strrchr(place->file, '/');

	return ktr_format(run, "%s:%u", slash ? slash + 1 : place->file, place->line);
}

static void note_code(struct ktr_run *run, const struct ktr_function *function)
{
	const struct binary *binary = binary_of(run->analysis, function);
	const char *problem = ktr_binary_problem(run, function);

	if (problem)
		ktr_note(run, "Left out: %.*s.", (int)strcspn(problem, "\n"), problem);
	else if (binary->is_unverified)
		ktr_note(
			run,
			"%s has no build id, so only its symbols show that it is what was recorded.",
			binary->path);
}

size_t ktr_profile_find_code(struct ktr_run *run, struct ktr_profile *profile, const char *name,
			     const struct ktr_function *const **functions)
{
	size_t count = ktr_profile_find(profile, name, functions);
	ARRAY(const struct ktr_function *) readable = {0};

	if (!strcmp(ktr_profile_weight(profile)->name, "calls"))
		ktr_fail(run, "traced calls do not say where in a function its time went\n"
			      "Record with: ktr record --profile");
	for (size_t i = 0; i < count; i++) {
		note_code(run, (*functions)[i]);
		if (!ktr_binary_problem(run, (*functions)[i]))
			*arena_push(run->arena, &readable) = (*functions)[i];
	}
	if (!readable.count)
		ktr_fail(run, "%s", ktr_binary_problem(run, (*functions)[0]));
	*functions = readable.items;
	return readable.count;
}

bool ktr_sample_address(const struct ktr_sample *sample, const struct ktr_function *function,
			uint64_t *address, bool *is_self)
{
	*is_self = true;
	for (size_t i = 0; i < sample->stack->depth; i++) {
		if (sample->stack->frames[i] == function) {
			*address = sample->addresses ? sample->addresses[i] : 0;
			return true;
		}
		*is_self &= sample->stack->frames[i]->is_inlined;
	}
	return false;
}

static void read_source(struct ktr_run *run, const struct binary *binary, const char *path,
			struct source_text *source)
{
	const char *root = run->analysis->options.sysroot;
	CLEANUP(close_at) int fd = open_under_root(root, path);
	struct stat its, binarys;

	if (fd < 0 && root)
		fd = open_under_root(NULL, path);
	if (fd < 0 || fstat(fd, &its) || its.st_size > LARGEST_SOURCE) {
		ktr_note(run, "The source %s is not at hand.", path);
		return;
	}
	char *data = arena_alloc(run->arena, its.st_size);
	ssize_t size = read_all(fd, data, its.st_size);
	struct bytes text = {data, MAX(size, 0)};

	for (struct bytes line; bytes_next_line(&text, &line);)
		*arena_push(run->arena, &source->lines) = line;
	if (!fstat(binary->file.file.fd, &binarys) && its.st_mtime > binarys.st_mtime)
		ktr_note(run, "%s is newer than the binary, so its lines may have moved.", path);
}

static const char *without_tabs(struct arena *arena, struct bytes text)
{
	char plain[LONGEST_LINE + TAB_WIDTH];
	size_t size = 0;

	for (size_t i = 0; i < text.size && size < LONGEST_LINE; i++) {
		size_t width = text.data[i] == '\t' ? TAB_WIDTH - size % TAB_WIDTH : 1;

		memset(plain + size, text.data[i] == '\t' ? ' ' : text.data[i], width);
		size += width;
	}
	while (size && (plain[size - 1] == ' ' || plain[size - 1] == '\r'))
		size--;
	return arena_intern(arena, (struct bytes){plain, size});
}

const char *ktr_source_line(struct ktr_run *run, const struct ktr_function *function,
			    const char *file, uint32_t line)
{
	const struct binary *binary = binary_of(run->analysis, function);
	uintptr_t key = (uintptr_t)arena_intern(run->arena, bytes_of(file));

	if (!binary)
		return NULL;
	if (!run->sources)
		run->sources = arena_map(run->arena);
	struct source_text *source = map_get(run->sources, key);

	if (!source) {
		source = arena_map_add(run->arena, run->sources, key, sizeof(*source));
		read_source(run, binary, file, source);
	}
	return line && line <= source->lines.count
		       ? without_tabs(run->arena, source->lines.items[line - 1])
		       : NULL;
}

static struct bytes listing_of(struct arena *arena, const struct binary *binary, uint64_t start,
			       uint64_t end)
{
	struct buffer listing = {0};

	if (objdump_run(binary->file.file.fd, start, end, &listing, arena->err)) {
		buffer_free(&listing);
		arena_escape(arena);
	}
	struct bytes kept = {arena_intern(arena, buffer_bytes(&listing)), listing.size};

	buffer_free(&listing);
	return kept;
}

size_t ktr_disassemble(struct ktr_run *run, const struct ktr_function *function,
		       const struct ktr_instruction **instructions)
{
	uint64_t size = function->is_inlined ? 0 : function_size(run->analysis, function);
	const struct binary *binary = binary_of(run->analysis, function);
	ARRAY(struct ktr_instruction) found = {0};

	*instructions = NULL;
	if (!binary || function->is_inlined)
		return 0;
	uint64_t start = function->address - binary->slide, address;
	uint64_t end = start + (size ?: NAMELESS_SIZE);
	struct bytes listing = listing_of(run->arena, binary, start, end), text;

	while (objdump_next(&listing, &address, &text)) {
		if (found.count)
			found.items[found.count - 1].size -= end - address;
		*arena_push(run->arena, &found) = (struct ktr_instruction){
			address + binary->slide, end - address, without_tabs(run->arena, text)};
	}
	if (!found.count)
		ktr_fail(run, "objdump finds no code for %s in %s\nA debug file alone holds none.",
			 function->name, binary->path);
	*instructions = found.items;
	return found.count;
}
