#include "frames/kernel_image.h"

#include "base/io.h"

#define MOST_ANCHORS 32
#define SHORTEST_ANCHOR 8
#define SMALLEST_PAGE 4096
#define KERNEL_ALIGNMENT (2U << 20)
#define LARGEST_CONSTANTS (256 << 20)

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

/* `all` is not settled, and so still has every name of an address. */
static void poll_symbols(struct poll *poll, struct symtab *known, const struct symtab *all)
{
	symtab_settle(known);
	for (size_t at = 0; at < known->symbols.count;
	     at += known->symbols.count / MOST_ANCHORS + 1) {
		const struct symbol *symbol = &known->symbols.items[at];

		if (*symbol->module || !symbol->is_code)
			continue;
		poll->anchors++;
		array_each (theirs, &all->symbols)
			if (!strcmp(theirs->name, symbol->name))
				vote(poll, symbol->start - theirs->start);
	}
}

/* tracefs gives the addresses of some of the kernel's strings, even where kallsyms gives none. */
static void poll_strings(struct poll *poll, const struct map *strings,
			 const struct binary_file *vmlinux)
{
	const struct file_range *range = &vmlinux->layout.constants;
	size_t asked = 0, room = MIN(range->size, LARGEST_CONSTANTS);
	AUTO(free) char *start = room ? malloc(room) : NULL;
	ssize_t got = start ? pread_all(vmlinux->file.fd, start, room, range->offset) : 0;

	if (got <= 0)
		return;
	map_each (slot, strings) {
		size_t size = strlen(slot->value) + 1;

		if (size <= SHORTEST_ANCHOR || ++asked > MOST_ANCHORS)
			continue;
		poll->anchors++;
		for (const char *at = start; (at = memmem(at, start + got - at, slot->value, size));
		     at++)
			vote(poll, slot->key - (range->address + (at - start)));
	}
}

/* perf notes where the kernel began. That is where the file's code does, if the distance is round.
 */
static void poll_text_start(struct poll *poll, const struct meta *meta,
			    const struct binary_file *vmlinux)
{
	uint64_t start = meta_get_number(meta, META_KERNEL_TEXT);

	if (poll->anchors || !start || !vmlinux->layout.code.count ||
	    (start - vmlinux->layout.code.items->address) % KERNEL_ALIGNMENT)
		return;
	poll->anchors++;
	vote(poll, start - vmlinux->layout.code.items->address);
}

static int read_symbols(const struct meta *meta, const struct binary_file *vmlinux,
			enum symbol_choice choice, struct symtab *all, struct error *err)
{
	const char *path = vmlinux->file.path, *build_id = meta_get(meta, META_KERNEL_BUILD_ID);

	if (parser_symbols(vmlinux->parser, &vmlinux->file, choice, &(struct name_sink){all}, err))
		return error_context(err, "cannot read %s", path);
	if (!all->symbols.count)
		return fail(err, "%s has no symbols\nUse the vmlinux of the kernel's build folder.",
			    path);
	if (build_id && strcmp(vmlinux->layout.build_id, build_id) != 0)
		return fail(err, "%s is not the kernel that recorded\nThat one's build id is %s.",
			    path, build_id);
	return 0;
}

static int elect_slide(struct meta *meta, const struct binary_file *vmlinux,
		       const struct symtab *all, uint64_t *slide, const struct warnings *warnings,
		       struct error *err)
{
	const char *path = vmlinux->file.path;
	struct poll poll = {0};

	poll_symbols(&poll, &meta->kernel, all);
	poll_strings(&poll, &meta->printk, vmlinux);
	poll_text_start(&poll, meta, vmlinux);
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

int find_kernel_slide(struct meta *meta, const struct binary_file *vmlinux, uint64_t *slide,
		      const struct warnings *warnings, struct error *err)
{
	CLEANUP(symtab_free) struct symtab all = {0};

	if (read_symbols(meta, vmlinux, ALL_SYMBOLS, &all, err))
		return -1;
	return elect_slide(meta, vmlinux, &all, slide, warnings, err);
}

int supply_from_vmlinux(struct meta *meta, const char *path, const struct warnings *warnings,
			struct error *err)
{
	CLEANUP(parser_close) struct parser parser = {0};
	CLEANUP(binary_file_close) struct binary_file vmlinux = {0};
	CLEANUP(symtab_free) struct symtab all = {0};
	uint64_t slide;

	parser_prepare_for_reports(&parser);
	if (binary_file_open(&vmlinux, &parser, NULL, path, err))
		return error_hint(
			err, "It must be the ELF file of the kernel's build, not a boot image.");
	if (read_symbols(meta, &vmlinux, SYMBOLS_WITH_SOURCE, &all, err) ||
	    elect_slide(meta, &vmlinux, &all, &slide, warnings, err))
		return -1;
	array_each (symbol, &all.symbols) {
		symbol->start += slide;
		if (!symtab_add(&meta->kernel, symbol))
			return fail_memory(err);
	}
	return 0;
}
