#include "render/results.h"

#include "base/units.h"
#include "render/info.h"
#include "render/json.h"
#include "render/table.h"

#define EVENTS_NAMED 4

void render_results_start(struct outlet *outlet)
{
	if (outlet->format == OUTPUT_JSON)
		buffer_add_text(&outlet->text, "{\"tables\":{");
}

void json_warnings(struct buffer *out, const struct results *results)
{
	json_open(out, "warnings", '[');
	array_each (warning, &results->warnings)
		json_text(out, NULL, *warning);
	buffer_add_char(out, ']');
}

static void as_json(struct outlet *outlet, const struct showing *showing)
{
	struct buffer *out = &outlet->text;

	array_each (section, &showing->results->sections)
		array_each (table, &section->tables)
			if (!showing->only || showing->only == *table)
				render_table_json(outlet, *table);
	buffer_add_text(out, "},\n\"notes\":[");
	array_each (section, &showing->results->sections)
		array_each (note, &section->notes)
			json_text(out, NULL, *note);
	buffer_add_char(out, ']');
	json_warnings(out, showing->results);
	buffer_add_text(out, ",\n");
	if (showing->old_info)
		json_trace_info(out, "old", showing->old_info);
	json_trace_info(out, showing->old_info ? "new" : "trace", showing->info);
	buffer_add_text(out, "}\n");
}

static void as_csv(struct outlet *outlet, const struct showing *showing)
{
	const struct table *table = showing->only;

	array_each (section, &showing->results->sections)
		if (!table && section->tables.count)
			table = section->tables.items[0];
	if (table && !showing->after_graph)
		render_table_csv(outlet, table);
	else if (!showing->after_graph)
		render_info(outlet, showing->info);
}

void render_summary_head(struct outlet *outlet, const struct trace_info *info)
{
	struct buffer *out = &outlet->text;
	size_t kinds = info->event_counts.count;

	render_info_head(outlet, info);
	for (size_t i = 0; i < MIN(kinds, EVENTS_NAMED); i++) {
		buffer_printf(out, "%21s  ", show_count(info->event_counts.items[i].count).text);
		outlet_name(outlet, info->event_counts.items[i].name);
		buffer_add_char(out, '\n');
	}
	if (kinds > EVENTS_NAMED)
		buffer_printf(out, "%21s  and %zu more kind%s (ktr info)\n", "",
			      kinds - EVENTS_NAMED, plural(kinds - EVENTS_NAMED));
}

static void as_text(struct outlet *outlet, const struct showing *showing)
{
	bool has_tables = showing->results->sections.count;

	if (showing->after_graph && (has_tables || showing->with_head))
		buffer_add_char(&outlet->text, '\n');
	if (showing->only) {
		render_table_text(outlet, showing->only, showing->results->is_ticks);
		return;
	}
	if (showing->with_head) {
		render_summary_head(outlet, showing->info);
		buffer_add_text(
			&outlet->text,
			has_tables
				? "\n"
				: "\nNo analysis applies to these events; 'ktr report' lists them.\n");
	}
	render_results_text(outlet, showing->results);
}

void render_results(struct outlet *outlet, const struct showing *showing)
{
	if (outlet->format == OUTPUT_JSON)
		as_json(outlet, showing);
	else if (outlet->format == OUTPUT_CSV)
		as_csv(outlet, showing);
	else
		as_text(outlet, showing);
}
