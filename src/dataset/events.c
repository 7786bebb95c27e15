/* The table `events`, and one for each name of an event. A field is decoded when it is asked for.
 */
#include "dataset/maker.h"
#include "frames/frames.h"
#include "print/printer.h"

/* With the common ones, this stays below the 2,000 columns that SQLite allows. */
#define MOST_FIELDS 1900

enum content {
	A_FIELD,
	ITS_TIME,
	ITS_CPU,
	ITS_PID,
	ITS_TGID,
	ITS_COMM,
	ITS_EVENT,
	ITS_NAME,
	ITS_BUFFER,
	ITS_FLAGS,
	ITS_TEXT,
};

/* Those of all formats of one name, in every trace. */
struct field_list {
	ARRAY(struct data_column) columns;
};

/* Where the events of one format go. */
struct binding {
	const struct data_table *table;
	const struct field *fields[]; /* by column; NULL where the format has none */
};

struct reading {
	struct item item;
	ARRAY(struct binding *) bindings; /* by event id */
	struct map repeats;
	struct printer *printer;
};

static enum column_type type_of(const struct field *field)
{
	if (field->shape != FIELD_NUMBER)
		return COLUMN_TEXT;
	/* A long is wide on some hosts of a fleet, and their columns must be of one type. */
	return !field->is_signed && (field->size == 8 || field->is_pointer ||
				     strstr(field->type, "long"))
		       ? COLUMN_UNSIGNED
		       : COLUMN_INTEGER;
}

static bool holds(const struct data_column *column, const struct field *field)
{
	return column->origin && !strcmp(column->origin, field->name) &&
	       (column->type == COLUMN_TEXT) == (field->shape != FIELD_NUMBER);
}

static struct data_table *table_of(const struct dataset *dataset, const struct format *format)
{
	return map_get(dataset->by_origin,
		       (uintptr_t)intern_find(&dataset->arena.texts, bytes_of(format->name)));
}

static void free_reading(void *state)
{
	struct reading *reading = state;

	array_each (binding, &reading->bindings)
		free(*binding);
	array_free(&reading->bindings);
	map_free_values(&reading->repeats);
	printer_free(reading->printer);
	free(reading);
}

static const struct data_table *wanted_table(const struct scan *scan, const struct format *format)
{
	const struct selector *selector = &scan->stream.selector;

	if (!census_of_kind(&scan->source->foreseen, format->id) ||
	    (selector->kinds && !selector->kinds[format->id]) ||
	    !scan_allows(scan, LOOKUP_EVENT, format->full_name) ||
	    !scan_allows(scan, LOOKUP_KIND, format->name))
		return NULL;
	const struct data_table *own = table_of(scan->dataset, format);

	for (size_t i = 0; i < scan->table_count; i++)
		if (scan->tables[i] == own || scan->tables[i]->origin == OF_KTR)
			return scan->tables[i];
	return NULL;
}

static bool bind(struct reading *reading, const struct format *format,
		 const struct data_table *table)
{
	struct binding **binding = array_at(&reading->bindings, format->id);

	if (!binding ||
	    !(*binding = calloc(1, sizeof(**binding) + table->columns.count * sizeof(void *))))
		return false;
	(*binding)->table = table;
	for (size_t i = COMMON_COLUMNS; i < table->columns.count; i++)
		array_each (field, &format->fields)
			if (!(*binding)->fields[i] && holds(&table->columns.items[i], field))
				(*binding)->fields[i] = field;
	return true;
}

static enum part_status start(struct scan *scan, struct error *err)
{
	if (scan->part)
		return NO_MORE_PARTS;
	AUTO(free) bool *kinds = calloc(RECORD_LOSS, sizeof(*kinds));
	struct reading *reading = scan->state = calloc(1, sizeof(*reading));

	if (!kinds || !reading)
		return fail_memory(err);
	if (scan_open_stream(scan, err))
		return PART_FAILED;
	array_each (format, &scan->source->meta.catalog.formats) {
		const struct data_table *table = wanted_table(scan, *format);

		kinds[(*format)->id] = table;
		if (table && !bind(reading, *format, table))
			return fail_memory(err);
	}
	if (!reading->bindings.count)
		return PART_IS_EMPTY;
	return scan_narrow(scan, kinds, err) ? PART_FAILED : PART_STARTED;
}

static int next(struct scan *scan, struct error *err)
{
	struct reading *reading = scan->state;
	const struct item *item = &reading->item;
	int got;

	while ((got = stream_next(&scan->stream, &reading->item, err)) > 0) {
		if (item->type != ITEM_EVENT || item->record.kind >= reading->bindings.count)
			continue;
		const struct binding *binding = reading->bindings.items[item->record.kind];

		if (binding && scan_takes_event(scan, item, &reading->repeats, scan->row_key)) {
			scan->table = binding->table;
			break;
		}
	}
	return got;
}

/* As JSON, which every engine can take apart. */
static struct datum array_value(const struct item *item, const struct field *field,
				struct buffer *out)
{
	struct bytes bytes = field_bytes(field, &item->record);
	enum stack_origin origin = frames_origin(item->format);
	size_t count = origin == STACK_FTRACE_KERNEL || origin == STACK_FTRACE_USER
			       ? format_stack_depth(item->format, &item->record)
			       : bytes.size / field->element_size;

	out->size = 0;
	buffer_add_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		if (i)
			buffer_add_char(out, ',');
		if (field->is_signed)
			buffer_add_signed(out, (int64_t)field_element(field, bytes, i));
		else
			buffer_add_decimal(out, field_element(field, bytes, i), 0, ' ');
	}
	buffer_add_char(out, ']');
	return datum_bytes(buffer_bytes(out));
}

static struct datum field_value(const struct item *item, const struct field *field,
				struct buffer *scratch)
{
	if (!field)
		return (struct datum){0};
	if (field->shape == FIELD_NUMBER)
		return datum_number_if(field_fits(field, &item->record),
				       field_number(field, &item->record));
	return field->shape == FIELD_STRING ? datum_bytes(field_string(field, &item->record))
					    : array_value(item, field, scratch);
}

static struct datum printed(struct scan *scan, struct reading *reading)
{
	struct buffer *out = &scan->scratch;

	out->size = 0;
	if (reading->printer || (reading->printer = printer_new(&scan->source->meta)))
		printer_print(reading->printer, reading->item.format, &reading->item.record,
			      reading->item.cpu, out);
	else
		out->failed = true;
	return datum_bytes(buffer_bytes(out));
}

static struct datum value(struct scan *scan, size_t column)
{
	struct reading *reading = scan->state;
	const struct item *item = &reading->item;
	const struct meta *meta = &scan->source->meta;

	switch ((enum content)scan->table->columns.items[column].content) {
	case ITS_TIME:
		return datum_number(item->ts);
	case ITS_CPU:
		return datum_number(item->cpu);
	case ITS_PID:
		return datum_number(field_number(item->format->pid, &item->record));
	case ITS_TGID:
		return datum_number_if(item->task->tgid, item->task->tgid);
	case ITS_COMM:
		return datum_bytes((struct bytes){item->task->comm, item->task->comm_size});
	case ITS_EVENT:
		return datum_text(item->format->full_name);
	case ITS_NAME:
		return datum_text(item->format->name);
	case ITS_BUFFER:
		return datum_text(item->buffer < meta->buffers.count
					  ? meta->buffers.items[item->buffer].name
					  : "");
	case ITS_FLAGS:
		return field_value(item, item->format->flags, &scan->scratch);
	case ITS_TEXT:
		return printed(scan, reading);
	case A_FIELD:
		break;
	}
	return field_value(item, reading->bindings.items[item->record.kind]->fields[column],
			   &scan->scratch);
}

/* Two, since an event is a row of one table in a scan. */
static const struct row_maker all_events = {start, next, value, free_reading};
static const struct row_maker named_events = {start, next, value, free_reading};

void events_add_table(struct dataset *dataset)
{
	static const struct data_column columns[] = {
		{"ts_ns", COLUMN_TIME, 0, LOOKUP_TIME, ITS_TIME},
		{"cpu", COLUMN_INTEGER, 0, LOOKUP_CPU, ITS_CPU},
		{"pid", .content = ITS_PID},
		{"tgid", COLUMN_INTEGER, COLUMN_HIDDEN, .content = ITS_TGID},
		{"comm", COLUMN_TEXT, .content = ITS_COMM},
		{"event", COLUMN_TEXT, 0, LOOKUP_EVENT, ITS_EVENT},
		{"name", COLUMN_TEXT, COLUMN_HIDDEN, LOOKUP_KIND, ITS_NAME},
		{"buffer", COLUMN_TEXT, COLUMN_HIDDEN, .content = ITS_BUFFER},
		{"common_flags", COLUMN_INTEGER, COLUMN_HIDDEN, .content = ITS_FLAGS},
		{"text", COLUMN_TEXT, COLUMN_DERIVED, .content = ITS_TEXT},
		{0},
	};

	schema_add_own_table(dataset, "events", "every event, with its text", &all_events, columns)
		->is_long = true;
}

static void add_field(struct arena *arena, struct field_list *list, const struct field *field)
{
	array_each (column, &list->columns)
		if (holds(column, field))
			return;
	const char *name = arena_intern(arena, bytes_of(field->name));

	*arena_push(arena, &list->columns) =
		(struct data_column){name, type_of(field), .origin = name};
}

static struct data_table *add_table(struct dataset *dataset, const struct format *format)
{
	struct arena *arena = &dataset->arena;
	struct data_table *table =
		schema_add_table(dataset, format->name, TEXT("event_%s", format->name),
				 (struct data_table){.summary = arena_format(arena, "the event %s",
									     format->full_name),
						     OF_EVENT,
						     &named_events,
						     .is_long = true});

	arena_require(arena,
		      map_put(dataset->by_origin,
			      (uintptr_t)arena_intern(arena, bytes_of(format->name)), table));
	return table;
}

void events_note_trace(struct dataset *dataset, struct map *fields, const struct source *source)
{
	struct arena *arena = &dataset->arena;

	array_each (entry, &source->meta.catalog.formats) {
		const struct format *format = *entry;
		struct data_table *table = table_of(dataset, format) ?: add_table(dataset, format);
		struct field_list *list =
			arena_map_at(arena, fields, (uintptr_t)table, sizeof(*list));

		table->has_rows |= census_of_kind(&source->foreseen, format->id) > 0;
		array_each (field, &format->fields) {
			add_field(arena, list, field);
			if (list->columns.count <= MOST_FIELDS)
				continue;
			(void)fail(arena->err, "the event %s has more fields than the limit of %d",
				   format->name, MOST_FIELDS);
			arena_escape(arena);
		}
	}
}

static bool has_field(const struct field_list *list, const char *name)
{
	array_each (column, &list->columns)
		if (!strcasecmp(column->name, name))
			return true;
	return false;
}

/* As in the kernel's filters, a field keeps its name, and common_pid is always the task's. */
static void add_general_column(struct dataset *dataset, struct data_table *table,
			       const struct field_list *list, struct data_column column)
{
	bool is_shown = column.content <= ITS_COMM && !column.flags;
	struct data_column common = column;

	column.flags = common.flags |= is_shown ? 0 : COLUMN_HIDDEN;
	common.name = TEXT("common_%s", column.name);
	if (column.content == ITS_TIME) {
		schema_add_column(dataset, table, column, "");
	} else if (has_field(list, column.name)) {
		schema_add_column(dataset, table, common, "");
	} else {
		schema_add_column(dataset, table, column, "");
		common.flags = COLUMN_HIDDEN | COLUMN_DERIVED;
		if (is_shown)
			schema_add_column(dataset, table, common, "");
	}
}

void events_settle_columns(struct dataset *dataset, const struct map *fields)
{
	const struct data_table *all = dataset->tables.items[TABLE_EVENTS];

	array_each (table, &dataset->tables) {
		const struct field_list *list = map_get(fields, (uintptr_t)*table);

		if (!list)
			continue;
		for (size_t i = COMMON_COLUMNS; i < all->columns.count; i++)
			if (all->columns.items[i].content != ITS_NAME)
				add_general_column(dataset, *table, list, all->columns.items[i]);
		array_each (column, &list->columns)
			schema_add_column(dataset, *table, *column, "field_");
	}
}
