#include "file/perf/kernel.h"

#include "base/io.h"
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
	struct kernel_module module = {file->start, file->end};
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

/* A kernel moves itself at each boot. */
static void add_symbols(const struct perf_kernel *kernel, struct bytes text, uint64_t slide,
			struct buffer *out)
{
	struct bytes beyond = kallsyms_beyond_kernel(text);

	text.size -= beyond.size;
	if (!slide) {
		buffer_add(out, text.data, text.size);
		add_modules(kernel, beyond, out);
		return;
	}
	for (struct kallsyms_entry entry; kallsyms_next(&text, &entry);) {
		if (!entry.address)
			continue;
		buffer_add_hex(out, entry.address + slide, 16, '0');
		buffer_add_text(out, entry.is_code ? " t " : " d ");
		buffer_add(out, entry.name.data, entry.name.size);
		buffer_add_char(out, '\n');
	}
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

bool perf_kernel_name(struct perf_kernel *kernel, const struct perf_header *header, bool *is_named)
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
	if (*is_named)
		add_symbols(kernel, buffer_bytes(kept_anchor ? &kept : &running),
			    kernel->anchor_address - (kept_anchor ?: anchor),
			    &meta->kernel.kallsyms);
	return !meta->kernel.kallsyms.failed && !running.failed && !kept.failed;
}
