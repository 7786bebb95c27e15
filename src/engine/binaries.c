#include "engine/binaries.h"

#include "frames/supply.h"
#include "symbols/user/demangle.h"

#define SYSROOT_HINT "--sysroot DIR looks for the recorded one under DIR."

/* What is known of one function. */
struct function_code {
	const struct binary *binary;
	const char *problem;
	struct map *places; /* by address, each a pointer that may be NULL */
};

struct binaries {
	struct map *by_object; /* by path and build id */
	struct map *by_function;
	struct binary kernel;
};

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	map_each (slot, binaries->by_object)
		elf_file_close(((struct binary *)slot->value)->file);
	elf_file_close(binaries->kernel.file);
}

static void refuse(struct binary *binary, const char *problem)
{
	elf_file_close(take(binary->file));
	binary->problem = problem;
}

static const char *build_id_of(struct arena *arena, struct elf_file *file)
{
	CLEANUP(buffer_free) struct buffer id = {0};

	binary_build_id(file, &id);
	return arena_intern(arena, buffer_bytes(&id));
}

/* False if there is no such file. */
static bool try_path(struct arena *arena, struct binary *binary, const char *root, const char *path,
		     const struct ktr_function *function)
{
	struct error why;

	*binary = (struct binary){elf_file_open(root, path, &why),
				  arena_format(arena, "%s%s", root ?: "", path)};
	if (!binary->file) {
		refuse(binary, arena_format(arena, "%s\n" SYSROOT_HINT, why.message));
		return false;
	}
	const char *id = build_id_of(arena, binary->file);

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

/* Under --sysroot, then directly in it, then where it was. A wrong file tells more than none. */
static void open_object(struct analysis *analysis, struct binary *binary,
			const struct ktr_function *function)
{
	const char *root = analysis->options.sysroot;
	const char *const places[][2] = {{root, function->path},
					 {root, strrchr(function->path, '/')},
					 {NULL, function->path}};
	bool has_found = false;

	for (size_t i = root ? 0 : 2; i < COUNT_OF(places) && !binary->file; i++) {
		struct binary tried;
		bool exists =
			try_path(&analysis->arena, &tried, places[i][0], places[i][1], function);

		if (tried.file || !binary->path || (exists && !has_found))
			*binary = tried;
		has_found |= exists;
	}
}

static void open_kernel(struct analysis *analysis, struct binary *binary)
{
	struct arena *arena = &analysis->arena;
	struct error why;

	binary->path = analysis->options.vmlinux;
	binary->file = elf_file_open(NULL, binary->path, &why);
	if (!binary->file ||
	    find_kernel_slide(analysis->model.meta, binary->file, &binary->slide, NULL, &why))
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

static const struct binary *open_binary(struct analysis *analysis,
					const struct ktr_function *function)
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

static const char *find_problem(struct analysis *analysis, struct function_code *code,
				const struct ktr_function *function)
{
	const char *why = why_no_file(analysis, function);

	if (why)
		return arena_format(&analysis->arena, "%s %s", function->name, why);
	const struct binary *binary = code->binary = open_binary(analysis, function);

	if (binary->problem || !binary->is_unverified ||
	    binary_has_function(binary->file, function->name, function->address))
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
	}
	struct function_code *code = arena_map_at(arena, analysis->binaries->by_function,
						  function->number, sizeof(*code));

	if (!code->places) {
		code->places = arena_map(arena);
		code->problem = find_problem(analysis, code, function);
	}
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

static const struct ktr_place *keep_place(struct arena *arena, const struct source_place *found,
					  const struct ktr_place *outer)
{
	AUTO(free) char *name = found->inlined ? demangle_short(found->inlined) : NULL;
	struct ktr_place place;

	/* Its padding is interned with it. */
	memset(&place, 0, sizeof(place));
	place.file = arena_format(arena, "%s%s%s", found->folder, *found->folder ? "/" : "",
				  found->file);
	place.line = found->line;
	place.inlined =
		found->inlined ? arena_intern(arena, bytes_of(name ?: found->inlined)) : NULL;
	place.outer = outer;
	return (const void *)arena_intern(arena,
					  (struct bytes){(const char *)&place, sizeof(place)});
}

const struct ktr_place *place_at(struct analysis *analysis, const struct ktr_function *function,
				 uint64_t address)
{
	struct function_code *code = code_of(analysis, function);
	struct source_place found[MOST_INLINED];

	if (code->problem || !address)
		return NULL;
	const struct ktr_place **place = map_get(code->places, address);

	if (place)
		return *place;
	place = arena_map_add(&analysis->arena, code->places, address, sizeof(*place));
	for (size_t i = binary_places(code->binary->file, address - code->binary->slide, found);
	     i--;)
		*place = keep_place(&analysis->arena, &found[i], *place);
	return *place;
}
