#include "file/ktr/pack.h"

#include "base/map.h"
#include "file/ktr/block.h"
#include "file/ktr/columns.h"
#include "file/ktr/planes.h"

/* A smaller block is soon unpacked, and gets no digest. */
#define FEWEST_FOR_DIGEST 1024
#define RARE_SHARE 64   /* a kind is rare with at most one record in so many */
#define DIGEST_SHARE 16 /* a digest has at most one in so many */
/* Most time deltas fit in so many bytes, which are stored without a test. */
#define USUAL_TIME_PLANES 2

struct group {
	uint32_t kind, size, count;
	uint32_t next;    /* where its next record goes in the grouped arrays */
	uint16_t arrival; /* its number before the groups were sorted */
	bool is_rare;
};

/* Sized for the largest block; a small one touches only the start of each array. */
struct packer {
	ZSTD_CCtx *zstd;
	struct stretches plain;
	struct batch digest; /* points into the batch that it is of */
	struct map group_of; /* map_pair(kind, size) to struct group */
	size_t group_count;
	uint64_t delta_bits; /* of all the times between records */
	struct group groups[MAX_BLOCK_RECORDS];
	uint16_t rank[MAX_BLOCK_RECORDS]; /* by arrival: a group's place once sorted */
	struct block_order order;
	/* Grouped: all of the first group's records, then the second's. */
	const char *payloads[MAX_BLOCK_RECORDS];
	uint64_t ts[MAX_BLOCK_RECORDS];
	char holes[MAX_BLOCK_RECORDS][HOLE_PAYLOAD_SIZE];
};

struct packer *packer_new(void)
{
	struct packer *packer = calloc(1, sizeof(*packer));

	if (packer && (packer->zstd = ZSTD_createCCtx())) {
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_contentSizeFlag, 0);
		/* In planes, a shorter match costs more bytes, and time, than it saves. */
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_minMatch, 7);
		return packer;
	}
	free(packer);
	return NULL;
}

void packer_free(struct packer *packer)
{
	if (!packer)
		return;
	ZSTD_freeCCtx(packer->zstd);
	buffer_free(&packer->plain.bytes);
	ids_free(&packer->plain.cuts);
	map_free(&packer->group_of);
	batch_free(&packer->digest);
	free(packer);
}

static struct group *obtain_group(struct packer *packer, uint32_t kind, uint32_t size)
{
	struct group *group = map_get(&packer->group_of, map_pair(kind, size));

	if (group)
		return group;
	group = &packer->groups[packer->group_count];
	*group = (struct group){kind, size, .arrival = packer->group_count++};
	return map_put(&packer->group_of, map_pair(kind, size), group) ? group : NULL;
}

static bool find_groups(struct packer *packer, const struct batch *batch, uint64_t start_ts)
{
	const struct record *records = batch->records.items;
	size_t count = batch->records.count;
	struct group none = {RECORD_KINDS}, *recent[256];
	uint64_t previous = start_ts, bits = 0;

	for (size_t i = 0; i < COUNT_OF(recent); i++)
		recent[i] = &none;
	map_free(&packer->group_of);
	packer->group_count = 0;
	packer->order.count = count;
	for (size_t i = 0; i < count; i++) {
		uint32_t kind = records[i].kind;
		uint32_t size = record_is_event(&records[i]) ? records[i].size : HOLE_PAYLOAD_SIZE;
		struct group *group = recent[kind % COUNT_OF(recent)];

		if (unlikely(group->kind != kind || group->size != size)) {
			group = recent[kind % COUNT_OF(recent)] = obtain_group(packer, kind, size);
			if (!group)
				return false;
		}
		group->count++;
		packer->order.groups[i] = group->arrival;
		bits |= records[i].ts - previous;
		previous = records[i].ts;
	}
	packer->delta_bits = bits;
	return true;
}

static int by_kind_and_size(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(map_pair(a->kind, a->size), map_pair(b->kind, b->size));
}

static void sort_groups(struct packer *packer)
{
	uint32_t start = 0;

	qsort(packer->groups, packer->group_count, sizeof(*packer->groups), by_kind_and_size);
	for (size_t i = 0; i < packer->group_count; i++) {
		packer->rank[packer->groups[i].arrival] = i;
		packer->groups[i].next = start;
		start += packer->groups[i].count;
	}
}

/* Fills the grouped arrays, and the planes of the time deltas, which are zeroed. */
static void distribute(struct packer *packer, const struct batch *batch, uint64_t start_ts,
		       char *restrict planes)
{
	const struct record *records = batch->records.items;
	uint64_t previous = start_ts;
	uint32_t holes = 0;

	for (size_t i = 0, count = batch->records.count; i < count; i++) {
		struct record record = records[i];
		uint16_t rank = packer->order.groups[i] = packer->rank[packer->order.groups[i]];
		uint32_t place = packer->groups[rank].next++;
		uint64_t delta = record.ts - previous;

		if (unlikely(!record_is_event(&record))) {
			store_uint(packer->holes[holes], record.lost, HOLE_PAYLOAD_SIZE, false);
			record.data = packer->holes[holes++];
		}
		packer->payloads[place] = record.data;
		packer->ts[place] = record.ts;
		planes[place] = (char)delta;
		planes[count + place] = (char)(delta >> 8);
		for (size_t plane = USUAL_TIME_PLANES; unlikely(plane < 8 && delta >> 8 * plane);
		     plane++)
			planes[plane * count + place] = (char)(delta >> 8 * plane);
		previous = record.ts;
	}
}

static void flush_frame(struct packer *packer, struct buffer *out)
{
	struct stretches *plain = &packer->plain;

	frame_put(packer->zstd, buffer_bytes(&plain->bytes), plain->cuts.items, plain->cuts.count,
		  out);
	out->failed |= plain->bytes.failed;
	plain->bytes.size = plain->cuts.count = 0;
}

static void cut_layout(struct packer *packer, size_t at, size_t order_planes, size_t time_planes)
{
	struct stretches *plain = &packer->plain;

	for (size_t plane = 0; plane < order_planes; plane++, at += packer->order.count)
		plain->bytes.failed |= !array_add(&plain->cuts, at);
	/* Each group has delays of its own, which its own tables code better. */
	for (size_t plane = 0; plane < time_planes; plane++)
		for (size_t i = 0; i < packer->group_count; at += packer->groups[i++].count)
			plain->bytes.failed |= !array_add(&plain->cuts, at);
}

static bool put_layout(struct packer *packer, const struct batch *batch, uint64_t start_ts)
{
	struct buffer *plain = &packer->plain.bytes;
	size_t count = batch->records.count, order_planes = packer->group_count > 256 ? 2 : 1;
	size_t time_planes = packer->delta_bits ? 8 - __builtin_clzll(packer->delta_bits) / 8 : 0;

	buffer_put_varint(plain, packer->group_count);
	for (size_t i = 0; i < packer->group_count; i++) {
		buffer_put_varint(plain, packer->groups[i].kind);
		buffer_put_varint(plain, packer->groups[i].size);
		buffer_put_varint(plain, packer->groups[i].count);
	}
	buffer_put_varint(plain, time_planes);
	cut_layout(packer, plain->size, order_planes, time_planes);

	char *planes =
		buffer_reserve(plain, (order_planes + MAX(time_planes, USUAL_TIME_PLANES)) * count);

	if (!planes)
		return false;
	plain->size += (order_planes + time_planes) * count;
	memset(planes + order_planes * count, 0, time_planes * count);
	distribute(packer, batch, start_ts, planes + order_planes * count);
	for (size_t plane = 0; plane < order_planes; plane++)
		plane_of_u16(planes + plane * count, packer->order.groups, count, plane);
	return true;
}

static void put_kinds(struct packer *packer, struct buffer *kinds, struct buffer *out)
{
	size_t first = 0, first_of_kind = 0;

	for (size_t i = 0; i < packer->group_count; i++) {
		const struct group *group = &packer->groups[i];
		struct rows rows = {group->count, group->size, packer->ts + first, i,
				    &packer->order};

		columns_encode(&rows, packer->payloads + first, &packer->plain);
		first += group->count;
		if (i + 1 < packer->group_count && group[1].kind == group->kind)
			continue;
		flush_frame(packer, out);
		if (kinds) {
			buffer_put_varint(kinds, group->kind);
			buffer_put_varint(kinds, first - first_of_kind);
		}
		first_of_kind = first;
	}
}

static bool put_frames(struct packer *packer, const struct batch *batch, uint64_t start_ts,
		       struct buffer *kinds, struct buffer *out)
{
	if (!find_groups(packer, batch, start_ts))
		return false;
	sort_groups(packer);
	if (!put_layout(packer, batch, start_ts))
		return false;
	flush_frame(packer, out);
	put_kinds(packer, kinds, out);
	return !out->failed;
}

static bool has_holes(const struct packer *packer)
{
	return packer->groups[packer->group_count - 1].kind >= RECORD_LOSS;
}

bool pack(struct packer *packer, const struct batch *batch, int level, struct buffer *kinds,
	  struct buffer *out)
{
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, level);
	return put_frames(packer, batch, batch->records.items[0].ts, kinds, out) && !kinds->failed;
}

struct lane_census pack_census(const struct packer *packer, const struct batch *batch)
{
	size_t count = batch->records.count;
	uint64_t first = batch->records.items[0].ts, last = batch->records.items[count - 1].ts;
	bool is_in_order = packer->delta_bits <= UINT64_MAX / MAX_BLOCK_RECORDS && first <= last;

	if (has_holes(packer) || !is_in_order)
		return census_of_batch(batch);
	return (struct lane_census){count, first, last};
}

/* Returns how many records they have. */
static size_t mark_rare_groups(struct packer *packer, uint32_t rare_count)
{
	struct group *groups = packer->groups;
	size_t total = 0;

	for (size_t first = 0, end = 0; first < packer->group_count; first = end) {
		size_t count = 0;

		for (; end < packer->group_count && groups[end].kind == groups[first].kind; end++)
			count += groups[end].count;
		for (size_t i = first; i < end; i++)
			groups[i].is_rare = count <= rare_count;
		total += count <= rare_count ? count : 0;
	}
	return total;
}

static bool gather_digest(struct packer *packer, const struct batch *batch,
			  const struct sighting *news, size_t news_count)
{
	batch_clear(&packer->digest);
	for (size_t i = 0, taken = 0; i < batch->records.count; taken++) {
		size_t end = taken < news_count ? news[taken].record : batch->records.count;

		for (; i < end; i++)
			if (unlikely(packer->groups[packer->order.groups[i]].is_rare) &&
			    !array_add(&packer->digest.records, batch->records.items[i]))
				return false;
		/* One record can be news of two tasks. */
		if (i == end && taken < news_count &&
		    !array_add(&packer->digest.records, batch->records.items[i++]))
			return false;
	}
	return true;
}

bool pack_digest(struct packer *packer, const struct batch *batch, const struct sightings *news,
		 struct summary *summary, struct buffer *out)
{
	size_t count = batch->records.count, room = count / DIGEST_SHARE;
	size_t news_count = news->list.count <= room ? news->list.count : 0, rare;
	uint32_t rare_count = count / RARE_SHARE;

	summary->news = news->list.count ? NEWS_ANYWHERE : NEWS_NONE;
	/* A block with holes is always unpacked whole. */
	if (count < FEWEST_FOR_DIGEST || has_holes(packer))
		return true;
	while ((rare = mark_rare_groups(packer, rare_count)) > room)
		rare_count /= 2;
	if (!rare_count || !(rare + news_count))
		return true;
	summary->rare_count = rare_count;
	if (news_count)
		summary->news = NEWS_IN_DIGEST;
	return gather_digest(packer, batch, news->list.items, news_count) &&
	       put_frames(packer, &packer->digest, batch->records.items[0].ts, NULL, out);
}
