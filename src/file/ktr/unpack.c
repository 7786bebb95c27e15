#include "file/ktr/pack.h"

#include "file/ktr/block.h"
#include "file/ktr/columns.h"
#include "file/ktr/planes.h"
#include "file/ktr/renames.h"

#define LARGEST_LAYOUT (MAX_BLOCK_RECORDS * 32)

struct group {
	uint32_t size, kind;
	uint32_t next,
		end; /* its places in the grouped order: the first that is unseen, and past all */
	uint32_t count;
	uint8_t reasons; /* why it is wanted: a set of `enum want` */
	bool is_used;    /* by a record of the batch */
};

struct unpacker {
	ZSTD_DCtx *zstd;
	struct buffer plain;
	ARRAY(struct group) groups;
	struct block_order order;
	struct record unwanted;
	/* Grouped: all of the first group's, then the second's. */
	uint64_t ts[MAX_BLOCK_RECORDS]; /* deltas at first */
	struct record *records[MAX_BLOCK_RECORDS];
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

static bool read_groups(struct unpacker *unpacker, struct cursor *in, struct wanted_kinds wanted)
{
	uint64_t payload = 0;

	unpacker->groups.count = unpacker->order.count = 0;
	for (size_t left = cursor_varint_up_to(in, MAX_BLOCK_RECORDS); left; left--) {
		struct group group = {.next = unpacker->order.count};

		group.kind = cursor_varint_up_to(in, RECORD_KINDS - 1);
		group.size = cursor_varint_up_to(in, MAX_RECORD_SIZE);
		group.count = cursor_varint_up_to(in, MAX_BLOCK_RECORDS - unpacker->order.count);
		group.reasons = reasons_for_kind(wanted, group.kind);
		group.end = unpacker->order.count += group.count;
		payload += (uint64_t)group.size * group.count;
		if (in->failed || !group.size || group.size % 4 || payload > MAX_BLOCK_PAYLOAD ||
		    (group.kind >= RECORD_LOSS && group.size != HOLE_PAYLOAD_SIZE) ||
		    !array_add(&unpacker->groups, group))
			return false;
	}
	return !in->failed;
}

/* Records will point into the storage, which therefore must not grow later. */
static bool make_room(const struct unpacker *unpacker, struct batch *batch)
{
	size_t size = sizeof(chunk), count = 0;

	array_each (group, &unpacker->groups) {
		size += group->reasons ? (size_t)group->size * group->count : 0;
		count += group->reasons ? group->count : 0;
	}
	return buffer_reserve(&batch->storage, size) && array_reserve(&batch->records, count);
}

static bool read_order(struct unpacker *unpacker, struct cursor *in)
{
	size_t count = unpacker->order.count, planes = unpacker->groups.count > 256 ? 2 : 1;
	const char *bytes = cursor_bytes(in, count * planes).data;
	uint16_t *groups = unpacker->order.groups, highest = 0;

	if (in->failed)
		return false;
	join_planes_u16(groups, bytes, count, planes);
	EACH_IN_STRIDES(i, count, highest = MAX(highest, groups[i]));
	return !count || highest < unpacker->groups.count;
}

static bool read_deltas(struct unpacker *unpacker, struct cursor *in, size_t planes)
{
	size_t count = unpacker->order.count, low_planes = MIN(planes, 4);
	const char *bytes = cursor_bytes(in, count * planes).data;

	if (in->failed)
		return false;
	join_planes_u32(unpacker->order.errors, bytes, count, low_planes);
	EACH_IN_STRIDES(i, count, unpacker->ts[i] = unpacker->order.errors[i]);
	if (planes == low_planes)
		return true;
	join_planes_u32(unpacker->order.errors, bytes + low_planes * count, count,
			planes - low_planes);
	EACH_IN_STRIDES(i, count, unpacker->ts[i] |= (uint64_t)unpacker->order.errors[i] << 32);
	return true;
}

/* A stretch of time, and the reasons for wanting an event that count within it. */
struct interest {
	uint64_t first, length;
	uint8_t reasons;
};

static inline struct interest interest_at(const struct renames *renames, uint64_t ts)
{
	struct rename_period same;
	bool may_rename = renames_at(renames, ts, &same);

	return (struct interest){same.first, same.last - same.first,
				 may_rename ? UINT8_MAX : UINT8_MAX & ~WANTED_FOR_NAMES};
}

/* Lays the wanted records out in order, as yet without payloads. Inlined with and without renames.
 */
static ALWAYS_INLINE bool place_records(struct unpacker *unpacker, uint64_t ts,
					const struct renames *renames, struct batch *batch)
{
	struct group *groups = unpacker->groups.items;
	struct record *out = batch->records.items;
	const uint16_t *at = unpacker->order.groups, *end = at + unpacker->order.count;
	struct interest now =
		renames ? interest_at(renames, ts) : (struct interest){.reasons = UINT8_MAX};

	for (; at < end; at++) {
		struct group *group = &groups[*at];
		size_t place = group->next++;

		if (unlikely(place == group->end))
			return false;
		ts = unpacker->ts[place] += ts;
		if (renames && unlikely(ts - now.first > now.length))
			now = interest_at(renames, ts);
		if (!(group->reasons & now.reasons)) {
			unpacker->records[place] = &unpacker->unwanted;
			continue;
		}
		group->is_used = true;
		out->ts = ts;
		out->size = group->size;
		out->kind = group->kind;
		unpacker->records[place] = out++;
	}
	batch->records.count = out - batch->records.items;
	return true;
}

static bool read_layout(struct unpacker *unpacker, uint64_t start_ts, struct wanted_kinds wanted,
			struct batch *batch)
{
	struct cursor in = cursor_over(buffer_bytes(&unpacker->plain), false);

	if (!read_groups(unpacker, &in, wanted) || !make_room(unpacker, batch))
		return false;
	size_t time_planes = cursor_varint_up_to(&in, 8);

	if (!read_order(unpacker, &in) || !read_deltas(unpacker, &in, time_planes))
		return false;
	return wanted.renames ? place_records(unpacker, start_ts, wanted.renames, batch)
			      : place_records(unpacker, start_ts, NULL, batch);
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

static bool read_kinds(struct unpacker *unpacker, struct cursor *frames, struct batch *batch)
{
	struct cursor plain = {0};
	bool is_used = false;

	array_each (group, &unpacker->groups) {
		size_t first = group->end - group->count;
		struct rows rows = {group->count, group->size, unpacker->ts + first,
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
		if (is_used &&
		    !columns_decode(&rows, &plain, unpacker->records + first, &batch->storage))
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

	if (!frame_get(unpacker->zstd, &in, LARGEST_LAYOUT, &unpacker->plain) ||
	    !read_layout(unpacker, start_ts, wanted, batch) || !read_kinds(unpacker, &in, batch))
		return false;
	restore_holes(unpacker, batch);
	return true;
}
