#include "frames/supply.h"

#include <sys/stat.h>

#include "symbols/user/binary.h"
#include "symbols/user/demangle.h"

/* With more symbols, finding each one's source would keep the user waiting. */
#define MOST_WITH_SOURCE 20000
#define MOST_ANCHORS 32
#define SHORTEST_ANCHOR 8
#define SMALLEST_PAGE 4096

static bool has_build_id(const struct elf_file *file, const char *hex)
{
	CLEANUP(buffer_free) struct buffer own = {0};

	binary_build_id(file, &own);
	return !strcmp(buffer_text(&own), hex);
}

/* Where the file's symbols are in the trace. */
struct placing {
	uint64_t slide;
	bool as_offsets;
};

static bool add_list(struct symtab *table, struct elf_file *file, struct elf_symbols all,
		     struct placing placing)
{
	bool wants_source = elf_file_symbols(file).count <= MOST_WITH_SOURCE;

	for (size_t i = 0; i < all.count; i++) {
		const struct elf_symbol *found = &all.items[i];
		struct symbol symbol = {.start = found->address + placing.slide,
					.size = found->size,
					.is_code = found->kind != ELF_SYMBOL_DATA};

		if (!found->size || (placing.as_offsets &&
				     !elf_file_offset_of(file, found->address, &symbol.start)))
			continue;
		AUTO(free) char *name = demangle_short(found->name);

		symbol.name = name;
		if (symbol.is_code && wants_source)
			elf_file_declaration(file, found->address, &symbol.file, &symbol.line);
		if (!name || !symtab_add(table, &symbol))
			return false;
	}
	return true;
}

static bool add_symbols(struct symtab *table, struct elf_file *file, struct placing placing)
{
	return add_list(table, file, elf_file_symbols(file), placing) &&
	       add_list(table, file, elf_file_unsized(file), placing);
}

/* Without a build id, the place and size of the code are all there is to go by. */
static bool is_same_build(const struct elf_file *file, const struct object_note *object)
{
	if (*object->build_id)
		return has_build_id(file, object->build_id);
	for (uint32_t i = 0; i < object->segment_count; i++) {
		const struct object_segment *code = &object->segments[i];

		if (!elf_file_is_code(file, code->address) ||
		    !elf_file_is_code(file, code->address + code->size - 1) ||
		    elf_file_is_code(file, code->address + code->size))
			return false;
	}
	return true;
}

static struct elf_file *find_copy(const char *folder, const struct object_note *object,
				  const struct warnings *warnings)
{
	const char *paths[] = {object->path, strrchr(object->path, '/')}, *other = NULL;
	struct error ignored;

	for (size_t i = 0; *object->path == '/' && i < COUNT_OF(paths); i++) {
		AUTO(elf_file_close)
		struct elf_file *file = elf_file_open(folder, paths[i], &ignored);

		if (file && is_same_build(file, object))
			return take(file);
		other = file ? paths[i] : other;
	}
	if (other)
		warn(warnings, "%s%s is not the build that was recorded, and is not used", folder,
		     other);
	return NULL;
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
static bool name_probe(struct meta *meta, struct probe_note *probe, const char *folder)
{
	struct object_note object = object_of_probe(meta, probe);
	AUTO(elf_file_close) struct elf_file *file = find_copy(folder, &object, NULL);
	const struct elf_symbol *symbol = file ? elf_file_symbol_at(file, probe->address) : NULL;

	if (!symbol || symbol->address != probe->address)
		return true;
	AUTO(free) char *name = demangle_short(symbol->name);
	const char *kept = name ? intern(&meta->strings, bytes_of(name)) : NULL;

	if (kept)
		probe->function = kept;
	return kept;
}

int supply_from_sysroot(struct meta *meta, const char *folder, const struct warnings *warnings,
			struct error *err)
{
	struct stat status;
	size_t used = 0;

	if (stat(folder, &status))
		return fail_errno(err, "cannot use %s", folder);
	if (!S_ISDIR(status.st_mode))
		return fail_usage(err, "%s is not a folder\nName the one that holds it.", folder);
	map_each (slot, &meta->objects) {
		struct object_note *object = slot->value;
		AUTO(elf_file_close) struct elf_file *file = find_copy(folder, object, warnings);

		used += !!file;
		if (file && !add_symbols(&object->symbols, file,
					 (struct placing){.as_offsets = !object->segment_count}))
			return fail_memory(err);
	}
	map_each (slot, &meta->probes) {
		struct probe_note *probe = slot->value;

		if (probe->is_user && starts_with(probe->function, "0x") &&
		    !name_probe(meta, probe, folder))
			return fail_memory(err);
	}
	if (!used && meta->objects.count)
		warn(warnings, "%s holds none of the programs and libraries of this trace", folder);
	return 0;
}

/* A kernel moves itself at boot. Each thing whose address the trace holds votes on how far. */
struct poll {
	struct map votes; /* a slide to its count */
	size_t anchors, most_votes;
	uint64_t slide;
};

static void vote(struct poll *poll, uint64_t slide)
{
	size_t *count =
		slide % SMALLEST_PAGE ? NULL : map_obtain(&poll->votes, slide, sizeof(*count));

	if (count && ++*count > poll->most_votes) {
		poll->most_votes = *count;
		poll->slide = slide;
	}
}

static void poll_symbols(struct poll *poll, struct symtab *known, struct elf_file *file)
{
	struct elf_symbols all = elf_file_symbols(file);

	symtab_settle(known);
	for (size_t at = 0; at < known->symbols.count;
	     at += known->symbols.count / MOST_ANCHORS + 1) {
		const struct symbol *symbol = &known->symbols.items[at];

		if (*symbol->module || !symbol->is_code)
			continue;
		poll->anchors++;
		for (size_t i = 0; i < all.count; i++)
			if (!strcmp(all.items[i].name, symbol->name))
				vote(poll, symbol->start - all.items[i].address);
	}
}

/* tracefs gives the addresses of some of the kernel's strings, even where kallsyms gives none. */
static void poll_strings(struct poll *poll, const struct map *strings, struct elf_file *file)
{
	Elf_Scn *section = elf_find_section(elf_file_elf(file), ".rodata");
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	size_t asked = 0;
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	const char *start = data->d_buf, *end = start + data->d_size;

	map_each (slot, strings) {
		size_t size = strlen(slot->value) + 1;

		if (size <= SHORTEST_ANCHOR || ++asked > MOST_ANCHORS)
			continue;
		poll->anchors++;
		for (const char *at = start; (at = memmem(at, end - at, slot->value, size)); at++)
			vote(poll, slot->key - (header.sh_addr + (at - start)));
	}
}

int find_kernel_slide(struct meta *meta, struct elf_file *file, uint64_t *slide,
		      const struct warnings *warnings, struct error *err)
{
	const char *path = elf_file_path(file);
	const char *build_id = meta_get(meta, META_KERNEL_BUILD_ID);
	struct poll poll = {0};

	if (!elf_file_symbols(file).count)
		return fail(err, "%s has no symbols\nUse the vmlinux of the kernel's build folder.",
			    path);
	if (build_id && !has_build_id(file, build_id))
		return fail(err, "%s is not the kernel that recorded\nThat one's build id is %s.",
			    path, build_id);
	poll_symbols(&poll, &meta->kernel, file);
	poll_strings(&poll, &meta->printk, file);
	map_free_values(&poll.votes);
	if (!poll.anchors)
		warn(warnings,
		     "the trace does not tell where the kernel was loaded\n"
		     "The names from %s are right only if it booted with nokaslr.",
		     path);
	else if (poll.most_votes * 2 <= poll.anchors)
		return fail(err, "%s is not the kernel that recorded: its addresses differ", path);
	*slide = poll.slide;
	return 0;
}

int supply_from_vmlinux(struct meta *meta, const char *path, const struct warnings *warnings,
			struct error *err)
{
	AUTO(elf_file_close) struct elf_file *file = elf_file_open(NULL, path, err);
	uint64_t slide;

	if (!file)
		return error_hint(
			err, "It must be the ELF file of the kernel's build, not a boot image.");
	if (find_kernel_slide(meta, file, &slide, warnings, err))
		return -1;
	return add_symbols(&meta->kernel, file, (struct placing){slide}) ? 0 : fail_memory(err);
}
