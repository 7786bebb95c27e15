/* CPU samples with their stacks, for Perfetto's table `perf_sample` and its flame graphs. */
#include "render/perfetto/parts.h"

enum {
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,
	FRAME_FUNCTION = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4,
	STACK_FRAMES = 2,
	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_STACK = 4,
	SAMPLE_MODE = 5,
	SAMPLE_COUNT = 6,
};

enum mode {
	MODE_KERNEL = 1,
	MODE_USER = 2,
};

#define BUILD_ID_BYTES 2

static uint64_t intern_build_id(struct perfetto *perfetto, const char *hex)
{
	uint64_t id = interned_id(perfetto, INTERNED_BUILD_ID, hex);

	if (id)
		return id;
	struct entry entry = entry_open(perfetto, INTERNED_BUILD_ID, hex);
	size_t start = proto_open(&perfetto->packets, BUILD_ID_BYTES);

	for (const char *at = hex; at[0] && at[1]; at += 2)
		buffer_add_char(&perfetto->packets,
				(char)strtoul((char[]){at[0], at[1], 0}, NULL, 16));
	proto_close(&perfetto->packets, start);
	return entry_close(perfetto, entry);
}

static uint64_t intern_mapping(struct perfetto *perfetto, const struct ktr_function *function)
{
	const char *path = *function->path ? function->path : function->object;
	const char *key = arena_format(perfetto->arena, "%s %s", function->build_id, path);
	uint64_t id = interned_id(perfetto, INTERNED_MAPPING, key);

	if (id)
		return id;
	/* Perfetto puts a slash before each part of a path. */
	uint64_t path_id = intern_text(perfetto, INTERNED_PATH, path + (*path == '/'));
	uint64_t build_id = intern_build_id(perfetto, function->build_id);
	struct entry entry = entry_open(perfetto, INTERNED_MAPPING, key);

	proto_number(&perfetto->packets, MAPPING_BUILD_ID, build_id);
	proto_number(&perfetto->packets, MAPPING_PATH, path_id);
	return entry_close(perfetto, entry);
}

static void intern_frame(struct perfetto *perfetto, const struct track_frame *frame)
{
	if (interned_id(perfetto, INTERNED_FRAME, frame->function))
		return;
	uint64_t name = intern_text(perfetto, INTERNED_FUNCTION, frame->name);
	uint64_t mapping = intern_mapping(perfetto, frame->function);
	struct entry entry = entry_open(perfetto, INTERNED_FRAME, frame->function);

	proto_number(&perfetto->packets, FRAME_FUNCTION, name);
	proto_number(&perfetto->packets, FRAME_MAPPING, mapping);
	proto_number(&perfetto->packets, FRAME_ADDRESS, frame->function->address);
	entry_close(perfetto, entry);
}

static uint64_t intern_stack(struct perfetto *perfetto, const struct track_stack *stack)
{
	uint64_t id = interned_id(perfetto, INTERNED_STACK, stack);

	if (likely(id))
		return id;
	for (size_t i = 0; i < stack->depth; i++)
		intern_frame(perfetto, &stack->frames[i]);
	struct entry entry = entry_open(perfetto, INTERNED_STACK, stack);

	for (size_t i = stack->depth; i-- > 0;)
		proto_number(&perfetto->packets, STACK_FRAMES,
			     interned_id(perfetto, INTERNED_FRAME, stack->frames[i].function));
	return entry_close(perfetto, entry);
}

void samples_add(struct perfetto *perfetto, const struct track_row *row)
{
	struct buffer *out = &perfetto->packets;
	const struct known_thread *thread =
		row->track->pid ? thread_of_track(perfetto, row->track, row->start) : NULL;
	uint64_t *count =
		arena_map_at(perfetto->arena, &perfetto->sampled, row->cpu, sizeof(*count));
	uint64_t stack = intern_stack(perfetto, row->stack);
	struct packet packet = packet_open(perfetto, row->start, PACKET_PERF_SAMPLE);

	*count += row->period;
	proto_number(out, SAMPLE_CPU, row->cpu);
	proto_number(out, SAMPLE_PID, thread ? (uint32_t)thread->process->pid : 0);
	proto_number(out, SAMPLE_TID, thread ? (uint32_t)thread->tid : 0);
	proto_number(out, SAMPLE_STACK, stack);
	proto_number(out, SAMPLE_MODE,
		     row->stack->frames[0].function->in_kernel ? MODE_KERNEL : MODE_USER);
	proto_number(out, SAMPLE_COUNT, *count);
	packet_close(perfetto, packet);
}
