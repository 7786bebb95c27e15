/* The end of a flight recording: how the incidents compare with all the other spans. */
#include "cli/flight/flight.h"

#include "cli/screen.h"
#include "render/table.h"

struct making {
	struct arena *arena;
	struct section section;
	struct table *table; /* the latest */
};

static void start_table(struct making *making, const char *title, const struct ktr_column *columns)
{
	struct arena *arena = making->arena;

	making->table = *arena_push(arena, &making->section.tables) =
		arena_new(arena, struct table);
	making->table->name = making->table->title = title;
	for (; columns->name; columns++)
		*arena_push(arena, &making->table->columns) = *columns;
}

static void add_numbers(struct making *making, const uint64_t *numbers)
{
	size_t count = making->table->columns.count;
	struct cell *cells = arena_alloc(making->arena, count * sizeof(*cells));

	for (size_t i = 0; i < count; i++)
		cells[i].number = numbers[i];
	arena_push(making->arena, &making->table->rows)->cells = cells;
}

static void add_bucket(void *making, uint64_t from_ns, uint64_t to_ns, uint64_t count)
{
	add_numbers(making, (uint64_t[]){from_ns, to_ns, count});
}

static void make_tables(struct making *making, const struct ktr_stats *spans, const char *subject)
{
	static const struct ktr_column figures[] = {
		{"count", "COUNT", KTR_COUNT},   {"min_ns", "MIN", KTR_DURATION},
		{"p50_ns", "P50", KTR_DURATION}, {"p90_ns", "P90", KTR_DURATION},
		{"p99_ns", "P99", KTR_DURATION}, {"p999_ns", "P99.9", KTR_DURATION},
		{"max_ns", "MAX", KTR_DURATION}, {0},
	};
	static const struct ktr_column buckets[] = {
		{"from_ns", "FROM", KTR_DURATION},
		{"to_ns", "BELOW", KTR_DURATION},
		{"count", "COUNT", KTR_BAR},
		{0},
	};

	start_table(making, arena_format(making->arena, "All spans of %s", subject), figures);
	add_numbers(making, (uint64_t[]){spans->count, spans->min, stats_percentile(spans, 500),
					 stats_percentile(spans, 900), stats_percentile(spans, 990),
					 stats_percentile(spans, 999), spans->max});
	start_table(making, "Distribution", buckets);
	ktr_stats_buckets(spans, add_bucket, making);
}

static int make_section(struct making *making, const struct condition_watch *watch)
{
	struct arena *arena = making->arena;
	const char *subject = watch->condition->subject;

	if (setjmp(arena->escape))
		return -1;
	if (watch->spans.count)
		make_tables(making, &watch->spans, subject);
	else
		*arena_push(arena, &making->section.notes) =
			arena_format(arena, "No span of %s was seen from start to end.", subject);
	if (watch->unpaired)
		*arena_push(arena, &making->section.notes) = arena_format(
			arena, "Not judged, for lack of one end or for lost events: %s span%s.",
			show_count(watch->unpaired).text, plural(watch->unpaired));
	return 0;
}

int flight_sum_up(const struct condition_watch *watch, struct error *err)
{
	CLEANUP(arena_free) struct arena arena = {.err = err};
	struct making making = {&arena};
	struct screen screen;

	if (make_section(&making, watch))
		return -1;
	screen_open(&screen, &(struct screen_options){OUTPUT_TEXT, .no_pager = true});
	buffer_add_char(&screen.outlet.text, '\n');
	render_results_text(&screen.outlet, &(struct results){{&making.section, 1}});
	return screen_close(&screen, 0, err);
}
