#include "stream/cut.h"

/*
 * Leaves the CPUs that were both recorded and asked for. An empty list stands for all, so if there
 * is no such CPU, the list stays as it is. False when out of memory.
 */
static bool narrow_cpus(struct ids *recorded, const struct ids *asked)
{
	CLEANUP(ids_free) struct ids both = {0};

	array_each (cpu, asked)
		if ((!recorded->count || ids_contain(recorded, *cpu)) && !array_add(&both, *cpu))
			return false;
	if (both.count) {
		ids_free(recorded);
		*recorded = both;
		both = (struct ids){0};
	}
	return true;
}

/* In a window, marks count what was overwritten. Nothing tells when events were refused. */
static void narrow_losses(struct meta *meta, const struct selector *selector)
{
	map_each (slot, &meta->lane_stats) {
		struct lane_stats *stats = slot->value;

		if (!selects_cpu(selector, (uint32_t)slot->key))
			*stats = (struct lane_stats){0};
		else if (selector->asked->from.is_set || selector->asked->to.is_set)
			stats->overrun = 0;
	}
}

bool cut_describe(struct meta *meta, const struct selector *selector)
{
	narrow_losses(meta, selector);
	array_each (buffer, &meta->buffers) {
		if (!narrow_cpus(&buffer->cpus, &selector->asked->cpus))
			return false;
		array_each (format, &meta->catalog.formats) {
			bool is_thinned = selector->by_task || selector->filters.count ||
					  selector->exclusions.count ||
					  selector->asked->hidden_contexts ||
					  (selector->kinds && !selector->kinds[(*format)->id]);

			if (is_thinned && !array_add(&buffer->filtered, (*format)->id))
				return false;
		}
	}
	return true;
}

bool cut_note_start(struct meta *news, const struct stream *stream)
{
	uint64_t from = stream->selector.from;
	uint64_t date = meta_get_number(&stream->source->meta, META_DATE);

	if (from <= stream->start)
		return true;
	return meta_set_number(news, META_START, from) &&
	       (!date || meta_set_number(news, META_DATE, date + from - stream->start));
}

bool cut_note_end(struct meta *news, const struct stream *stream)
{
	uint64_t to = stream->selector.to;

	return to >= stream_end(stream) || meta_set_number(news, META_END, to);
}

bool cut_list_task(struct meta *meta, const struct ktr_task *task, bool *has_changed)
{
	int32_t id = task->tgid ? task->tgid : task->pid;

	array_each (buffer, &meta->buffers) {
		if (!task_is_followed(task, buffer) || ids_contain(&buffer->pids, id) ||
		    ids_contain(&buffer->pids, task->pid))
			continue;
		if (!array_add(&buffer->pids, id))
			return false;
		*has_changed = true;
	}
	return true;
}
