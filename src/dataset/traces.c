/* The table `traces`, with a row for each file, and the scan of any rows that are kept. */
#include "dataset/maker.h"
#include "views/describe.h"

#define LONGEST_UPTIME_NS (1000000000 * NS_PER_S) /* as a date, it is in 2001 */

struct datum *keep_row(struct dataset *dataset, struct data_table *table, const struct trace *trace)
{
	struct arena *arena = &dataset->arena;
	size_t count = table->columns.count - COMMON_COLUMNS;
	struct datum *cells = arena_alloc(arena, count * sizeof(*cells));

	while (table->kept.count <= trace->number)
		arena_push(arena, &table->kept);
	*arena_push(arena, &table->kept.items[trace->number]) = (struct kept_row){cells, count};
	table->has_rows = true;
	return cells;
}

/* Each table is a part. */
static enum part_status start(struct scan *scan, struct error *err)
{
	if (scan->part == scan->table_count)
		return NO_MORE_PARTS;
	const struct data_table *table = scan->table = scan->tables[scan->part];

	array_each (note, &table->notes)
		if (note->trace == scan->trace->number)
			scan_note(scan, note->text, note->is_warning);
	return scan->trace->number < table->kept.count ? PART_STARTED : PART_IS_EMPTY;
}

static int next(struct scan *scan, struct error *err)
{
	const __auto_type rows = &scan->table->kept.items[scan->trace->number];

	if (scan->taken == rows->count)
		return 0;
	scan->cells = rows->items[scan->taken].cells;
	scan->cell_count = rows->items[scan->taken].count;
	scan->row_key[0] = scan->taken++;
	return 1;
}

const struct row_maker kept_rows = {start, next};

void traces_add_table(struct dataset *dataset)
{
	static const struct data_column columns[] = {
		{"start_ns", COLUMN_TIME},
		{"duration_ns"},
		{"arch", COLUMN_TEXT},
		{"cpus"},
		{"clock", COLUMN_TEXT},
		{"events"},
		{"lost"},
		{"incident", COLUMN_TEXT},
		{0},
	};
	struct data_table *table =
		schema_add_own_table(dataset, "traces", "each file", &kept_rows, columns);

	for (size_t i = 0; i < COMMON_COLUMNS; i++)
		table->columns.items[i].flags = 0;
}

static const char *copy_of(struct arena *arena, const char *text)
{
	return text ? arena_intern(arena, bytes_of(text)) : NULL;
}

static void find_date(struct trace *trace, const struct meta *meta)
{
	uint64_t date = meta_get_number(meta, META_DATE);
	/* `trace-cmd record --date` moves the times themselves. TAI is ahead of UTC, by leap
	 * seconds. */
	bool is_moved = trace->start > LONGEST_UPTIME_NS && strcmp(meta_clock(meta), "tai") != 0;

	trace->has_date = !trace->is_ticks && (date || is_moved);
	trace->date_offset = date ? date - (meta_get_number(meta, META_START) ?: trace->start) : 0;
}

void traces_note_trace(struct dataset *dataset, struct trace *trace, const struct source *source)
{
	struct arena *arena = &dataset->arena;
	struct trace_info info = {0};
	int result = describe_trace(source, &info, arena->err);

	trace->is_incomplete =
		info.lost || info.stack_gaps || info.missed_probes || info.pauses.count;
	const struct trace_info facts = info;

	trace_info_free(&info);
	if (result)
		arena_escape(arena);
	trace->host = copy_of(arena, facts.host);
	trace->kernel = copy_of(arena, facts.kernel);
	trace->start = facts.start;
	trace->is_ticks = !facts.is_nanoseconds;
	find_date(trace, &source->meta);
	const struct datum cells[] = {
		datum_number(facts.start),
		datum_number(facts.end - facts.start),
		datum_text(copy_of(arena, facts.arch)),
		datum_number(facts.cpus),
		datum_text(copy_of(arena, facts.clock)),
		datum_number(facts.events),
		datum_number(facts.lost),
		datum_text(copy_of(arena, facts.incident.when)),
	};

	memcpy(keep_row(dataset, dataset->tables.items[TABLE_TRACES], trace), cells, sizeof(cells));
}
