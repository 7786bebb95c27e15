#include "file/perf/kernel.h"

#include "base/io.h"
#include "base/sorted.h"
#include "file/perf/binaries.h"
#include "file/text/scan.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_cache.h"
#include "symbols/running_kernel.h"
#include "symbols/user/root_path.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define MOST_MODULES 4096
#define SMALLEST_PAGE 4096

/* The file is "/lib/modules/6.1.0/kernel/dm-mod.ko.xz", or else "[dm_mod]". */
static struct kernel_module module_of(const struct mapped_file *file)
{
	struct kernel_module module = {file->start};
	struct bytes name = bytes_of(basename(file->path));

	scan_literal(&name, "[");
	bytes_copy(module.name, sizeof(module.name), scan_until(&name, ".]"));
	for (char *at = module.name; (at = strchr(at, '-'));)
		*at = '_';
	return module;
}

bool perf_kernel_map(struct perf_kernel *kernel, const struct mapped_file *file)
{
	if (!starts_with(file->path, KERNEL_PATH))
		return kernel->modules.count == MOST_MODULES ||
		       array_add(&kernel->modules, module_of(file));
	bytes_copy(kernel->anchor, sizeof(kernel->anchor),
		   bytes_of(file->path + strlen(KERNEL_PATH)));
	kernel->anchor_address = file->offset;
	kernel->build_id = build_id_in_hex(file->build_id);
	return true;
}

bool perf_kernel_describe(struct perf_kernel *kernel, const struct perf_header *header)
{
	struct meta *meta = &header->import->draft.meta;
	const char *build_id = *kernel->build_id.hex ? kernel->build_id.hex
						     : perf_header_build_id(header, KERNEL_PATH);

	if (*build_id && !meta_set(meta, META_KERNEL_BUILD_ID, bytes_of(build_id)))
		return false;
	return !kernel->anchor_address || strcmp(kernel->anchor, "_text") != 0 ||
	       meta_set_number(meta, META_KERNEL_TEXT, kernel->anchor_address);
}

/* Takes over `fd`, which may be -1. */
static void read_whole(int fd, struct buffer *text)
{
	if (fd >= 0)
		read_file(TEXT("/proc/self/fd/%d", fd), text);
	close_at(&fd);
}

static bool is_running(const struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer own = {0};
	const char *build_id = meta_get(meta, META_KERNEL_BUILD_ID);

	add_kernel_build_id(&own);
	return build_id ? !strcmp(build_id, buffer_text(&own)) : is_this_machine(meta);
}

/* 0 if it is absent, or hidden from whoever read the list. */
static uint64_t anchor_in(const struct perf_kernel *kernel, struct bytes text)
{
	for (struct kallsyms_entry entry; kallsyms_next(&text, &entry);)
		if (bytes_equal(entry.name, kernel->anchor))
			return entry.address;
	return 0;
}

/* The list may be from another boot, in which modules were elsewhere. */
static bool is_in_place(const struct perf_kernel *kernel, struct bytes name, struct bytes text)
{
	uint64_t lowest = UINT64_MAX;

	for (struct kallsyms_entry entry; kallsyms_next(&text, &entry);)
		if (entry.is_code && entry.address)
			lowest = MIN(lowest, entry.address);
	array_each (module, &kernel->modules)
		if (bytes_equal(name, module->name))
			return lowest - module->start < SMALLEST_PAGE;
	return false;
}

/* A module's lines stand together. */
static void add_modules(const struct perf_kernel *kernel, struct bytes text, struct buffer *out)
{
	struct kallsyms_entry first, entry;

	for (bool has_more = kallsyms_next(&text, &first); has_more; first = entry) {
		while ((has_more = kallsyms_next(&text, &entry)) &&
		       same_bytes(entry.module, first.module))
			;
		struct bytes lines = {first.line, (has_more ? entry.line : text.data) - first.line};

		if (is_in_place(kernel, first.module, lines))
			buffer_add(out, lines.data, lines.size);
	}
}

static void add_line(struct buffer *out, uint64_t address, bool is_code, struct bytes name)
{
	buffer_add_hex(out, address, 16, '0');
	buffer_add_text(out, is_code ? " t " : " d ");
	buffer_add(out, name.data, name.size);
	buffer_add_char(out, '\n');
}

static bool has_any_within(const struct addresses *used, uint64_t start, uint64_t end)
{
	return count_values_up_to(used, end - 1) > count_values_up_to(used, start - 1);
}

/*
 * A kernel moves itself at each boot. Its symbols come in order, and parsing them all takes longer
 * than most profiles do, so those that hold none of `used` are left out, unless that is NULL.
 */
static void add_symbols(struct bytes text, uint64_t slide, const struct addresses *used,
			struct buffer *out)
{
	struct kallsyms_entry last = {0}, entry;
	bool was_kept = false;

	for (bool has_more = true; has_more;) {
		has_more = kallsyms_next(&text, &entry);
		if (has_more && (!entry.address || entry.address == last.address))
			continue;
		bool is_kept = last.address &&
			       (!used || !has_more || entry.address < last.address ||
				has_any_within(used, last.address + slide, entry.address + slide));

		if (is_kept || was_kept)
			add_line(out, last.address + slide, last.is_code,
				 is_kept ? last.name : bytes_of(KALLSYMS_GAP));
		was_kept = is_kept;
		last = has_more ? entry : last;
	}
}

static bool add_kallsyms(const struct perf_kernel *kernel, struct bytes text, uint64_t slide,
			 bool wants_all, struct buffer *out)
{
	struct bytes beyond = kallsyms_beyond_kernel(text);
	struct addresses used = {0};
	bool ok = true;

	map_each (slot, &kernel->used)
		ok &= array_add(&used, slot->key);
	addresses_sort(&used);
	text.size -= beyond.size;
	add_symbols(text, slide, wants_all ? NULL : &used, out);
	if (!slide)
		add_modules(kernel, beyond, out);
	array_free(&used);
	return ok && !out->failed;
}

bool perf_kernel_use(struct perf_kernel *kernel, const struct taken_stack *stack)
{
	for (uint32_t i = 0; i < stack->kernel_depth; i++)
		if (!map_get(&kernel->used, stack->kernel[i]) &&
		    !map_put(&kernel->used, stack->kernel[i], kernel))
			return false;
	return true;
}

/* --kcore keeps one beside the records. One in a sysroot has no build id to go by. */
static int open_copy(const struct import *import)
{
	const char *build_id = meta_get(&import->draft.meta, META_KERNEL_BUILD_ID);
	const char *root = import->search->sysroot;
	int fd = import->folder < 0 ? -1
				    : open_under_root(TEXT("/proc/self/fd/%d", import->folder),
						      "/kcore_dir/kallsyms");

	if (fd >= 0)
		return fd;
	if (build_id)
		return open_in_perf_cache(root, build_id, "kallsyms");
	return root ? open_under_root(root, "/kallsyms") : -1;
}

bool perf_kernel_name(struct perf_kernel *kernel, const struct perf_header *header, bool wants_all,
		      bool *is_named)
{
	struct import *import = header->import;
	struct meta *meta = &import->draft.meta;
	CLEANUP(buffer_free) struct buffer running = {0}, kept = {0};
	uint64_t anchor = 0;

	*is_named = false;
	if (!kernel->anchor_address)
		return true;
	if (is_running(meta) && !read_file("/proc/kallsyms", &running))
		anchor = anchor_in(kernel, buffer_bytes(&running));
	/* After a reboot, the copy may be of the right boot, and so have the modules too. */
	if (anchor != kernel->anchor_address)
		read_whole(open_copy(import), &kept);
	uint64_t kept_anchor = anchor_in(kernel, buffer_bytes(&kept));

	*is_named = kept_anchor || anchor;
	return !running.failed && !kept.failed &&
	       (!*is_named || add_kallsyms(kernel, buffer_bytes(kept_anchor ? &kept : &running),
					   kernel->anchor_address - (kept_anchor ?: anchor),
					   wants_all, &meta->kernel.kallsyms));
}

void perf_kernel_free(struct perf_kernel *kernel)
{
	array_free(&kernel->modules);
	map_free(&kernel->used);
}
