#include "result/overview.h"

#include "base/map.h"
#include "base/util.h"

#define FINEST_GRAIN 256
#define SMALLEST_LIMIT 16
/* However many threads there are, the CPUs keep this many between them. */
#define CPU_SEGMENTS (OVERVIEW_SEGMENTS / 4)
#define DEEPEST_LANE 63
#define LANES_FOR_OVERLAPS 8
#define DETAIL_BYTES (1 << 20) /* for each kind of track */
#define MOST_DETAILED_ROWS 500000
#define LONGEST_DETAIL 500

static void absorb(struct segment *into, const struct segment *next, bool is_counter)
{
	into->start = MIN(into->start, next->start);
	into->end = MAX(into->end, next->end);
	into->count += next->count;
	if (is_counter) {
		into->low = MIN(into->low, next->low);
		into->high = MAX(into->high, next->high);
		into->last = next->last;
		return;
	}
	into->running_ns += next->running_ns;
	into->runnable_ns += next->runnable_ns;
	if (into->name == next->name) {
		into->name_weight += next->name_weight;
	} else if (into->name_weight < next->name_weight) {
		into->name = next->name;
		into->name_weight = next->name_weight;
	}
}

static void double_grain(struct overview *overview, struct overview_lane *lane, bool is_counter)
{
	struct segment *kept = lane->segments.items;

	lane->grain = lane->grain >> 63 ? UINT64_MAX : MAX(2 * lane->grain, FINEST_GRAIN);
	for (size_t i = 1; i < lane->segments.count; i++) {
		const struct segment *next = &lane->segments.items[i];

		if (next->end - kept->start <= lane->grain)
			absorb(kept, next, is_counter);
		else
			*++kept = *next;
	}
	size_t count = kept - lane->segments.items + 1;

	overview->segments -= lane->segments.count - count;
	lane->segments.count = count;
}

static void fit_lane(struct overview *overview, struct overview_lane *lane, enum track_kind kind)
{
	size_t limit = overview->lane_limit;

	if (kind == TRACK_CPU)
		limit = MAX(limit, CPU_SEGMENTS / MAX(overview->cpu_lanes, 1));
	if (likely(lane->segments.count <= limit))
		return;
	while (lane->segments.count > limit * 7 / 8)
		double_grain(overview, lane, kind == TRACK_COUNTER);
	struct segment *smaller = lane->segments.capacity > 2 * limit
					  ? realloc(lane->segments.items, limit * sizeof(*smaller))
					  : NULL;

	if (smaller) {
		lane->segments.items = smaller;
		lane->segments.capacity = limit;
	}
}

/* The fullest lanes give way, so that quiet ones stay exact. */
static void fit_all(struct overview *overview)
{
	while (overview->segments > OVERVIEW_SEGMENTS && overview->lane_limit > SMALLEST_LIMIT) {
		overview->lane_limit = MAX(overview->lane_limit * 7 / 8, SMALLEST_LIMIT);
		array_each (track, &overview->tracks)
			array_each (lane, &track->lanes)
				fit_lane(overview, lane, track->track->kind);
	}
}

static struct segment *last_of(const struct overview_lane *lane)
{
	return lane->segments.count ? &lane->segments.items[lane->segments.count - 1] : NULL;
}

/* The row's own lane, or one below it if the row overlaps another. NULL when out of memory. */
static struct overview_lane *lane_for(struct overview_track *track, const struct track_row *row)
{
	size_t depth = MIN(row->depth, DEEPEST_LANE);
	size_t deepest = row->is_approximate || row->depth >= DEEPEST_LANE
				 ? depth
				 : depth + LANES_FOR_OVERLAPS - 1;

	for (;; depth++) {
		struct overview_lane *lane = array_at(&track->lanes, depth);

		if (!lane || depth == deepest || !last_of(lane) || last_of(lane)->end <= row->start)
			return lane;
	}
}

bool overview_has_details(const struct overview *overview, enum track_kind kind)
{
	return overview->sink.wants_details && overview->detail_bytes[kind] <= DETAIL_BYTES;
}

static const char *keep_detail(struct overview *overview, const struct track_row *row, size_t index)
{
	const struct named_value *detail = &row->details[index];
	struct buffer *text = &overview->text;

	if (likely(!detail->name || !overview_has_details(overview, row->track->kind)))
		return NULL;
	text->size = 0;
	buffer_add_text(text, detail->name);
	buffer_add_text(text, ": ");
	if (detail->type == VALUE_TEXT) {
		buffer_add(text, detail->text.data, MIN(detail->text.size, LONGEST_DETAIL));
		buffer_add_text(text, detail->text.size > LONGEST_DETAIL ? "…" : "");
	} else {
		buffer_add_signed(text, (int64_t)detail->number);
	}
	size_t known = intern_count(&overview->details);
	const char *kept = text->failed ? NULL : intern(&overview->details, buffer_bytes(text));

	overview->failed |= !kept;
	if (intern_count(&overview->details) > known)
		overview->detail_bytes[row->track->kind] += text->size;
	return kept;
}

static struct segment segment_of(struct overview *overview, const struct track_row *row)
{
	uint64_t length = row->end - row->start;

	if (row->kind == ROW_VALUE)
		return (struct segment){row->start,        row->end,           1,
					.low = row->value, .high = row->value, .last = row->value};
	return (struct segment){
		row->start,
		row->end,
		1,
		.running_ns = row->state == KTR_RUNNING ? length : 0,
		.runnable_ns = row->state == KTR_RUNNABLE ? length : 0,
		.name = row->track->kind == TRACK_SAMPLES ? row->stack->frames[0].name : row->name,
		.name_weight = length + 1,
		.remarks = {row->place,
			    row->waker,
			    row->stack,
			    row->waker_stack,
			    {keep_detail(overview, row, 0), keep_detail(overview, row, 1)},
			    row->other_pid},
	};
}

static bool add(struct overview *overview, struct overview_lane *lane, const struct track_row *row)
{
	struct segment segment = segment_of(overview, row), *last = last_of(lane);

	if (last && last->end > segment.start) {
		bool is_nudged = row->is_approximate && segment.end > last->end;

		segment.start = is_nudged ? last->end : MAX(segment.start, last->start);
		segment.end = MAX(segment.end, segment.start);
	}
	if (last && (last->end > segment.start ||
		     (lane->grain && segment.end - last->start <= lane->grain))) {
		absorb(last, &segment, row->kind == ROW_VALUE);
		return true;
	}
	last = array_push(&lane->segments);
	if (!last)
		return false;
	*last = segment;
	overview->segments++;
	fit_lane(overview, lane, row->track->kind);
	fit_all(overview);
	return true;
}

static int family_of(const struct track *track)
{
	if (track_is_of_thread(track))
		return track->pid && !track->is_own ? 2 : 3;
	return track->kind < TRACK_STATE ? 0 : track->kind == TRACK_IO ? 1 : 4;
}

static int by_place(const void *left, const void *right)
{
	const struct ranked_track *first = left, *second = right;
	const struct track *a = first->summed->track, *b = second->summed->track;

	if (family_of(a) != family_of(b))
		return COMPARE(family_of(a), family_of(b));
	if (a->kind < TRACK_STATE && a->cpu != b->cpu)
		return COMPARE(a->cpu, b->cpu);
	if (first->weight != second->weight)
		return COMPARE(second->weight, first->weight);
	if (a->task != b->task)
		return COMPARE(a->task, b->task);
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->name ? strverscmp(a->name, b->name) : 0;
}

bool overview_rank(const struct overview *overview, struct ranked_tracks *ranked)
{
	CLEANUP(map_free_values) struct map weights = {0};

	array_each (summed, &overview->tracks) {
		if (!summed->lanes.count)
			continue;
		if (!array_add(ranked, (struct ranked_track){summed}))
			return false;
		if (!track_is_of_thread(summed->track))
			continue;
		uint64_t *weight = map_obtain(&weights, summed->track->task, sizeof(*weight));

		if (!weight)
			return false;
		/* Other tracks count sleep too, so run time decides if it is known. */
		*weight =
			MAX(*weight, summed->weight | (uint64_t)(summed->track->kind == TRACK_STATE)
							      << 63);
	}
	array_each (entry, ranked)
		if (track_is_of_thread(entry->summed->track))
			entry->weight = *(uint64_t *)map_get(&weights, entry->summed->track->task);
	array_sort(ranked, by_place);
	return true;
}

static void empty_track(struct overview *overview, struct overview_track *track)
{
	array_each (lane, &track->lanes) {
		overview->segments -= lane->segments.count;
		array_free(&lane->segments);
	}
	array_free(&track->lanes);
}

/* A thread that has ended gains no weight, so one that is too light now will never be shown. */
static void drop_light_tracks(struct overview *overview)
{
	struct ranked_tracks ranked = {0};

	overview->failed |= !overview_rank(overview, &ranked);
	for (size_t i = OVERVIEW_TRACKS; !overview->failed && i < ranked.count; i++) {
		if (ranked.items[i].summed->track->is_over) {
			empty_track(overview, ranked.items[i].summed);
			overview->dropped++;
		}
	}
	array_free(&ranked);
	overview->sifted_at = overview->tracks.count;
}

static bool take_row(struct track_sink *sink, const struct track_row *row)
{
	struct overview *overview = container_of(sink, struct overview, sink);
	size_t number = row->track->number;

	/* A sleep says who ended it. */
	if (row->kind == ROW_ARROW)
		return true;
	if (sink->wants_details && (row->details[0].name || row->details[1].name))
		sink->wants_details = ++overview->detailed_rows <= MOST_DETAILED_ROWS;
	if (unlikely(overview->tracks.count >=
		     overview->sifted_at + overview->sifted_at / 8 + OVERVIEW_TRACKS))
		drop_light_tracks(overview);
	struct overview_track *track = likely(number < overview->tracks.count)
					       ? &overview->tracks.items[number]
					       : array_at(&overview->tracks, number);

	if (track && unlikely(!track->lanes.count)) {
		track->track = row->track;
		overview->cpu_lanes += row->track->kind == TRACK_CPU;
	}
	struct overview_lane *lane = track ? lane_for(track, row) : NULL;

	if (lane && row->state == KTR_RUNNING)
		track->weight += row->end - row->start + 1;
	overview->failed |= !lane || !add(overview, lane, row);
	return !overview->failed;
}

static void finish(struct track_sink *sink, const struct track_list *list)
{
	struct overview *overview = container_of(sink, struct overview, sink);

	overview->list = *list;
	overview->list.tracks = NULL;
}

void overview_init(struct overview *overview)
{
	*overview = (struct overview){{true, take_row, finish, .wants_stacks = true},
				      .lane_limit = OVERVIEW_SEGMENTS};
}

void overview_free(struct overview *overview)
{
	array_each (track, &overview->tracks)
		empty_track(overview, track);
	array_free(&overview->tracks);
	intern_free(&overview->details);
	buffer_free(&overview->text);
}
