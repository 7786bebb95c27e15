#include "capture/pauses/mirror_reader.h"

#include "capture/pauses/mirrors.h"
#include "capture/pauses/switch_notes.h"
#include "file/sink.h"

static int open_mirror(struct mirror_reader *reader, const struct tracedir *top, const char *name,
		       uint32_t buffer, struct error *err)
{
	AUTO(tracedir_close) struct tracedir *dir = tracedir_open_instance(top, name, err);
	CLEANUP(ids_free) struct ids cpus = {0};
	struct lane lane = {.buffer = buffer, .fd = -1};

	if (!dir || ring_list_cpus(dir, &cpus, err) || ring_read_layout(dir, &lane.layout, err))
		return -1;
	if (!array_add(&reader->dirs, dir))
		return fail_memory(err);
	lane.dir = take(dir);
	array_each (cpu, &cpus) {
		lane.cpu = *cpu;
		if (!array_add(&reader->lanes, lane))
			return fail_memory(err);
		if (lane_open(&reader->lanes.items[reader->lanes.count - 1], false, err))
			return -1;
	}
	return 0;
}

/* They are as hits of two triggers without a limit. */
static bool add_switches(struct mirror_reader *reader, uint32_t buffer, const struct meta *meta)
{
	const char *text = meta_get(meta, META_PAUSE_SWITCHES);

	for (struct switch_note note; switches_next(&text, &note);) {
		struct trigger_state *trigger = &reader->switches[note.turns_on];

		*trigger = (struct trigger_state){note.turns_on, UINT64_MAX};
		if (note.buffer == buffer &&
		    !array_add(&reader->hits, (struct trigger_hit){note.ts, buffer, trigger}))
			return false;
	}
	return true;
}

int mirror_reader_add(struct mirror_reader *reader, const struct tracedir *top,
		      const struct tracedir *original, uint32_t index, const struct meta *meta,
		      struct error *err)
{
	const char *line = meta_get(meta, META_PAUSE_TRIGGERS);
	bool has_any = false;

	reader->start = meta_get_number(meta, META_START);
	if (!add_switches(reader, index, meta))
		return fail_memory(err);
	for (char *end; line && *line; line = end + (*end != '\0')) {
		uint32_t buffer = strtoul(line, &end, 10);
		bool turns_on = strtoul(end, &end, 10);
		uint32_t id = strtoul(end, &end, 10);
		uint64_t count = strtoull(end, &end, 10);

		if (buffer != index)
			continue;
		struct trigger_state *trigger =
			map_obtain(&reader->triggers, map_pair(buffer, id), sizeof(*trigger));

		if (!trigger)
			return fail_memory(err);
		*trigger = (struct trigger_state){turns_on, count ? count : UINT64_MAX};
		has_any = true;
	}
	return has_any ? open_mirror(reader, top, TEXT("%s" MIRROR_SUFFIX, original->name), index,
				     err)
		       : 0;
}

static bool add_hits(struct mirror_reader *reader)
{
	const struct batch *batch = &reader->batch;
	const struct record *end = batch->records.items + batch->records.count;

	array_each (record, &batch->records) {
		struct trigger_hit hit = {
			record->ts, batch->buffer,
			map_get(&reader->triggers, map_pair(batch->buffer, record->kind)),
			record + 1 < end ? record[1].ts : record->ts};

		if ((hit.trigger ? hit.ts >= reader->start : !record_is_event(record)) &&
		    !array_add(&reader->hits, hit))
			return false;
	}
	return true;
}

static int by_time(const void *left, const void *right)
{
	const struct trigger_hit *a = left, *b = right;

	return COMPARE(a->ts, b->ts);
}

int mirror_reader_read(struct mirror_reader *reader, uint64_t until, struct error *err)
{
	array_each (lane, &reader->lanes) {
		for (enum lane_state state = LANE_HAS_MORE; state == LANE_HAS_MORE;) {
			state = lane_read(lane, &reader->batch, SINK_BATCH_BYTES, until, err);
			if (state == LANE_FAILED)
				return -1;
			if (!add_hits(reader))
				return fail_memory(err);
		}
		lane->drained_to = until;
	}
	array_sort(&reader->hits, by_time);
	return 0;
}

bool mirror_reader_note_triggers(const struct mirror_reader *reader, struct meta *meta)
{
	CLEANUP(buffer_free) struct buffer lines = {0};

	map_each (slot, &reader->triggers) {
		const struct trigger_state *trigger = slot->value;

		if (trigger->firings_left)
			buffer_printf(&lines, "%u %d %u %llu\n", (uint32_t)(slot->key >> 32),
				      trigger->turns_on, (uint32_t)slot->key,
				      (unsigned long long)trigger->firings_left);
	}
	return !lines.failed && meta_set(meta, META_PAUSE_TRIGGERS, buffer_bytes(&lines));
}

void mirror_reader_close(struct mirror_reader *reader)
{
	array_each (lane, &reader->lanes)
		lane_close(lane);
	array_each (dir, &reader->dirs)
		tracedir_close(*dir);
	array_free(&reader->lanes);
	array_free(&reader->dirs);
	array_free(&reader->hits);
	map_free_values(&reader->triggers);
	batch_free(&reader->batch);
}
