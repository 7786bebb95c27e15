/* Goes through the traces and their parts, and gives the columns that all tables have. */
#include <xxhash.h>

#include "dataset/maker.h"

static const struct row_maker *maker_of(const struct scan *scan)
{
	return scan->tables[0]->maker;
}

static void end_part(struct scan *scan)
{
	if (scan->state)
		maker_of(scan)->free_state(take(scan->state));
	analysis_free(&scan->analysis);
	stream_close(&scan->stream);
	scan->analysis = (struct analysis){0};
	scan->stream = (struct stream){0};
	scan->queue.count = scan->taken = 0;
	memset(scan->serials, 0, sizeof(scan->serials));
	scan->is_in_part = false;
	scan->part++;
}

static void end_trace(struct scan *scan)
{
	dataset_give_back(scan->dataset, take(scan->trace), take(scan->source));
	map_free(&scan->stacks_given);
	scan->part = scan->earlier_cases = 0;
}

static bool start_trace(struct scan *scan)
{
	while (!scan->trace && scan->next_trace < scan->dataset->traces.count) {
		struct trace *trace = &scan->dataset->traces.items[scan->next_trace++];

		if (scan_allows(scan, LOOKUP_FILE, trace->path))
			scan->trace = trace;
	}
	return scan->trace;
}

/* Returns 1, or 0 if there is none left, or -1. */
static int start_part(struct scan *scan, struct error *err)
{
	while (start_trace(scan)) {
		enum part_status status = maker_of(scan)->start(scan, err);

		if (status == PART_FAILED || scan_check_whole(scan, err))
			return -1;
		if (status == PART_STARTED)
			return scan->is_in_part = true;
		end_part(scan);
		if (status == NO_MORE_PARTS)
			end_trace(scan);
	}
	return 0;
}

int scan_next(struct scan *scan, struct error *err)
{
	int got;

	while ((got = scan->is_in_part ? 1 : start_part(scan, err)) > 0) {
		got = maker_of(scan)->next(scan, err);
		if (unlikely(scan->scratch.failed))
			return fail_memory(err);
		if (got < 0 || scan_check_whole(scan, err))
			break;
		if (likely(got))
			return 1;
		end_part(scan);
	}
	if (!got && !scan->was_interrupted)
		return 0;
	return scan->dataset->traces.count > 1 && !scan->was_interrupted
		       ? error_context(err, "%s", scan->trace->path)
		       : -1;
}

static struct datum wall_time_of_row(struct scan *scan)
{
	const struct trace *trace = scan->trace;

	if (!trace->has_date)
		return (struct datum){0};
	struct datum time = scan->table->time_column ? scan_value(scan, scan->table->time_column)
						     : datum_number(trace->start);

	return datum_number_if(time.is_known, (time.number + trace->date_offset) / NS_PER_US);
}

struct datum scan_value(struct scan *scan, size_t column)
{
	switch (column) {
	case FILE_COLUMN:
		return datum_text(scan->trace->path);
	case HOST_COLUMN:
		return datum_text(scan->trace->host);
	case KERNEL_COLUMN:
		return datum_text(scan->trace->kernel);
	case WALL_TIME_COLUMN:
		return wall_time_of_row(scan);
	default:
		if (scan->table->maker->value)
			return scan->table->maker->value(scan, column);
		return column - COMMON_COLUMNS < scan->cell_count
			       ? scan->cells[column - COMMON_COLUMNS]
			       : (struct datum){0};
	}
}

int64_t scan_row_id(const struct scan *scan)
{
	return (int64_t)XXH3_64bits_withSeed(scan->row_key, sizeof(scan->row_key),
					     map_pair(scan->trace->number, scan->part));
}

void scan_close(struct scan *scan)
{
	end_part(scan);
	end_trace(scan);
	array_free(&scan->queue);
	buffer_free(&scan->scratch);
	ids_free(&scan->hints.cpus);
	for (size_t i = 0; i < LOOKUPS; i++)
		strings_free(&scan->hints.texts[i]);
	*scan = (struct scan){0};
}

int scan_borrow(struct scan *scan, struct error *err)
{
	if (!scan->source)
		scan->source = dataset_borrow(scan->dataset, scan->trace, err);
	return scan->source ? 0 : -1;
}

bool scan_before_read(void *context)
{
	struct scan *scan = context;

	scan->was_interrupted |= !scan->dataset->before_read(scan->dataset->context, scan->source);
	return !scan->was_interrupted;
}

int scan_check_whole(const struct scan *scan, struct error *err)
{
	return unlikely(scan->was_interrupted) ? fail(err, "interrupted") : 0;
}

int scan_open_stream(struct scan *scan, struct error *err)
{
	if (scan_borrow(scan, err) || source_rewind(scan->source, err) ||
	    stream_open(&scan->stream, scan->source, scan->dataset->selection, err))
		return -1;
	scan->stream.merge.before_read = scan_before_read;
	scan->stream.merge.context = scan;
	return 0;
}

static bool restricts(const struct hints *hints, enum lookup lookup)
{
	return hints->restricted & 1U << lookup;
}

static bool is_within(struct bounds bounds, int64_t value)
{
	return value >= bounds.first && value <= bounds.last;
}

/* A source takes a list, and no range. */
static bool list_cpus(struct hints *hints)
{
	if (restricts(hints, LOOKUP_CPU) || (!hints->cpu.first && hints->cpu.last == MAX_CPUS - 1))
		return true;
	hints->cpus.count = 0;
	hints->restricted |= 1U << LOOKUP_CPU;
	for (int64_t cpu = hints->cpu.first; cpu <= hints->cpu.last; cpu++)
		if (!array_add(&hints->cpus, (uint32_t)cpu))
			return false;
	return true;
}

int scan_narrow(struct scan *scan, const bool *kinds, struct error *err)
{
	struct hints *hints = &scan->hints;
	struct source_wants *wants = &scan->source->wants;

	if (!list_cpus(hints))
		return fail_memory(err);
	wants->from = MAX(hints->time.first, 0);
	wants->to = hints->time.last == INT64_MAX ? UINT64_MAX : (uint64_t)MAX(hints->time.last, 0);
	wants->cpus = restricts(hints, LOOKUP_CPU) ? &hints->cpus : NULL;
	/* That is, at the window of --from and --to. */
	scan->stream.stops_at_window = !wants->from && wants->to == UINT64_MAX;
	return stream_want(&scan->stream, kinds, WANTED_IN_WINDOW, err);
}

bool scan_takes_event(struct scan *scan, const struct item *item, struct map *repeats,
		      uint64_t key[3])
{
	const struct hints *hints = &scan->hints;

	if (!is_within(hints->time, (int64_t)item->ts) || !is_within(hints->cpu, item->cpu) ||
	    !selects_item(&scan->stream.selector, item))
		return false;
	/* Hints keep or skip all the events of one lane, kind and time together. */
	uint64_t series = map_pair(item->buffer << 16 | item->cpu, item->record.kind);
	struct repeat {
		uint64_t ts, count;
	} *repeat = map_obtain(repeats, series, sizeof(*repeat));

	scan->scratch.failed |= !repeat;
	if (!repeat)
		return false;
	*repeat = (struct repeat){item->ts, repeat->ts == item->ts ? repeat->count + 1 : 1};
	key[0] = series;
	key[1] = item->ts;
	key[2] = repeat->count;
	return true;
}

bool scan_allows(const struct scan *scan, enum lookup lookup, const char *text)
{
	return !restricts(&scan->hints, lookup) ||
	       strings_contain(&scan->hints.texts[lookup], text);
}

bool scan_wants(const struct scan *scan, enum own_table table)
{
	for (size_t i = 0; i < scan->table_count; i++)
		if (scan->tables[i] == scan->dataset->tables.items[table])
			return true;
	return false;
}

struct queued_row *scan_push(struct scan *scan, enum own_table table, const struct datum *cells,
			     size_t count)
{
	if (!scan_wants(scan, table))
		return NULL;
	if (!array_reserve(&scan->queue, scan->queue.count + 1)) {
		scan->scratch.failed = true;
		return NULL;
	}
	struct queued_row *row = &scan->queue.items[scan->queue.count++];

	row->table = scan->dataset->tables.items[table];
	row->key[0] = scan->serials[table]++;
	row->key[1] = row->key[2] = 0;
	row->count = count;
	memcpy(row->cells, cells, count * sizeof(*cells));
	return row;
}

bool scan_pop(struct scan *scan)
{
	if (scan->taken == scan->queue.count) {
		scan->taken = scan->queue.count = 0;
		return false;
	}
	const struct queued_row *row = &scan->queue.items[scan->taken++];

	scan->table = row->table;
	scan->cells = row->cells;
	scan->cell_count = row->count;
	memcpy(scan->row_key, row->key, sizeof(row->key));
	return true;
}

void scan_note(struct scan *scan, const char *text, bool is_warning)
{
	struct dataset *dataset = scan->dataset;

	scan->scratch.failed |=
		!notes_add(is_warning ? &dataset->warnings : &dataset->notes, scan->trace, text);
}

void scan_note_results(struct scan *scan, const struct results *results)
{
	array_each (section, &results->sections)
		array_each (note, &section->notes)
			scan_note(scan, *note, false);
	array_each (warning, &results->warnings)
		scan_note(scan, *warning, true);
}

void fold_frame(struct buffer *folded, const char *name)
{
	if (folded->size)
		buffer_add_char(folded, ';');
	for (; *name; name++)
		buffer_add_char(folded, *name == ';' ? ':' : *name);
}

struct datum datum_of_cell(const struct cell *cell, enum ktr_type type, struct buffer *scratch)
{
	if (cell->is_null)
		return (struct datum){0};
	if (type == KTR_TEXT)
		return datum_text(cell->text);
	if (type == KTR_REAL || type == KTR_PERCENT)
		return (struct datum){true, .real = cell->real};
	if (type != KTR_STACK)
		return datum_number(type == KTR_FLAG ? !!cell->number : cell->number);
	scratch->size = 0;
	for (size_t i = 0; i < cell->frame_count; i++)
		fold_frame(scratch, cell->frames[i]);
	return datum_bytes(buffer_bytes(scratch));
}
