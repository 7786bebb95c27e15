/* The sink, which deals its rows out. */
#include "render/perfetto/parts.h"

#define SYSTEM_UTSNAME 1

enum utsname_field {
	UTSNAME_SYSTEM = 1,
	UTSNAME_RELEASE = 3,
	UTSNAME_MACHINE = 4,
};

static bool take_row(struct track_sink *sink, const struct track_row *row)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, sink);

	if (row->track->kind == TRACK_SAMPLES)
		samples_add(perfetto, row);
	else if (row->state == KTR_BLOCKED)
		sched_place(perfetto, row);
	else
		slices_add(perfetto, row);
	if (row->track->kind == TRACK_LOSSES)
		sched_note_loss(perfetto, row->track->cpu);
	perfetto->rows += row->state != KTR_BLOCKED;
	return packets_flush_if_full(perfetto);
}

static bool take_switch(struct track_sink *sink, const struct track_switch *change)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, sink);

	sched_switch(perfetto, change);
	perfetto->rows++;
	return packets_flush_if_full(perfetto);
}

static bool take_wakeup(struct track_sink *sink, const struct track_wakeup *wakeup)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, sink);

	sched_wake(perfetto, wakeup);
	perfetto->rows++;
	return packets_flush_if_full(perfetto);
}

static void finish(struct track_sink *sink, const struct track_list *list)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, sink);

	slices_finish(perfetto);
	sched_finish(perfetto);
	threads_name(perfetto, list);
	packets_flush(perfetto);
}

static void describe_system(struct perfetto *perfetto, const struct perfetto_heading *heading)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, NO_TIME, PACKET_SYSTEM_INFO);
	size_t utsname = proto_open(out, SYSTEM_UTSNAME);

	proto_text(out, UTSNAME_SYSTEM, bytes_of("Linux"));
	proto_text(out, UTSNAME_RELEASE, bytes_of(heading->kernel));
	if (heading->arch)
		proto_text(out, UTSNAME_MACHINE, bytes_of(heading->arch));
	proto_close(out, utsname);
	packet_close(perfetto, packet);
}

void perfetto_init(struct perfetto *perfetto, struct outlet *outlet, struct arena *arena,
		   const struct perfetto_heading *heading)
{
	*perfetto = (struct perfetto){
		{.wants_details = true,
		 .row = take_row,
		 .finish = finish,
		 .switched = take_switch,
		 .woke = take_wakeup,
		 .wants_stacks = true,
		 .wants_clock_times = true},
		outlet,
		arena,
	};
	packets_start(perfetto, heading->sampled);
	if (heading->kernel && sched_numbers_states_anew(heading->kernel)) {
		perfetto->has_new_states = true;
		describe_system(perfetto, heading);
	}
}

void perfetto_free(struct perfetto *perfetto)
{
	sched_free(perfetto);
	buffer_free(&perfetto->packets);
	for (size_t i = 0; i < INTERNED_KINDS; i++)
		map_free(&perfetto->interned[i]);
	map_free(&perfetto->threads);
	map_free(&perfetto->by_tid);
	map_free(&perfetto->processes);
	map_free(&perfetto->lines);
	map_free(&perfetto->cpus);
	map_free(&perfetto->sampled);
}
