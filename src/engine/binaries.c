#include "engine/binaries.h"

#include "config.h"
#include "frames/kernel_image.h"
#include "symbols/perf_cache.h"

#define SYSROOT_HINT "--sysroot DIR looks for the recorded one under DIR."

/* What is known of one function. */
struct function_code {
	struct binary *binary;
	const char *problem;
	struct map *places; /* by address, each a pointer that may be NULL */
};

struct binaries {
	struct map *by_object; /* by path and build id */
	struct map *by_function;
	struct binary kernel;
	struct parser parser;
};

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	parser_close(&binaries->parser);
	map_each (slot, binaries->by_object)
		binary_file_close(&((struct binary *)slot->value)->file);
	binary_file_close(&binaries->kernel.file);
}

static void refuse(struct binary *binary, const char *problem)
{
	binary_file_close(&binary->file);
	binary->problem = problem;
}

/* False if there is no such file. */
static bool try_path(struct analysis *analysis, struct binary *binary, const char *root,
		     const char *path, const struct ktr_function *function)
{
	struct arena *arena = &analysis->arena;
	struct error why;

	*binary = (struct binary){.path = arena_format(arena, "%s%s", root ?: "", path)};
	if (binary_file_open(&binary->file, &analysis->binaries->parser, root, path, &why)) {
		refuse(binary, arena_format(arena, "%s\n" SYSROOT_HINT, why.message));
		return false;
	}
	const char *id = arena_intern(arena, bytes_of(binary->file.layout.build_id));

	binary->is_unverified = !*function->build_id;
	if (id != function->build_id)
		refuse(binary,
		       arena_format(
			       arena,
			       "%s is not the build that was recorded: its build id is %s, and "
			       "the trace's %s\n" SYSROOT_HINT,
			       binary->path, *id ? id : "missing",
			       *function->build_id ? function->build_id : "is missing"));
	return true;
}

static void try_perf_cache(struct analysis *analysis, struct binary *binary,
			   const struct ktr_function *function)
{
	int fd = open_in_perf_cache(analysis->options.sysroot, function->build_id, "elf");
	struct binary copy = {.path = function->path};
	struct error ignored;

	if (fd < 0 || binary_file_adopt(&copy.file, &analysis->binaries->parser, fd, NULL,
					function->path, &ignored))
		return;
	if (!strcmp(copy.file.layout.build_id, function->build_id))
		*binary = copy;
	else
		binary_file_close(&copy.file);
}

/* Under --sysroot, then directly in it, then where it was. A wrong file tells more than none. */
static void open_object(struct analysis *analysis, struct binary *binary,
			const struct ktr_function *function)
{
	const char *root = analysis->options.sysroot;
	const char *const places[][2] = {{root, function->path},
					 {root, strrchr(function->path, '/')},
					 {NULL, function->path}};
	bool has_found = false;

	for (size_t i = root ? 0 : 2; i < COUNT_OF(places) && !binary->file.parser; i++) {
		struct binary tried;
		bool exists = try_path(analysis, &tried, places[i][0], places[i][1], function);

		if (!tried.problem || !binary->path || (exists && !has_found))
			*binary = tried;
		has_found |= exists;
	}
	if (HAVE_READER && !binary->file.parser)
		try_perf_cache(analysis, binary, function);
}

static void open_kernel(struct analysis *analysis, struct binary *binary)
{
	struct arena *arena = &analysis->arena;
	struct error why;

	binary->path = analysis->options.vmlinux;
	if (binary_file_open(&binary->file, &analysis->binaries->parser, NULL, binary->path,
			     &why) ||
	    find_kernel_slide(analysis->model.meta, &binary->file, &binary->slide, NULL, &why))
		refuse(binary, arena_format(arena, "%s", why.message));
}

/* NULL unless the function is of a kind that no file holds. */
static const char *why_no_file(const struct analysis *analysis, const struct ktr_function *function)
{
	if (!function->in_kernel)
		return *function->path == '/' ? NULL : "is not code from a file";
	if (strcmp(function->object, "[kernel]") != 0)
		return "is in a kernel module, whose code ktr does not read";
	return analysis->options.vmlinux
		       ? NULL
		       : "is in the kernel\nGive that kernel's uncompressed image with --vmlinux FILE.";
}

static struct binary *open_binary(struct analysis *analysis, const struct ktr_function *function)
{
	struct arena *arena = &analysis->arena;
	const char *key = arena_format(arena, "%s %s", function->build_id, function->path);
	struct binary *binary = function->in_kernel
					? &analysis->binaries->kernel
					: arena_map_at(arena, analysis->binaries->by_object,
						       (uintptr_t)key, sizeof(*binary));

	if (!binary->path && function->in_kernel)
		open_kernel(analysis, binary);
	else if (!binary->path)
		open_object(analysis, binary, function);
	return binary;
}

static void give_up(struct analysis *analysis, struct binary *binary, const struct error *why)
{
	refuse(binary,
	       arena_format(&analysis->arena, "cannot read %s: %s", binary->path, why->message));
}

/* Returns its size, or 0 if the binary has no function there, or one of another name. */
static uint64_t measure(struct analysis *analysis, struct binary *binary,
			const struct ktr_function *function, bool checks_name)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	struct error why;
	uint64_t size = 0;

	if (binary_file_function(&binary->file, function->address - binary->slide, &name, &size,
				 &why))
		give_up(analysis, binary, &why);
	return checks_name && name.size && strcmp(buffer_text(&name), function->name) != 0 ? 0
											   : size;
}

static const char *find_problem(struct analysis *analysis, struct function_code *code,
				const struct ktr_function *function)
{
	const char *why = why_no_file(analysis, function);

	if (why)
		return arena_format(&analysis->arena, "%s %s", function->name, why);
	struct binary *binary = code->binary = open_binary(analysis, function);

	if (binary->problem || !binary->is_unverified || function->is_inlined ||
	    measure(analysis, binary, function, true) || binary->problem)
		return binary->problem;
	return arena_format(
		&analysis->arena,
		"%s is not the build that was recorded: %s lies elsewhere in it\n" SYSROOT_HINT,
		binary->path, function->name);
}

static struct function_code *code_of(struct analysis *analysis, const struct ktr_function *function)
{
	struct arena *arena = &analysis->arena;

	if (!analysis->binaries) {
		struct binaries made = {arena_map(arena), arena_map(arena)};

		*(analysis->binaries = arena_new(arena, struct binaries)) = made;
		parser_prepare_for_reports(&analysis->binaries->parser);
	}
	struct function_code *code = arena_map_at(arena, analysis->binaries->by_function,
						  function->number, sizeof(*code));

	if (!code->places) {
		code->places = arena_map(arena);
		code->problem = find_problem(analysis, code, function);
	}
	if (!code->problem)
		code->problem = code->binary->problem;
	return code;
}

const char *binary_problem(struct analysis *analysis, const struct ktr_function *function)
{
	return code_of(analysis, function)->problem;
}

const struct binary *binary_of(struct analysis *analysis, const struct ktr_function *function)
{
	const struct function_code *code = code_of(analysis, function);

	return code->problem ? NULL : code->binary;
}

uint64_t function_size(struct analysis *analysis, const struct ktr_function *function)
{
	struct function_code *code = code_of(analysis, function);

	return code->problem ? 0 : measure(analysis, code->binary, function, false);
}

static const struct ktr_place *keep_place(struct arena *arena, const struct source_place *found,
					  const struct ktr_place *outer)
{
	struct ktr_place place;

	/* Its padding is interned with it. */
	memset(&place, 0, sizeof(place));
	place.file = arena_intern(arena, bytes_of(found->file));
	place.line = found->line;
	place.inlined =
		outer && found->inlined ? arena_intern(arena, bytes_of(found->inlined)) : NULL;
	place.outer = outer;
	return (const void *)arena_intern(arena,
					  (struct bytes){(const char *)&place, sizeof(place)});
}

/* How many of the places lie within an inlined function. */
static int count_within(const struct ktr_function *function, const struct source_place *places,
			int count)
{
	for (int i = 0; i < count; i++)
		if (places[i].inlined && !strcmp(places[i].inlined, function->name))
			return i + 1;
	return 0;
}

const struct ktr_place *place_at(struct analysis *analysis, const struct ktr_function *function,
				 uint64_t address)
{
	struct function_code *code = code_of(analysis, function);
	struct source_place found[MOST_INLINED + 1];
	struct binary *binary = code->binary;
	struct error why;

	if (code->problem || !address)
		return NULL;
	const struct ktr_place **place = map_get(code->places, address);

	if (place)
		return *place;
	place = arena_map_add(&analysis->arena, code->places, address, sizeof(*place));

	int count = parser_places(binary->file.parser, &binary->file.file, address - binary->slide,
				  found, &why);

	if (count < 0)
		give_up(analysis, binary, &why);
	for (int i = function->is_inlined ? count_within(function, found, count) : count; i-- > 0;)
		*place = keep_place(&analysis->arena, &found[i], *place);
	return *place;
}

const struct ktr_place *own_place_at(struct analysis *analysis, const struct ktr_function *function,
				     uint64_t address)
{
	const struct ktr_place *place = place_at(analysis, function, address);

	while (place && place->outer)
		place = place->outer;
	return place;
}
