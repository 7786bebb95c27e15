/* The kernel's counters for each CPU, from the text of the CPUSTAT options. */
#include "file/dat/index.h"

static int buffer_named(const struct meta *meta, const char *name)
{
	array_each (buffer, &meta->buffers)
		if (!strncmp(buffer->name, name, sizeof(buffer->name) - 1))
			return buffer - meta->buffers.items;
	return -1;
}

/* Where the text of the statistics has got to. */
struct stats_reader {
	int buffer; /* -1 if there is no such buffer */
	uint64_t cpu;
	struct lane_stats stats;
	bool is_busy;
};

static void read_stats_line(struct dat_index *index, struct stats_reader *at, const char *line)
{
	struct meta *meta = &index->source->meta;
	const char *colon = strchr(line, ':');

	if (!colon)
		return;
	uint64_t value = strtoull(colon + 1, NULL, 10);

	if (starts_with(line, "Buffer: ")) {
		*at = (struct stats_reader){.buffer = buffer_named(meta, colon + 2),
					    .cpu = MAX_CPUS};
	} else if (starts_with(line, "CPU:")) {
		*at = (struct stats_reader){.buffer = at->buffer, .cpu = value};
	} else if (!value || at->cpu >= MAX_CPUS) {
		return;
	} else if (starts_with(line, "overrun:")) {
		at->stats.overrun = value;
	} else if (starts_with(line, "dropped events:") || starts_with(line, "commit overrun:")) {
		at->stats.dropped += value;
	} else if (starts_with(line, "entries:") || starts_with(line, "read events:")) {
		if (!at->is_busy)
			dat_allocated(index, array_add(&index->busy_cpus, at->cpu));
		at->is_busy = true;
	}
	if (at->buffer >= 0 && (at->stats.overrun || at->stats.dropped))
		dat_allocated(index, meta_set_lane_stats(meta, at->buffer, at->cpu, at->stats));
}

void dat_apply_stats(struct dat_index *index)
{
	struct stats_reader reader = {.cpu = MAX_CPUS};
	struct bytes text = buffer_bytes(&index->stats), line;
	char copy[128];

	index->busy_cpus.count = 0;
	while (bytes_next_line(&text, &line)) {
		bytes_copy(copy, sizeof(copy), line);
		read_stats_line(index, &reader, copy);
	}
}
