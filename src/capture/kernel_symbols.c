/* /proc/kallsyms stays text, with a small index: a table of all of it would take tens of MB. */
#include "capture/kernel_symbols.h"

#include <linux/bpf.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "symbols/addresses.h"
#include "symbols/kallsyms.h"

struct line {
	uint64_t address;
	uint32_t offset;
	bool is_stored;
};

struct kernel_symbols {
	const struct warnings *warnings;
	pthread_mutex_t lock;
	struct map noted; /* addresses since the last flush */

	bool is_loaded;
	struct buffer text;
	ARRAY(struct line) lines; /* by address */
	struct buffer modules;    /* their names when `text` was read */
	uint32_t newest_program;  /* the id of a BPF program that `text` is not older than */
};

struct kernel_symbols *kernel_symbols_new(const struct warnings *warnings)
{
	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));

	if (symbols) {
		symbols->warnings = warnings;
		pthread_mutex_init(&symbols->lock, NULL);
	}
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	pthread_mutex_destroy(&symbols->lock);
	map_free(&symbols->noted);
	buffer_free(&symbols->text);
	array_free(&symbols->lines);
	buffer_free(&symbols->modules);
	free(symbols);
}

bool kernel_symbols_note(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count)
{
	bool ok = true;

	pthread_mutex_lock(&symbols->lock);
	for (size_t i = 0; ok && i < count; i++)
		ok = !addresses[i] || map_put(&symbols->noted, addresses[i], symbols);
	pthread_mutex_unlock(&symbols->lock);
	return ok;
}

static int by_address(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->offset, b->offset);
}

static bool index_lines(struct kernel_symbols *symbols)
{
	const char *start = buffer_text(&symbols->text);
	struct bytes text = buffer_bytes(&symbols->text);

	symbols->lines.count = 0;
	for (struct bytes line; bytes_next_line(&text, &line);) {
		char *end;
		struct line entry = {strtoull(line.data, &end, 16), line.data - start};
		bool names_a_place =
			end + 3 < line.data + line.size && !strchr("Aa", end[1]) && end[3] != '$';

		if (entry.address && names_a_place && !array_add(&symbols->lines, entry))
			return false;
	}
	array_sort(&symbols->lines, by_address);
	return !symbols->text.failed;
}

/* True if modules have come or gone since the last call. */
static bool modules_changed(struct kernel_symbols *symbols)
{
	CLEANUP(buffer_free) struct buffer text = {0}, names = {0};

	read_file("/proc/modules", &text);
	buffer_text(&text);
	struct bytes rest = buffer_bytes(&text);

	for (struct bytes line; bytes_next_line(&rest, &line);)
		buffer_add(&names, line.data, MIN(line.size, strcspn(line.data, " ") + 1));
	if (!strcmp(buffer_text(&names), buffer_text(&symbols->modules)))
		return false;
	symbols->modules.size = 0;
	buffer_add(&symbols->modules, names.data, names.size);
	return true;
}

static bool load(struct kernel_symbols *symbols)
{
	symbols->text.size = 0;
	bool is_readable = !read_file("/proc/kallsyms", &symbols->text);

	if (!index_lines(symbols))
		return false;
	if (!symbols->lines.count && !symbols->is_loaded)
		warn(symbols->warnings, "kernel functions will show as addresses: %s",
		     is_readable ? "/proc/kallsyms hides theirs\nRun as root, with "
				   "'sysctl kernel.kptr_restrict=1'."
				 : "there is no /proc/kallsyms\nIt needs CONFIG_KALLSYMS.");
	symbols->is_loaded = true;
	return true;
}

/* The index of the first line above `address`. */
static size_t first_above(const struct kernel_symbols *symbols, uint64_t address)
{
	return count_up_to(&symbols->lines, address, address);
}

/* Parses just the lines that start and end the symbol. */
static bool store(struct kernel_symbols *symbols, uint64_t address, struct meta *news)
{
	size_t next = first_above(symbols, address);
	struct line *lines = symbols->lines.items;

	if (!next || lines[next - 1].is_stored)
		return true;
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(symtab_free) struct symtab few = {0};

	for (size_t i = first_above(symbols, lines[next - 1].address - 1);
	     i <= next && i < symbols->lines.count; i++) {
		const char *line = symbols->text.data + lines[i].offset;

		buffer_add(&text, line, strcspn(line, "\n"));
		buffer_add_char(&text, '\n');
	}
	if (text.failed || !kallsyms_parse(&few, buffer_bytes(&text)))
		return false;
	const struct symbol *symbol = symtab_find(&few, lines[next - 1].address);

	/* A heap address lies above some symbol too, and is not a reason to store that. */
	if (symbol && address - symbol->start >= symbol->size)
		return true;
	lines[next - 1].is_stored = true;
	return !symbol || symtab_add(&news->kernel, symbol);
}

static bool follows_bpf_program(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t next = first_above(symbols, address);
	const char *line = next ? symbols->text.data + symbols->lines.items[next - 1].offset : "";

	return starts_with(line + strcspn(line, "\t\n"), "\t[bpf]");
}

static bool has_new_bpf_programs(struct kernel_symbols *symbols)
{
	uint32_t before = symbols->newest_program;
	union bpf_attr query;

	memset(&query, 0, sizeof(query));
	for (query.start_id = before;
	     !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &query, sizeof(query));)
		symbols->newest_program = query.start_id = query.next_id;
	return symbols->newest_program != before;
}

/* BPF programs lie back to back, so one that was loaded since would get its neighbour's name. */
static bool may_lack_bpf_program(struct kernel_symbols *symbols, const struct map *addresses)
{
	map_each (slot, addresses)
		if (follows_bpf_program(symbols, slot->key))
			return has_new_bpf_programs(symbols);
	return false;
}

int kernel_symbols_load(struct kernel_symbols *symbols, struct error *err)
{
	return (modules_changed(symbols) || !symbols->is_loaded) && !load(symbols)
		       ? fail_memory(err)
		       : 0;
}

int kernel_symbols_flush(struct kernel_symbols *symbols, struct meta *news, struct error *err)
{
	pthread_mutex_lock(&symbols->lock);
	CLEANUP(map_free) struct map noted = symbols->noted;

	symbols->noted = (struct map){0};
	pthread_mutex_unlock(&symbols->lock);

	if (!noted.count)
		return 0;
	if (kernel_symbols_load(symbols, err))
		return -1;
	if (may_lack_bpf_program(symbols, &noted) && !load(symbols))
		return fail_memory(err);
	map_each (slot, &noted)
		if (!store(symbols, slot->key, news))
			return fail_memory(err);
	return 0;
}
