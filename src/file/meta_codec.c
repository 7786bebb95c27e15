#include "file/meta_codec.h"

#include <stdio.h>

#include "file/meta_entry.h"

#define MAX_PROPERTIES 1024

static void put_ids(struct encoder *encoder, const struct ids *ids)
{
	put_number(encoder, ids->count);
	array_each (id, ids)
		put_number(encoder, *id);
}

void end_entry(struct encoder *encoder, enum tag tag)
{
	buffer_put_varint(encoder->out, tag);
	buffer_put_counted(encoder->out, buffer_bytes(&encoder->body));
	encoder->out->failed |= encoder->body.failed;
	encoder->body.size = 0;
}

/* A choice that a later release has added is read as the first, which claims the least. */
static uint32_t get_choice(struct cursor *in, uint32_t last)
{
	uint64_t value = cursor_varint(in);

	return value <= last ? value : 0;
}

static bool get_ids(struct cursor *in, struct ids *ids)
{
	ids->count = 0;
	for (uint64_t left = cursor_varint_up_to(in, in->left); left; left--)
		if (!array_add(ids, get_u32(in)))
			return false;
	return true;
}

static void encode_machine(struct encoder *encoder, const struct meta *meta)
{
	if (meta->abi.long_size) {
		put_number(encoder, meta->abi.big_endian);
		put_number(encoder, meta->abi.long_size);
		end_entry(encoder, TAG_ABI);
	}
	array_each (property, &meta->properties) {
		put_string(encoder, property->key);
		put_string(encoder, property->value);
		end_entry(encoder, TAG_PROPERTY);
	}
}

/* Each decoder is false when out of memory, and fails the cursor on a bad value. */
static bool decode_abi(struct meta *meta, struct cursor *in)
{
	struct abi abi;

	abi.big_endian = cursor_varint_up_to(in, 1);
	abi.long_size = cursor_varint_up_to(in, 8);
	if (abi.long_size == 4 || abi.long_size == 8)
		meta->abi = abi;
	else
		cursor_fail(in);
	return true;
}

static bool decode_property(struct meta *meta, struct cursor *in)
{
	const char *key = cursor_string(in), *value = cursor_string(in);

	if (meta->properties.count >= MAX_PROPERTIES)
		cursor_fail(in);
	return in->failed || meta_set(meta, key, bytes_of(value));
}

static void encode_buffers(struct encoder *encoder, const struct meta *meta)
{
	array_each (buffer, &meta->buffers) {
		put_number(encoder, buffer - meta->buffers.items);
		put_string(encoder, buffer->name);
		put_string(encoder, buffer->clock);
		put_string(encoder, buffer->tracer);
		put_number(encoder, buffer->page_size);
		put_number(encoder, buffer->size_kb);
		put_number(encoder, buffer->coverage);
		put_ids(encoder, &buffer->pids);
		put_ids(encoder, &buffer->cpus);
		put_ids(encoder, &buffer->enabled);
		put_ids(encoder, &buffer->filtered);
		end_entry(encoder, TAG_BUFFER);
	}
	map_each (slot, &meta->lane_stats) {
		const struct lane_stats *stats = slot->value;

		put_number(encoder, slot->key >> 32);
		put_number(encoder, (uint32_t)slot->key);
		put_number(encoder, stats->overrun);
		put_number(encoder, stats->dropped);
		end_entry(encoder, TAG_LANE_STATS);
	}
}

static bool decode_buffer(struct meta *meta, struct cursor *in)
{
	struct trace_buffer *buffer = meta_buffer(meta, cursor_varint_up_to(in, MAX_BUFFERS - 1));

	if (!buffer)
		return false;
	snprintf(buffer->name, sizeof(buffer->name), "%s", cursor_string(in));
	snprintf(buffer->clock, sizeof(buffer->clock), "%s", cursor_string(in));
	snprintf(buffer->tracer, sizeof(buffer->tracer), "%s", cursor_string(in));
	buffer->page_size = get_u32(in);
	buffer->size_kb = cursor_varint(in);
	buffer->coverage = get_choice(in, COVERS_TASKS);
	return get_ids(in, &buffer->pids) && get_ids(in, &buffer->cpus) &&
	       get_ids(in, &buffer->enabled) && get_ids(in, &buffer->filtered);
}

static bool decode_lane_stats(struct meta *meta, struct cursor *in)
{
	uint32_t buffer = cursor_varint_up_to(in, MAX_BUFFERS - 1);
	uint32_t cpu = cursor_varint_up_to(in, MAX_CPUS - 1);
	struct lane_stats stats;

	stats.overrun = cursor_varint(in);
	stats.dropped = cursor_varint(in);
	return in->failed || meta_set_lane_stats(meta, buffer, cpu, stats);
}

static void encode_pauses(struct encoder *encoder, const struct meta *meta)
{
	array_each (pause, &meta->pauses) {
		put_number(encoder, pause->from);
		put_number(encoder, pause->to == PAUSE_UNENDED ? 0 : pause->to - pause->from);
		put_number(encoder, pause->cause);
		end_entry(encoder, TAG_PAUSE);
	}
}

static bool decode_pause(struct meta *meta, struct cursor *in)
{
	struct pause pause = {.from = cursor_varint(in)};
	uint64_t length = cursor_varint_up_to(in, UINT64_MAX - pause.from);

	pause.to = length ? pause.from + length : PAUSE_UNENDED;
	pause.cause = get_choice(in, PAUSE_CAUSES - 1);
	return in->failed || pauses_add(&meta->pauses, pause);
}

static void encode_formats(struct encoder *encoder, const struct meta *meta)
{
	array_each (format, &meta->catalog.formats) {
		put_string(encoder, (*format)->system);
		put_string(encoder, (*format)->text);
		end_entry(encoder, TAG_FORMAT);
	}
	map_each (slot, &meta->printk) {
		put_number(encoder, slot->key);
		put_string(encoder, slot->value);
		end_entry(encoder, TAG_PRINTK);
	}
}

static bool decode_format(struct meta *meta, struct cursor *in)
{
	const char *system = cursor_string(in), *text = cursor_string(in);
	struct error ignored;

	if (!meta->abi.long_size ||
	    catalog_add(&meta->catalog, system, bytes_of(text), meta->abi, &ignored))
		cursor_fail(in);
	return true;
}

static bool decode_printk(struct meta *meta, struct cursor *in)
{
	uint64_t address = cursor_varint(in);

	return meta_set_printk(meta, address, bytes_of(cursor_string(in)));
}

static void encode_tasks(struct encoder *encoder, const struct meta *meta)
{
	map_each (slot, &meta->tasks) {
		const struct task_note *task = slot->value;

		put_number(encoder, slot->key);
		put_number(encoder, (uint32_t)task->tgid);
		put_string(encoder, task->comm);
		if (task->bits)
			put_number(encoder, task->bits);
		end_entry(encoder, TAG_TASK);
	}
}

static bool decode_task(struct meta *meta, struct cursor *in)
{
	int32_t pid = get_u32(in), tgid = get_u32(in);

	if (!meta_set_task(meta, pid, tgid, bytes_of(cursor_string(in))))
		return false;
	if (in->left)
		meta_set_task_bits(meta, pid, cursor_varint(in));
	return true;
}

static void encode_process(struct encoder *encoder, uint64_t pid, const struct process_note *note)
{
	array_each (stay, &note->cgroups) {
		put_number(encoder, pid);
		put_number(encoder, stay->since);
		put_string(encoder, stay->path);
		end_entry(encoder, TAG_CGROUP);
	}
	array_each (join, &note->joins) {
		put_number(encoder, pid);
		put_number(encoder, join->at);
		if (join->listed_at) {
			put_number(encoder, join->listed_at - join->at);
			put_number(encoder, join->complete_at - join->listed_at);
		}
		end_entry(encoder, TAG_JOIN);
	}
	if (note->ended_at) {
		put_number(encoder, pid);
		put_number(encoder, note->ended_at);
		end_entry(encoder, TAG_PROCESS_END);
	}
}

static bool decode_cgroup(struct meta *meta, struct cursor *in)
{
	int32_t pid = get_u32(in);
	uint64_t since = cursor_varint(in);
	const char *path = cursor_string(in);

	return in->failed || meta_set_cgroup(meta, pid, since, path);
}

static bool decode_join(struct meta *meta, struct cursor *in)
{
	int32_t pid = get_u32(in);
	struct join join = {.at = cursor_varint(in)};

	if (in->left) {
		join.listed_at = join.at + cursor_varint_up_to(in, UINT64_MAX - join.at);
		join.complete_at =
			join.listed_at + cursor_varint_up_to(in, UINT64_MAX - join.listed_at);
	}
	return in->failed || meta_set_join(meta, pid, join);
}

static bool decode_process_end(struct meta *meta, struct cursor *in)
{
	int32_t pid = get_u32(in);
	uint64_t ts = cursor_varint(in);

	return in->failed || meta_set_process_end(meta, pid, ts);
}

static void encode_overhead(struct encoder *encoder, const struct meta *meta)
{
	map_each (slot, &meta->costs) {
		const struct event_cost *cost = slot->value;

		put_number(encoder, slot->key);
		put_number(encoder, cost->ns);
		put_number(encoder, cost->inside_ns);
		end_entry(encoder, TAG_COST);
	}
	map_each (slot, &meta->own) {
		put_number(encoder, slot->key);
		end_entry(encoder, TAG_OWN);
	}
}

static bool decode_cost(struct meta *meta, struct cursor *in)
{
	uint32_t event_id = cursor_varint_up_to(in, RECORD_LOSS - 1);
	struct event_cost cost;

	cost.ns = cursor_varint_up_to(in, NS_PER_S);
	cost.inside_ns = cursor_varint_up_to(in, NS_PER_S);
	return in->failed || meta_set_cost(meta, event_id, cost);
}

static bool decode_own(struct meta *meta, struct cursor *in)
{
	int32_t pid = get_u32(in);

	return in->failed || !pid || meta_set_own(meta, pid);
}

static void encode_probes(struct encoder *encoder, const struct meta *meta)
{
	map_each (slot, &meta->probes) {
		const struct probe_note *probe = slot->value;

		put_number(encoder, slot->key);
		put_number(encoder, probe->site);
		put_number(encoder, probe->role);
		put_number(encoder, probe->is_user);
		put_number(encoder, probe->address);
		put_number(encoder, probe->missed);
		put_string(encoder, probe->function);
		put_string(encoder, probe->object);
		put_string(encoder, probe->file);
		put_number(encoder, probe->line);
		end_entry(encoder, TAG_PROBE);
	}
}

static bool decode_probe(struct meta *meta, struct cursor *in)
{
	uint32_t event_id = cursor_varint_up_to(in, RECORD_LOSS - 1);
	struct probe_note probe;

	probe.site = get_u32(in);
	probe.role = get_choice(in, PROBE_RETURN);
	probe.is_user = cursor_varint_up_to(in, 1);
	probe.address = cursor_varint(in);
	probe.missed = cursor_varint(in);
	probe.function = cursor_string(in);
	probe.object = cursor_string(in);
	probe.file = cursor_string(in);
	probe.line = get_u32(in);
	return in->failed || meta_set_probe(meta, event_id, &probe);
}

void meta_encode(struct meta *meta, enum meta_parts parts, struct buffer *out)
{
	struct encoder encoder = {.out = out};

	encode_machine(&encoder, meta);
	encode_buffers(&encoder, meta);
	encode_pauses(&encoder, meta);
	encode_tasks(&encoder, meta);
	map_each (slot, &meta->processes)
		encode_process(&encoder, slot->key, slot->value);
	encode_overhead(&encoder, meta);
	encode_probes(&encoder, meta);
	encode_objects(&encoder, meta);
	if (parts == META_ALL)
		encode_formats(&encoder, meta);
	/* The kallsyms of a trace.dat has no times. */
	if (parts == META_ALL || meta->kernel.is_dated)
		encode_kernel_symbols(&encoder, meta);
	buffer_free(&encoder.body);
}

int meta_decode(struct meta *meta, struct bytes encoded, struct error *err)
{
	static bool (*const decoders[])(struct meta *, struct cursor *) = {
		[TAG_ABI] = decode_abi,
		[TAG_PROPERTY] = decode_property,
		[TAG_BUFFER] = decode_buffer,
		[TAG_FORMAT] = decode_format,
		[TAG_LANE_STATS] = decode_lane_stats,
		[TAG_TASK] = decode_task,
		[TAG_PROBE] = decode_probe,
		[TAG_PRINTK] = decode_printk,
		[TAG_KERNEL_SYMBOL] = decode_kernel_symbol,
		[TAG_OBJECT] = decode_object,
		[TAG_OBJECT_SYMBOL] = decode_object_symbol,
		[TAG_OBJECT_RETIRED] = decode_object_retired,
		[TAG_KALLSYMS] = decode_kallsyms,
		[TAG_PAUSE] = decode_pause,
		[TAG_COST] = decode_cost,
		[TAG_OWN] = decode_own,
		[TAG_CGROUP] = decode_cgroup,
		[TAG_JOIN] = decode_join,
		[TAG_PROCESS_END] = decode_process_end,
		[TAG_NAMELESS] = decode_nameless,
		[TAG_INLINED_FUNCTION] = decode_inlined_function,
		[TAG_INLINE_CHAIN] = decode_inline_chain,
		[TAG_JIT_PROCESS] = decode_jit_process,
	};
	struct cursor in = cursor_over(encoded, false);
	bool malformed = false;

	while (in.left) {
		uint64_t tag = cursor_varint(&in);
		struct cursor body = cursor_over(cursor_counted(&in), false);

		if (!in.failed && tag < COUNT_OF(decoders) && decoders[tag] &&
		    !decoders[tag](meta, &body))
			return fail_memory(err);
		malformed |= in.failed || body.failed;
	}
	return malformed ? fail(err, "the trace's metadata is malformed") : 0;
}

int meta_merge(struct meta *into, struct meta *from, struct error *err)
{
	CLEANUP(buffer_free) struct buffer encoded = {0};

	meta_encode(from, META_ALL, &encoded);
	return encoded.failed ? fail_memory(err) : meta_decode(into, buffer_bytes(&encoded), err);
}
