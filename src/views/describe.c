#include "views/describe.h"

static int by_count(const void *left, const void *right)
{
	const struct event_count *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

static bool count_events(const struct source *source, struct trace_info *info)
{
	array_each (format, &source->meta.catalog.formats) {
		uint32_t id = (*format)->id;
		uint64_t count =
			id < source->census.by_kind.count ? source->census.by_kind.items[id] : 0;
		const struct event_cost *cost = map_get(&source->meta.costs, id);

		if (count && !array_add(&info->event_counts,
					(struct event_count){(*format)->full_name, count,
							     cost ? cost->ns : 0}))
			return false;
	}
	array_sort(&info->event_counts, by_count);
	return true;
}

static int by_lane(const void *left, const void *right)
{
	const struct lane_info *a = left, *b = right;
	int order = strcmp(a->buffer, b->buffer);

	return order ? order : COMPARE(a->cpu, b->cpu);
}

static bool add_lane(const struct source *source, uint64_t id, struct trace_info *info)
{
	const struct meta *meta = &source->meta;
	const struct lane_census *lane = map_get(&source->census.lanes, id);
	const struct lane_stats *stats = map_get(&meta->lane_stats, id);
	uint64_t gaps = stack_gaps_in(source, id);
	struct lane_info added = {
		.buffer = id >> 32 < meta->buffers.count ? meta->buffers.items[id >> 32].name : "",
		.cpu = (uint32_t)id,
		.events = lane ? lane->events : 0,
		.lost = census_lost(&source->census, meta, id) - gaps,
	};

	info->lost += added.lost;
	info->stack_gaps += gaps;
	if (!added.events && !added.lost)
		return true;
	info->cpus = MAX(info->cpus, added.cpu + 1);
	if (lane && lane->uncounted_holes > gaps && !(stats && stats->overrun > lane->lost))
		info->lost_is_exact = false;
	if (lane && lane->starts_with_loss && !gaps)
		info->all_cpus_from = MAX(info->all_cpus_from, lane->first_ts);
	return array_add(&info->lanes, added);
}

static bool count_lanes(const struct source *source, struct trace_info *info)
{
	map_each (slot, &source->census.lanes)
		if (!add_lane(source, slot->key, info))
			return false;
	map_each (slot, &source->meta.lane_stats)
		if (!map_get(&source->census.lanes, slot->key) &&
		    !add_lane(source, slot->key, info))
			return false;
	array_sort(&info->lanes, by_lane);
	return true;
}

static bool list_buffers(const struct meta *meta, struct trace_info *info)
{
	static const char *const coverages[] = {
		[COVERS_UNKNOWN] = NULL, [COVERS_MACHINE] = "machine", [COVERS_TASKS] = "tasks"};

	array_each (buffer, &meta->buffers) {
		bool has_tracer = *buffer->tracer && strcmp(buffer->tracer, "nop") != 0;

		if (!array_add(&info->buffers,
			       (struct buffer_info){buffer->name,
						    has_tracer ? buffer->tracer : NULL,
						    coverages[buffer->coverage], buffer->pids.items,
						    buffer->pids.count, buffer->size_kb}))
			return false;
	}
	return true;
}

static bool list_pauses(const struct meta *meta, struct trace_info *info)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct pause_totals totals = {0};

	if (!pauses_sum(&meta->pauses, info->start, info->end, &totals))
		return true;
	for (enum pause_cause cause = 0; cause < PAUSE_CAUSES; cause++)
		if (totals.count[cause] &&
		    !array_add(&info->pauses,
			       (struct pause_info){pause_cause_name(cause), totals.count[cause],
						   totals.time[cause]}))
			return false;
	pause_totals_describe(&totals, info->is_nanoseconds, &text);
	return (info->pauses_text = buffer_take(&text));
}

static bool sum_overhead(const struct meta *meta, struct trace_info *info)
{
	struct overhead_info *overhead = &info->overhead;

	overhead->recorder_ns = meta_get_number(meta, META_OWN_CPU);
	overhead->period_ns = meta_get_number(meta, META_OWN_PERIOD);
	overhead->has_tracing = meta->costs.count;
	array_each (event, &info->event_counts) {
		overhead->tracing_ns += event->count * event->cost_ns;
		/* The rest of ktr's own only tell of mappings and names. */
		overhead->is_partial |= !event->cost_ns && (!starts_with(event->name, "ktr:") ||
							    !strcmp(event->name, "ktr:sample") ||
							    !strcmp(event->name, "ktr:stack"));
	}
	map_each (slot, &meta->own)
		if (!array_add(&overhead->own_pids, (uint32_t)slot->key))
			return false;
	array_sort(&overhead->own_pids, compare_ids);
	return true;
}

static int by_time(const void *left, const void *right)
{
	const struct join_info *a = left, *b = right;

	return COMPARE(a->at, b->at) ?: COMPARE(a->pid, b->pid);
}

static bool list_joins(const struct meta *meta, struct trace_info *info)
{
	map_each (slot, &meta->processes) {
		array_each (join, &((const struct process_note *)slot->value)->joins) {
			struct join_info added = {(uint32_t)slot->key, join->at,
						  join->listed_at ? join->complete_at - join->at
								  : UINT64_MAX};

			if (join_is_within(meta, join, info->start, UINT64_MAX) &&
			    !array_add(&info->joins, added))
				return false;
		}
	}
	array_sort(&info->joins, by_time);
	info->unwatched = meta_get_number(meta, META_UNWATCHED);
	snprintf(info->joins_text, sizeof(info->joins_text), "%s",
		 show_joins(meta, info->start, UINT64_MAX).text);
	return true;
}

int describe_trace(const struct source *source, struct trace_info *info, struct error *err)
{
	const struct meta *meta = &source->meta;
	const struct census *census = &source->census;
	uint64_t start = meta_get_number(meta, META_START);

	if (census->events)
		start = start ? MIN(start, census->first_ts) : census->first_ts;
	*info = (struct trace_info){
		.file_format = source->kind,
		.kernel = meta_get(meta, META_KERNEL),
		.arch = meta_get(meta, META_ARCH),
		.host = meta_get(meta, META_HOST),
		.clock = *meta_clock(meta) ? meta_clock(meta) : NULL,
		.command = meta_get(meta, META_COMMAND),
		.is_nanoseconds = clock_is_nanoseconds(meta_clock(meta)),
		.lost_is_exact = true,
		.cpus = meta_get_number(meta, META_CPUS),
		.file_size = source->size,
		.date_ns = meta_get_number(meta, META_DATE),
		.events = census->events,
		.start = start,
		.end = MAX(start, MAX(census->last_ts, meta_get_number(meta, META_END))),
		.all_cpus_from = start,
		.incident = {meta_get(meta, META_INCIDENT_WHEN), meta_get(meta, META_INCIDENT_SPAN),
			     meta_get_number(meta, META_INCIDENT_PID),
			     meta_get_number(meta, META_INCIDENT_START),
			     meta_get_number(meta, META_INCIDENT_END)},
		.faults = &source->faults,
	};
	map_each (slot, &meta->probes)
		info->missed_probes += ((const struct probe_note *)slot->value)->missed;
	if (!count_events(source, info) || !count_lanes(source, info) ||
	    !list_buffers(meta, info) || !list_pauses(meta, info) || !sum_overhead(meta, info) ||
	    !list_joins(meta, info))
		return fail_memory(err);
	return 0;
}
