/* The kernel's table as it was at the start, and the history of the code that came and went since.
 */
#include "capture/names/kernel_symbols.h"

#include <pthread.h>

#include "base/io.h"
#include "capture/names/bpf_watch.h"
#include "capture/names/kallsyms_index.h"
#include "capture/names/module_watch.h"
#include "symbols/history.h"
#include "symbols/kallsyms.h"
#include "tracefs/ring.h"

/* One moment on two clocks. */
struct clock_pair {
	uint64_t monotonic, trace;
};

struct departure {
	char *module;
	uint64_t ts;
};

struct kernel_symbols {
	const struct warnings *warnings;
	bool has_warned;
	pthread_mutex_t lock;
	struct map noted; /* addresses since the last flush */

	struct kallsyms_index at_start;
	struct module_watch *modules; /* NULL until `at_start` is read */
	struct bpf_watch bpf;
	uint64_t bpf_checked_at;
	struct symtab changes; /* not yet in `history`; dated by the trace's clock */
	struct symbol_history history;
	ARRAY(struct departure) departures; /* each module's last */

	const struct tracedir *clock_dir; /* NULL if the trace's clock is the monotonic one */
	struct clock_pair earlier;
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
	kallsyms_index_free(&symbols->at_start);
	module_watch_free(symbols->modules);
	bpf_watch_close(&symbols->bpf);
	symtab_free(&symbols->changes);
	symbol_history_free(&symbols->history);
	array_each (departure, &symbols->departures)
		free(departure->module);
	array_free(&symbols->departures);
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

static int read_clocks(const struct kernel_symbols *symbols, struct clock_pair *now,
		       struct error *err)
{
	struct ring_stats stats;

	if (symbols->clock_dir && ring_read_stats(symbols->clock_dir, 0, &stats, err))
		return -1;
	now->monotonic = monotonic_ns();
	now->trace = symbols->clock_dir ? stats.now : now->monotonic;
	return 0;
}

int kernel_symbols_set_clock(struct kernel_symbols *symbols, const struct tracedir *dir,
			     struct error *err)
{
	struct setting clock = {"mono"};

	if (dir && tracedir_read_setting(dir, "trace_clock", &clock, err))
		return -1;
	symbols->clock_dir = strcmp(clock.text, "mono") ? dir : NULL;
	return read_clocks(symbols, &symbols->earlier, err);
}

static uint64_t on_trace_clock(struct clock_pair earlier, struct clock_pair now, uint64_t monotonic)
{
	double rate = (double)(now.trace - earlier.trace) /
		      (double)MAX(now.monotonic - earlier.monotonic, 1);
	double ago = rate * (double)(now.monotonic - MIN(monotonic, now.monotonic));

	return ago < (double)now.trace ? now.trace - (uint64_t)ago : 1;
}

static bool load(struct kernel_symbols *symbols)
{
	if (!(symbols->modules = module_watch_new()))
		return false;
	symbols->bpf_checked_at = monotonic_ns();
	bpf_watch_has_new_programs(&symbols->bpf);
	read_file("/proc/kallsyms", &symbols->at_start.text);
	return kallsyms_index_build(&symbols->at_start);
}

static void warn_of_no_names(struct kernel_symbols *symbols)
{
	if (!symbols->has_warned)
		warn(symbols->warnings, "kernel functions will show as addresses: %s",
		     !access("/proc/kallsyms", R_OK)
			     ? "/proc/kallsyms hides theirs\nRun as root, with "
			       "'sysctl kernel.kptr_restrict=1'."
			     : "there is no /proc/kallsyms\nIt needs CONFIG_KALLSYMS.");
	symbols->has_warned = true;
}

int kernel_symbols_watch(struct kernel_symbols *symbols, bool is_thorough, struct error *err)
{
	if (is_thorough)
		bpf_watch_open(&symbols->bpf);
	if (!load(symbols))
		return fail_memory(err);
	if (!symbols->at_start.lines.count)
		return 0;
	if (is_thorough)
		module_watch_get_ahead(symbols->modules, buffer_bytes(&symbols->at_start.text));
	module_watch_start(symbols->modules);
	return 0;
}

uint64_t kernel_symbols_locate(struct kernel_symbols *symbols, const char *name)
{
	if (!symbols->modules && !load(symbols))
		return 0;
	const char *text = buffer_text(&symbols->at_start.text);
	const char *found = strstr(text, TEXT(" %s\n", name));
	const char *before = found ? memrchr(text, '\n', found - text) : NULL;

	return before ? strtoull(before + 1, NULL, 16) : 0;
}

bool kernel_symbols_tell(struct kernel_symbols *symbols, const struct symtab *changes)
{
	array_each (change, &changes->symbols)
		if (!symbols->bpf.fds.count && !symtab_add(&symbols->changes, change))
			return false;
	return true;
}

/* The last that is known of an address. `few` keeps a symbol from the start. */
static const struct symbol *latest_at(const struct kernel_symbols *symbols, uint64_t address,
				      struct symtab *few)
{
	const struct symbol *symbol = symbol_history_find(&symbols->history, address);
	const struct kallsyms_line *line = kallsyms_index_line(&symbols->at_start, address);

	if (symbol || !line || kallsyms_index_is_fixed(&symbols->at_start, line))
		return symbol;
	return kallsyms_index_parse(&symbols->at_start, address, few) ? symtab_find(few, address, 0)
								      : NULL;
}

static struct departure *departure_of(const struct kernel_symbols *symbols, const char *module)
{
	array_each (departure, &symbols->departures)
		if (!strcmp(departure->module, module))
			return departure;
	return NULL;
}

static bool note_departure(struct kernel_symbols *symbols, const struct symbol *change)
{
	struct departure *departure = departure_of(symbols, change->module);

	if (!departure && (!(departure = array_push(&symbols->departures)) ||
			   !(departure->module = strdup(change->module))))
		return false;
	departure->ts = change->since;
	return true;
}

/* Other code may lie there now, whose name was missed. A return address stands for the byte before.
 */
static bool unname_if_gone(struct kernel_symbols *symbols, uint64_t address)
{
	CLEANUP(symtab_free) struct symtab few = {0};
	const struct symbol *old =
		symbols->departures.count ? latest_at(symbols, address, &few) : NULL;
	const struct departure *departure = old ? departure_of(symbols, old->module) : NULL;

	if (!departure || departure->ts < old->since)
		return true;
	uint64_t start = MAX(old->start, address - 1);

	return symbol_history_add(&symbols->history, &(struct symbol){start, address + 1 - start,
								      "", .since = departure->ts});
}

static int by_time(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return a->since != b->since ? COMPARE(a->since, b->since) : COMPARE(a->order, b->order);
}

static bool apply_change(struct kernel_symbols *symbols, const struct symbol *change)
{
	const struct kallsyms_line *line = kallsyms_index_line(&symbols->at_start, change->start);

	if (!change->size)
		return note_departure(symbols, change);
	/* A module's weak import looks like a symbol of its own. */
	if (line && line->address == change->start &&
	    kallsyms_index_is_fixed(&symbols->at_start, line))
		return true;
	return unname_if_gone(symbols, change->start) &&
	       symbol_history_add(&symbols->history, change);
}

static bool apply_changes(struct kernel_symbols *symbols)
{
	CLEANUP(symtab_free) struct symtab changes = symbols->changes;

	symbols->changes = (struct symtab){0};
	array_sort(&changes.symbols, by_time);
	array_each (change, &changes.symbols)
		if (!apply_change(symbols, change))
			return false;
	return true;
}

static int collect_changes(struct kernel_symbols *symbols, bool may_be_in_module,
			   struct clock_pair *now, struct error *err)
{
	CLEANUP(symtab_free) struct symtab seen = {0};

	if (!module_watch_collect(symbols->modules, may_be_in_module, &seen) ||
	    !bpf_watch_collect(&symbols->bpf, &seen))
		return fail_memory(err);
	if (read_clocks(symbols, now, err))
		return -1;
	array_each (change, &seen.symbols) {
		change->since = on_trace_clock(symbols->earlier, *now, change->since);
		if (!symtab_add(&symbols->changes, change))
			return fail_memory(err);
	}
	return apply_changes(symbols) ? 0 : fail_memory(err);
}

/* The kernel's own symbols lie close together. */
static bool is_in_kernel_proper(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct kallsyms_line *line = kallsyms_index_line(&symbols->at_start, address);

	return line && kallsyms_index_is_fixed(&symbols->at_start, line) &&
	       address - line->address <= UINT16_MAX;
}

static bool reach_beyond_kernel(const struct kernel_symbols *symbols, const struct addresses *seen)
{
	array_each (address, seen)
		if (!is_in_kernel_proper(symbols, *address))
			return true;
	return false;
}

static bool may_be_in_bpf_program(const struct kernel_symbols *symbols, uint64_t address)
{
	CLEANUP(symtab_free) struct symtab few = {0};
	const struct symbol *symbol = latest_at(symbols, address, &few);

	return symbol ? !kallsyms_is_module(symbol->module)
		      : !is_in_kernel_proper(symbols, address);
}

static bool may_lack_bpf_program(struct kernel_symbols *symbols, const struct addresses *seen)
{
	array_each (address, seen)
		if (may_be_in_bpf_program(symbols, *address))
			return bpf_watch_has_new_programs(&symbols->bpf);
	return false;
}

/* A program that no notice told of would get the name of its neighbour, or its predecessor. */
static bool add_untold_programs(struct kernel_symbols *symbols, const struct symtab *listed,
				uint64_t since)
{
	array_each (program, &listed->symbols) {
		CLEANUP(symtab_free) struct symtab few = {0};

		if (kallsyms_is_module(program->module))
			continue;
		const struct symbol *known = latest_at(symbols, program->start, &few);

		if (known &&
		    ((known->start == program->start && !strcmp(known->name, program->name)) ||
		     (!*known->name && known->since > since)))
			continue;
		program->since = since;
		program->size =
			MIN(program->size, symbol_history_next(&symbols->history, program->start) -
						   program->start);
		if (!symbol_history_add(&symbols->history, program))
			return false;
	}
	return true;
}

/* The list is read before the notices, so that it adds only what they leave out. */
static int catch_up(struct kernel_symbols *symbols, const struct addresses *seen, struct error *err)
{
	CLEANUP(symtab_free) struct symtab listed = {0};
	uint64_t checked_before = symbols->bpf_checked_at;
	struct clock_pair now;

	symbols->bpf_checked_at = monotonic_ns();
	if (may_lack_bpf_program(symbols, seen) &&
	    !module_watch_read_symbols(symbols->modules, &listed))
		return fail_memory(err);
	if (collect_changes(symbols, reach_beyond_kernel(symbols, seen), &now, err))
		return -1;
	if (!add_untold_programs(symbols, &listed,
				 on_trace_clock(symbols->earlier, now, checked_before)))
		return fail_memory(err);
	symbols->earlier = now;
	return 0;
}

static bool store_first_name(struct kernel_symbols *symbols, uint64_t address, struct meta *news)
{
	CLEANUP(symtab_free) struct symtab few = {0};
	struct kallsyms_line *line = kallsyms_index_line(&symbols->at_start, address);

	if (!line || line->is_stored)
		return true;
	if (!kallsyms_index_parse(&symbols->at_start, address, &few))
		return false;
	const struct symbol *symbol = symtab_find(&few, line->address, 0);

	/* A heap address lies above some symbol too, and is not a reason to store that. */
	if (symbol && address - symbol->start >= symbol->size)
		return true;
	line->is_stored = true;
	return !symbol || symtab_add(&news->kernel, symbol);
}

static int store(struct kernel_symbols *symbols, struct addresses *seen, struct meta *news,
		 struct error *err)
{
	if (!symbols->modules && seen->count && !load(symbols))
		return fail_memory(err);
	if (!symbols->at_start.lines.count) {
		if (seen->count)
			warn_of_no_names(symbols);
		symtab_free(&symbols->changes);
		return 0;
	}
	if (catch_up(symbols, seen, err))
		return -1;
	array_each (address, seen)
		if (!store_first_name(symbols, *address, news) ||
		    !unname_if_gone(symbols, *address))
			return fail_memory(err);
	return symbol_history_store(&symbols->history, seen, &news->kernel) ? 0 : fail_memory(err);
}

int kernel_symbols_flush(struct kernel_symbols *symbols, struct meta *news, struct error *err)
{
	pthread_mutex_lock(&symbols->lock);
	CLEANUP(map_free) struct map noted = symbols->noted;

	symbols->noted = (struct map){0};
	pthread_mutex_unlock(&symbols->lock);

	struct addresses seen = {0};
	bool ok = true;

	map_each (slot, &noted)
		ok = ok && array_add(&seen, slot->key);

	int status = ok ? store(symbols, &seen, news, err) : fail_memory(err);

	array_free(&seen);
	return status;
}
