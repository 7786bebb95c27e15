#include "capture/pauses/mirror_reader.h"

#include "capture/pauses/mirrors.h"
#include "file/sink.h"

static uint64_t key_of(uint32_t buffer, bool turns_on, uint32_t id)
{
	return map_pair(buffer * 2 + turns_on, id);
}

static int open_mirror(struct mirror_reader *reader, const struct tracedir *top, const char *name,
		       struct mirror_lane model, struct error *err)
{
	AUTO(tracedir_close) struct tracedir *dir = tracedir_open_instance(top, name, err);
	CLEANUP(ids_free) struct ids cpus = {0};

	if (!dir || ring_list_cpus(dir, &cpus, err) ||
	    ring_read_layout(dir, &model.lane.layout, err))
		return -1;
	if (!array_add(&reader->dirs, dir))
		return fail_memory(err);
	model.lane.dir = take(dir);
	array_each (cpu, &cpus) {
		model.lane.cpu = *cpu;
		if (!array_add(&reader->lanes, model))
			return fail_memory(err);
		if (lane_open(&reader->lanes.items[reader->lanes.count - 1].lane, false, err))
			return -1;
	}
	return 0;
}

int mirror_reader_add(struct mirror_reader *reader, const struct tracedir *top,
		      const struct tracedir *original, uint32_t index, const struct meta *meta,
		      struct error *err)
{
	const char *line = meta_get(meta, META_PAUSE_TRIGGERS);
	bool is_open[2] = {0};

	for (char *end; line && *line; line = end + (*end != '\0')) {
		uint32_t buffer = strtoul(line, &end, 10);
		bool turns_on = strtoul(end, &end, 10);
		uint32_t id = strtoul(end, &end, 10);
		uint64_t count = strtoull(end, &end, 10);

		if (buffer != index)
			continue;
		uint64_t *left =
			map_obtain(&reader->counts, key_of(buffer, turns_on, id), sizeof(*left));

		if (!left)
			return fail_memory(err);
		*left = count ? count : UINT64_MAX;
		if (!is_open[turns_on] &&
		    open_mirror(reader, top, TEXT("%s%s", original->name, mirror_suffix(turns_on)),
				(struct mirror_lane){{.buffer = index, .fd = -1}, turns_on}, err))
			return -1;
		is_open[turns_on] = true;
	}
	return 0;
}

static bool add_hits(struct mirror_reader *reader, const struct mirror_lane *from)
{
	const struct record *end = reader->batch.records.items + reader->batch.records.count;

	array_each (record, &reader->batch.records) {
		struct trigger_hit hit = {record->ts, from->lane.buffer};

		if (record_is_event(record)) {
			hit.turns_on = from->turns_on;
			hit.firings_left = map_get(&reader->counts,
						   key_of(hit.buffer, hit.turns_on, record->kind));
			if (!hit.firings_left)
				continue;
		} else {
			hit.lost_until = record + 1 < end ? record[1].ts : record->ts;
		}
		if (!array_add(&reader->hits, hit))
			return false;
	}
	return true;
}

/* An event that fires both triggers leaves tracing off. */
static int by_time(const void *left, const void *right)
{
	const struct trigger_hit *a = left, *b = right;

	return a->ts != b->ts ? COMPARE(a->ts, b->ts) : COMPARE(b->turns_on, a->turns_on);
}

int mirror_reader_read(struct mirror_reader *reader, uint64_t until, struct error *err)
{
	array_each (from, &reader->lanes) {
		for (enum lane_state state = LANE_HAS_MORE; state == LANE_HAS_MORE;) {
			state = lane_read(&from->lane, &reader->batch, SINK_BATCH_BYTES, until,
					  err);
			if (state == LANE_FAILED)
				return -1;
			if (!add_hits(reader, from))
				return fail_memory(err);
		}
		from->lane.drained_to = until;
	}
	array_sort(&reader->hits, by_time);
	return 0;
}

void mirror_reader_close(struct mirror_reader *reader)
{
	array_each (from, &reader->lanes)
		lane_close(&from->lane);
	array_each (dir, &reader->dirs)
		tracedir_close(*dir);
	array_free(&reader->lanes);
	array_free(&reader->dirs);
	array_free(&reader->hits);
	map_free_values(&reader->counts);
	batch_free(&reader->batch);
}
