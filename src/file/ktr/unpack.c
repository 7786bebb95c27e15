#include "file/ktr/pack.h"

#include "file/ktr/block.h"
#include "file/ktr/columns.h"
#include "file/source.h"

#define LARGEST_LAYOUT (MAX_BLOCK_RECORDS * 32)

struct group {
	uint32_t kind, size, count;
	uint32_t first; /* its place in the grouped order */
	uint32_t seen;
	bool wanted;
	bool is_used;      /* by a record of the batch */
	uint64_t from, to; /* the times of the records that are wanted */
	char *table;       /* of its payloads, in the batch's storage */
};

struct unpacker {
	ZSTD_DCtx *zstd;
	struct buffer plain;
	ARRAY(struct group) groups;
	struct block_order order;
	uint64_t ts[MAX_BLOCK_RECORDS]; /* grouped; deltas at first */
};

struct unpacker *unpacker_new(void)
{
	struct unpacker *unpacker = calloc(1, sizeof(*unpacker));

	if (unpacker && (unpacker->zstd = ZSTD_createDCtx()))
		return unpacker;
	free(unpacker);
	return NULL;
}

void unpacker_free(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	ZSTD_freeDCtx(unpacker->zstd);
	buffer_free(&unpacker->plain);
	array_free(&unpacker->groups);
	free(unpacker);
}

static bool kind_is_only_for_names(struct wanted_kinds wanted, uint32_t kind)
{
	return wanted.kinds && kind < RECORD_LOSS &&
	       (wanted.kinds[kind] & wanted.reasons) == WANTED_FOR_NAMES;
}

static bool read_groups(struct unpacker *unpacker, struct cursor *in, struct wanted_kinds wanted)
{
	uint64_t payload = 0;

	unpacker->groups.count = unpacker->order.count = 0;
	for (size_t left = cursor_varint_up_to(in, MAX_BLOCK_RECORDS); left; left--) {
		struct group group = {.first = unpacker->order.count, .to = UINT64_MAX};

		group.kind = cursor_varint_up_to(in, RECORD_KINDS - 1);
		group.size = cursor_varint_up_to(in, MAX_RECORD_SIZE);
		group.count = cursor_varint_up_to(in, MAX_BLOCK_RECORDS - unpacker->order.count);
		group.wanted = kind_is_wanted(wanted, group.kind);
		if (kind_is_only_for_names(wanted, group.kind)) {
			group.from = wanted.names_from;
			group.to = wanted.names_to;
		}
		unpacker->order.count += group.count;
		payload += (uint64_t)group.size * group.count;
		if (in->failed || !group.size || group.size % 4 || payload > MAX_BLOCK_PAYLOAD ||
		    (group.kind >= RECORD_LOSS && group.size != HOLE_PAYLOAD_SIZE) ||
		    !array_add(&unpacker->groups, group))
			return false;
	}
	return !in->failed;
}

static bool make_room(struct unpacker *unpacker, struct batch *batch)
{
	size_t size = 0, count = 0;

	array_each (group, &unpacker->groups) {
		size += group->wanted ? (size_t)group->size * group->count : 0;
		count += group->wanted ? group->count : 0;
	}
	char *table = buffer_extend(&batch->storage, size);

	if (!table || !array_reserve(&batch->records, count))
		return false;
	array_each (group, &unpacker->groups) {
		group->table = table;
		table += group->wanted ? (size_t)group->size * group->count : 0;
	}
	return true;
}

static bool read_deltas(struct unpacker *unpacker, struct cursor *in, size_t planes)
{
	size_t count = unpacker->order.count;
	const uint8_t *bytes = (const uint8_t *)cursor_bytes(in, count * planes).data;

	if (in->failed)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t delta = 0;

		for (size_t plane = planes; plane--;)
			delta = delta << 8 | bytes[plane * count + i];
		unpacker->ts[i] = delta;
	}
	return true;
}

/* Lays the records out in order, pointing at tables that are filled afterwards. */
static bool read_order(struct unpacker *unpacker, struct cursor *in, uint64_t ts,
		       struct batch *batch)
{
	size_t count = unpacker->order.count, time_planes = cursor_varint_up_to(in, 8);
	bool wide = unpacker->groups.count > 256;
	const uint8_t *order = (const uint8_t *)cursor_bytes(in, count << wide).data;

	if (!read_deltas(unpacker, in, time_planes))
		return false;
	for (size_t i = 0; i < count; i++) {
		size_t index = order[i] | (wide ? order[count + i] << 8 : 0);

		if (index >= unpacker->groups.count)
			return false;
		struct group *group = &unpacker->groups.items[index];
		uint32_t row = group->seen++;

		unpacker->order.groups[i] = index;
		if (row >= group->count)
			return false;
		ts += unpacker->ts[group->first + row];
		unpacker->ts[group->first + row] = ts;
		if (!group->wanted || ts < group->from || ts > group->to)
			continue;
		group->is_used = true;
		batch->records.items[batch->records.count++] = (struct record){
			.ts = ts,
			.data = group->table + (size_t)row * group->size,
			.size = group->size,
			.kind = group->kind,
		};
	}
	return true;
}

/* The groups of one kind lie together, and share a frame. */
static bool is_kind_used(const struct unpacker *unpacker, const struct group *first)
{
	const struct group *end = unpacker->groups.items + unpacker->groups.count;

	for (const struct group *group = first; group < end && group->kind == first->kind; group++)
		if (group->is_used)
			return true;
	return false;
}

static bool read_kinds(struct unpacker *unpacker, struct cursor *frames)
{
	struct cursor plain = {0};
	bool is_used = false;

	array_each (group, &unpacker->groups) {
		struct rows rows = {group->count, group->size, unpacker->ts + group->first,
				    group - unpacker->groups.items, &unpacker->order};

		if (group == unpacker->groups.items || group[-1].kind != group->kind) {
			is_used = is_kind_used(unpacker, group);
			if (!is_used)
				frame_skip(frames);
			else if (!frame_get(unpacker->zstd, frames, 2 * MAX_BLOCK_PAYLOAD,
					    &unpacker->plain))
				return false;
			plain = cursor_over(buffer_bytes(&unpacker->plain), false);
		}
		if (is_used && !columns_decode(&rows, &plain, group->table))
			return false;
	}
	return !frames->failed;
}

static void restore_holes(const struct unpacker *unpacker, struct batch *batch)
{
	bool any = false;

	array_each (group, &unpacker->groups)
		any |= group->kind >= RECORD_LOSS;
	for (size_t i = 0; any && i < batch->records.count; i++) {
		struct record *record = &batch->records.items[i];

		if (!record_is_event(record)) {
			record->lost = load_uint(record->data, HOLE_PAYLOAD_SIZE, false);
			record->size = 0;
		}
	}
}

bool unpack(struct unpacker *unpacker, struct bytes frames, uint64_t start_ts,
	    struct wanted_kinds wanted, struct batch *batch)
{
	struct cursor in = cursor_over(frames, false);

	if (!frame_get(unpacker->zstd, &in, LARGEST_LAYOUT, &unpacker->plain))
		return false;
	struct cursor layout = cursor_over(buffer_bytes(&unpacker->plain), false);

	if (!read_groups(unpacker, &layout, wanted) || !make_room(unpacker, batch) ||
	    !read_order(unpacker, &layout, start_ts, batch) || !read_kinds(unpacker, &in))
		return false;
	restore_holes(unpacker, batch);
	return true;
}
