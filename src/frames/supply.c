#include "frames/supply.h"

#include <sys/stat.h>

#include "frames/used_addresses.h"
#include "symbols/jit/perf_map.h"
#include "symbols/parser/binary_file.h"
#include "symbols/parser/debuginfod.h"
#include "symbols/user/root_path.h"

struct supply {
	struct source *source;
	const struct warnings *warnings;
	struct parser parser;
	struct used_addresses used;
};

static void supply_free(struct supply *supply)
{
	parser_close(&supply->parser);
	used_addresses_free(&supply->used);
}

static void pass_over(const struct supply *supply, const struct binary_file *copy,
		      const struct error *why)
{
	warn(supply->warnings, "cannot read all of %s%s: %s",
	     copy->file.root ? copy->file.root : "", copy->file.path, why->message);
}

/* An object without segments was unreadable, and its addresses are offsets in the file. */
static bool add_symbols(struct supply *supply, struct object_note *object,
			const struct binary_file *copy, enum symbol_choice choice)
{
	CLEANUP(symtab_free) struct symtab all = {0};
	struct error why;

	if (parser_symbols(&supply->parser, &copy->file, choice, &(struct name_sink){&all}, &why))
		pass_over(supply, copy, &why);
	array_each (symbol, &all.symbols)
		if ((object->segment_count ||
		     layout_offset(&copy->layout, symbol->start, &symbol->start)) &&
		    !symtab_add(&object->symbols, symbol))
			return false;
	return true;
}

/* Sources and inlined functions are looked up just for the addresses that the trace has. */
static void add_details(struct supply *supply, uint32_t id, struct object_note *object,
			const struct binary_file *copy)
{
	const struct addresses *used = map_get(&supply->used.by_object, id);
	struct name_sink sink = {&object->symbols, &object->nameless, &object->inlines};
	struct error why;

	if (used && object->segment_count &&
	    parser_names(&supply->parser, &copy->file, used->items, used->count, true, &sink, &why))
		pass_over(supply, copy, &why);
}

/* Without a build id, the place and size of the code are all there is to go by. */
static bool is_same_build(const struct image_layout *layout, const struct object_note *object)
{
	if (*object->build_id)
		return !strcmp(layout->build_id, object->build_id);
	for (uint32_t i = 0; i < object->segment_count; i++)
		if (i >= layout->code.count ||
		    layout->code.items[i].address != object->segments[i].address ||
		    layout->code.items[i].size != object->segments[i].size)
			return false;
	return true;
}

static bool find_copy(struct supply *supply, const char *folder, const struct object_note *object,
		      const struct warnings *warnings, struct binary_file *copy)
{
	const char *paths[] = {object->path, strrchr(object->path, '/')}, *other = NULL;
	struct error ignored;

	for (size_t i = 0; *object->path == '/' && i < COUNT_OF(paths); i++) {
		if (binary_file_open(copy, &supply->parser, folder, paths[i], &ignored))
			continue;
		if (is_same_build(&copy->layout, object))
			return true;
		binary_file_close(copy);
		other = paths[i];
	}
	if (other)
		warn(warnings, "%s%s is not the build that was recorded, and is not used", folder,
		     other);
	return false;
}

/* A trace without stacks knows a probed file by its path alone. */
static struct object_note object_of_probe(const struct meta *meta, const struct probe_note *probe)
{
	map_each (slot, &meta->objects) {
		const struct object_note *object = slot->value;

		if (!strcmp(object->path, probe->object))
			return *object;
	}
	return (struct object_note){probe->object, ""};
}

/* A stripped function is probed by address. It gets a name only if the copy has one just there. */
static bool name_probe(struct supply *supply, struct probe_note *probe, const char *folder)
{
	struct meta *meta = &supply->source->meta;
	struct object_note object = object_of_probe(meta, probe);
	CLEANUP(binary_file_close) struct binary_file copy = {0};
	CLEANUP(buffer_free) struct buffer name = {0};
	struct error ignored;
	uint64_t size;

	if (!find_copy(supply, folder, &object, NULL, &copy) ||
	    binary_file_function(&copy, probe->address, &name, &size, &ignored) || !name.size)
		return true;
	const char *kept = intern(&meta->strings, buffer_bytes(&name));

	if (kept)
		probe->function = kept;
	return kept;
}

static int check_sysroot(struct supply *supply, const char *folder, struct error *err)
{
	struct stat status;

	if (stat(folder, &status))
		return fail_errno(err, "cannot use %s", folder);
	if (!S_ISDIR(status.st_mode))
		return fail_usage(err, "%s is not a folder\nName the one that holds it.", folder);
	parser_prepare_for_reports(&supply->parser);
	return parser_start(&supply->parser, err);
}

int supply_from_sysroot(struct source *source, const char *folder, const struct warnings *warnings,
			struct error *err)
{
	CLEANUP(supply_free) struct supply supply = {source, warnings};
	struct meta *meta = &source->meta;
	size_t used = 0;

	if (check_sysroot(&supply, folder, err) ||
	    (meta->objects.count && used_addresses_read(&supply.used, source, err)))
		return -1;
	map_each (slot, &meta->objects) {
		struct object_note *object = slot->value;
		CLEANUP(binary_file_close) struct binary_file copy = {0};

		used += object->has_late_names;
		if (!find_copy(&supply, folder, object, warnings, &copy))
			continue;
		used++;
		if (!add_symbols(&supply, object, &copy, SYMBOLS_WITH_SOURCE))
			return fail_memory(err);
		add_details(&supply, slot->key, object, &copy);
	}
	map_each (slot, &meta->probes) {
		struct probe_note *probe = slot->value;

		if (probe->is_user && starts_with(probe->function, "0x") &&
		    !name_probe(&supply, probe, folder))
			return fail_memory(err);
	}
	/* A perf.data may have had its names from an archive there, and tells what it lacks. */
	if (!used && meta->objects.count && source->converted < 0)
		warn(warnings, "%s holds none of the programs and libraries of this trace", folder);
	return 0;
}

static bool lacks_debug_information(const struct object_note *object)
{
	array_each (symbol, &object->symbols.symbols)
		if (*symbol->file)
			return false;
	return *object->build_id && object->segment_count;
}

static bool any_lacks_debug_information(const struct meta *meta)
{
	map_each (slot, &meta->objects)
		if (lacks_debug_information(slot->value))
			return true;
	return false;
}

/* False, with errno set, if there is no use in asking for more. */
static bool fetch(struct supply *supply, uint32_t id, struct object_note *object, bool *ok)
{
	CLEANUP(binary_file_close) struct binary_file copy = {0};
	int fd = debuginfod_fetch(object->build_id, object->path, supply->warnings);
	struct error why;

	if (fd < 0)
		return errno == ENOENT || errno == EFBIG;
	if (binary_file_adopt(&copy, &supply->parser, fd, NULL, object->path, &why) ||
	    !is_same_build(&copy.layout, object)) {
		warn(supply->warnings, "what debuginfod has for %s is not its debug file",
		     object->path);
		return true;
	}
	*ok = add_symbols(supply, object, &copy, ONLY_VARIABLES);
	add_details(supply, id, object, &copy);
	return true;
}

int supply_from_debuginfod(struct source *source, const struct warnings *warnings,
			   struct error *err)
{
	CLEANUP(supply_free) struct supply supply = {source, warnings};
	bool ok = true;

	if (!debuginfod_is_wanted() || !source->ops->rewind ||
	    !any_lacks_debug_information(&source->meta))
		return 0;
	parser_prepare_for_reports(&supply.parser);
	if (parser_start(&supply.parser, err) || used_addresses_read(&supply.used, source, err))
		return -1;
	map_each (slot, &source->meta.objects) {
		if (!ok || !map_get(&supply.used.by_object, slot->key) ||
		    !lacks_debug_information(slot->value) ||
		    fetch(&supply, slot->key, slot->value, &ok))
			continue;
		warn(warnings, "going on without debuginfod: %s", strerror(errno));
		break;
	}
	return ok ? 0 : fail_memory(err);
}

/* Whoever names a folder vouches for the map in it. */
static int open_late_map(const struct jit_process *process, const char *folder)
{
	int fd = folder ? open_under_root(folder, TEXT("/tmp/perf-%u.map", process->own_pid)) : -1;

	if (fd < 0 && folder)
		fd = open_under_root(folder, TEXT("/perf-%u.map", process->own_pid));
	return fd < 0 ? find_perf_map(process) : fd;
}

int supply_from_perf_maps(struct meta *meta, const char *folder, struct error *err)
{
	map_each (slot, &meta->objects) {
		struct object_note *object = slot->value;
		AUTO(close)
		int fd = object->jit.lacks_names ? open_late_map(&object->jit, folder) : -1;
		ssize_t added = fd < 0 ? 0 : perf_map_fill_in(fd, &object->symbols);

		if (added < 0)
			return fail_memory(err);
		object->has_late_names = added;
	}
	return 0;
}
