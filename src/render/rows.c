#include "render/rows.h"

#include <math.h>

#include "base/escape.h"
#include "base/units.h"
#include "render/json.h"
#include "render/results.h"
#include "render/table.h"

#define MOST_ROWS_HELD 10000
#define MOST_BYTES_HELD (16 << 20)
#define COLUMNS_AT_ONCE 64 /* that a table in text can have */

/* With the fewest digits that read back as the same number. */
static void add_real(struct buffer *out, double real)
{
	const char *brief = TEXT("%.15g", real);

	buffer_add_text(out, strtod(brief, NULL) == real ? brief : TEXT("%.17g", real));
}

static void add_number(struct buffer *out, const struct typed_datum *value)
{
	if (value->type == COLUMN_REAL)
		add_real(out, value->datum.real);
	else if (value->type == COLUMN_UNSIGNED)
		buffer_add_decimal(out, value->datum.number, 0, ' ');
	else
		buffer_add_signed(out, value->datum.number);
}

static void add_json_row(const struct rows_renderer *renderer, const struct typed_datum *values)
{
	struct buffer *out = &renderer->outlet->text;

	buffer_add_text(out, renderer->rows ? ",\n{" : "\n{");
	for (size_t i = 0; i < renderer->columns; i++) {
		const struct typed_datum *value = &values[i];

		if (!value->datum.is_known ||
		    (value->type == COLUMN_REAL && !isfinite(value->datum.real))) {
			json_null(out, renderer->names[i]);
		} else if (value->type == COLUMN_TEXT) {
			json_bytes(out, renderer->names[i], value->datum.text);
		} else {
			json_key(out, renderer->names[i]);
			add_number(out, value);
		}
	}
	buffer_add_char(out, '}');
}

static void add_csv_row(const struct rows_renderer *renderer, const struct typed_datum *values)
{
	struct buffer *out = &renderer->outlet->text;

	for (size_t i = 0; i < renderer->columns; i++) {
		if (values[i].datum.is_known && values[i].type == COLUMN_TEXT)
			escape_for_csv(out, values[i].datum.text);
		else if (values[i].datum.is_known)
			add_number(out, &values[i]);
		buffer_add_char(out, i + 1 < renderer->columns ? ',' : '\n');
	}
}

static const char *kept(struct rows_renderer *renderer, struct bytes text)
{
	const char *copy = intern(&renderer->texts, text);

	renderer->held_bytes += text.size;
	renderer->has_failed |= !copy;
	return copy ?: "";
}

static bool is_name_of_time(const char *name)
{
	static const char *const words[] = {"ts_ns", "start_ns", "end_ns", "at_ns"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (!strcmp(name, words[i]) || ends_with(name, TEXT("_%s", words[i])))
			return true;
	return false;
}

/* How one value would best be shown. KTR_REAL stands for any figure that is shown as a text. */
static enum ktr_type type_for(const struct typed_datum *value, const char *name, bool is_time)
{
	bool is_real = value->type == COLUMN_REAL;
	bool is_amount = is_real ? value->datum.real >= 0 && value->datum.real < 1e18
				 : value->datum.number >= 0;

	if (value->type == COLUMN_TEXT)
		return KTR_TEXT;
	if (is_amount && ends_with(name, "_ns"))
		return is_time || value->type == COLUMN_TIME ? KTR_TIME : KTR_DURATION;
	return is_real || (!is_amount && value->type == COLUMN_UNSIGNED) ? KTR_REAL : KTR_INTEGER;
}

static enum ktr_type type_of_column(const struct rows_renderer *renderer, size_t column)
{
	const char *name = renderer->names[column];
	bool is_time = is_name_of_time(name), has_value = false;
	enum ktr_type common = KTR_REAL;

	for (size_t i = column; i < renderer->held.count; i += renderer->columns) {
		if (!renderer->held.items[i].datum.is_known)
			continue;
		enum ktr_type type = type_for(&renderer->held.items[i], name, is_time);

		if (type == KTR_TEXT)
			return type;
		common = !has_value || type == common ? type : KTR_REAL;
		has_value = true;
	}
	return common;
}

static const char *as_text(struct rows_renderer *renderer, const struct typed_datum *value)
{
	const struct datum *datum = &value->datum;
	char text[48];

	if (!datum->is_known)
		return "-";
	if (value->type == COLUMN_TEXT)
		return datum->text.data;
	if (value->type == COLUMN_REAL)
		snprintf(text, sizeof(text),
			 fabs(datum->real) >= 1 && fabs(datum->real) < 1e15 ? "%.2f" : "%.3g",
			 datum->real);
	else
		snprintf(text, sizeof(text),
			 value->type == COLUMN_UNSIGNED && datum->number < 0 ? "0x%llx" : "%lld",
			 (long long)datum->number);
	return kept(renderer, bytes_of(text));
}

static struct cell cell_for(struct rows_renderer *renderer, const struct typed_datum *value,
			    enum ktr_type type)
{
	if (type == KTR_TEXT)
		return (struct cell){.text = as_text(renderer, value)};
	return (struct cell){!value->datum.is_known,
			     .number = value->datum.is_known && value->type == COLUMN_REAL
					       ? llround(value->datum.real)
					       : value->datum.number};
}

static void show_columns(struct rows_renderer *renderer, const char *title, size_t first)
{
	size_t count = MIN(renderer->columns - first, COLUMNS_AT_ONCE);
	size_t rows = renderer->held.count / renderer->columns;
	AUTO(free) struct cell *cells = calloc(rows * count + 1, sizeof(*cells));
	AUTO(free) struct table_row *lines = calloc(rows + 1, sizeof(*lines));
	struct ktr_column columns[COLUMNS_AT_ONCE];

	renderer->has_failed |= !cells || !lines;
	if (!cells || !lines)
		return;
	for (size_t i = 0; i < count; i++) {
		const char *name = renderer->names[first + i];
		enum ktr_type type = type_of_column(renderer, first + i);

		columns[i] = type == KTR_REAL
				     ? (struct ktr_column){name, name, KTR_TEXT, TABLE_FIGURE}
				     : (struct ktr_column){name, name, type};
		for (size_t row = 0; row < rows; row++) {
			lines[row].cells = cells + row * count;
			lines[row].cells[i] =
				cell_for(renderer,
					 &renderer->held.items[row * renderer->columns + first + i],
					 columns[i].type);
		}
	}
	render_table_text(renderer->outlet,
			  &(struct table){"rows", title, {columns, count}, {lines, rows}},
			  renderer->is_ticks);
}

static void show_held(struct rows_renderer *renderer, bool is_last)
{
	uint64_t before = renderer->rows - renderer->held.count / renderer->columns;
	const char *title =
		!renderer->rows ? "Rows"
		: is_last && !before
			? TEXT("%s row%s", show_count(renderer->rows).text, plural(renderer->rows))
			: TEXT("Rows %s to %s", show_count(before + 1).text,
			       show_count(renderer->rows).text);

	if (!before)
		renderer->open(renderer);
	for (size_t first = 0; first < renderer->columns; first += COLUMNS_AT_ONCE) {
		buffer_add_text(&renderer->outlet->text, first || before ? "\n" : "");
		show_columns(renderer, title, first);
	}
	intern_free(&renderer->texts);
	renderer->held.count = renderer->held_bytes = 0;
}

static void hold_row(struct rows_renderer *renderer, const struct typed_datum *values)
{
	if (renderer->held.count / renderer->columns == MOST_ROWS_HELD ||
	    renderer->held_bytes > MOST_BYTES_HELD)
		show_held(renderer, false);
	if (!array_reserve(&renderer->held, renderer->held.count + renderer->columns)) {
		renderer->has_failed = true;
		return;
	}
	renderer->held_bytes += renderer->columns * sizeof(*values);
	for (size_t i = 0; i < renderer->columns; i++) {
		struct typed_datum *copy = &renderer->held.items[renderer->held.count++];

		*copy = values[i];
		if (copy->datum.is_known && copy->type == COLUMN_TEXT)
			copy->datum.text.data = kept(renderer, copy->datum.text);
	}
}

void rows_start(struct rows_renderer *renderer)
{
	struct outlet *outlet = renderer->outlet;

	if (outlet->format == OUTPUT_TEXT)
		return;
	renderer->open(renderer);
	render_results_start(outlet);
	if (outlet->format == OUTPUT_JSON)
		json_open(&outlet->text, "rows", '[');
	for (size_t i = 0; outlet->format == OUTPUT_CSV && i < renderer->columns; i++) {
		escape_for_csv(&outlet->text, bytes_of(renderer->names[i]));
		buffer_add_char(&outlet->text, i + 1 < renderer->columns ? ',' : '\n');
	}
}

bool rows_add(struct rows_renderer *renderer, const struct typed_datum *values)
{
	struct outlet *outlet = renderer->outlet;

	if (outlet->format == OUTPUT_JSON)
		add_json_row(renderer, values);
	else if (outlet->format == OUTPUT_CSV)
		add_csv_row(renderer, values);
	else
		hold_row(renderer, values);
	renderer->rows++;
	return outlet_flush_if_full(outlet) && !renderer->has_failed;
}

void rows_finish(struct rows_renderer *renderer)
{
	if (renderer->outlet->format == OUTPUT_JSON)
		buffer_add_text(&renderer->outlet->text, "]}");
	else if (renderer->outlet->format == OUTPUT_TEXT)
		show_held(renderer, true);
	renderer->outlet->text.failed |= renderer->has_failed;
}

void rows_free(struct rows_renderer *renderer)
{
	array_free(&renderer->held);
	intern_free(&renderer->texts);
}
