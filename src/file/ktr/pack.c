#include "file/ktr/pack.h"

#include "base/map.h"
#include "file/ktr/block.h"
#include "file/ktr/columns.h"
#include "file/ktr/planes.h"

/* A smaller block is soon unpacked, and gets no digest. */
#define FEWEST_FOR_DIGEST 1024
#define RARE_SHARE 64   /* a kind is rare with at most one record in so many */
#define DIGEST_SHARE 16 /* a digest has at most one in so many */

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
	struct group groups[MAX_BLOCK_RECORDS];
	uint16_t rank[MAX_BLOCK_RECORDS]; /* by arrival: a group's place once sorted */
	struct block_order order;
	/* Grouped: all of the first group's records, then the second's. */
	const char *payloads[MAX_BLOCK_RECORDS];
	uint64_t ts[MAX_BLOCK_RECORDS];
	uint64_t deltas[MAX_BLOCK_RECORDS];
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

static bool find_groups(struct packer *packer, const struct batch *batch)
{
	const struct record *records = batch->records.items;
	size_t count = batch->records.count;
	struct group none = {RECORD_KINDS}, *recent[256];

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
	}
	return true;
}

static int by_kind_and_size(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(map_pair(a->kind, a->size), map_pair(b->kind, b->size));
}

/* Returns how many bytes the largest time delta has. */
static size_t distribute(struct packer *packer, const struct batch *batch, uint64_t start_ts)
{
	const struct record *records = batch->records.items;
	uint64_t previous = start_ts, bits = 0;
	uint32_t start = 0, holes = 0;

	qsort(packer->groups, packer->group_count, sizeof(*packer->groups), by_kind_and_size);
	for (size_t i = 0; i < packer->group_count; i++) {
		packer->rank[packer->groups[i].arrival] = i;
		packer->groups[i].next = start;
		start += packer->groups[i].count;
	}
	for (size_t i = 0, count = batch->records.count; i < count; i++) {
		const struct record *record = &records[i];
		uint16_t rank = packer->order.groups[i] = packer->rank[packer->order.groups[i]];
		uint32_t place = packer->groups[rank].next++;

		if (likely(record_is_event(record))) {
			packer->payloads[place] = record->data;
		} else {
			store_uint(packer->holes[holes], record->lost, HOLE_PAYLOAD_SIZE, false);
			packer->payloads[place] = packer->holes[holes++];
		}
		packer->ts[place] = record->ts;
		bits |= packer->deltas[place] = record->ts - previous;
		previous = record->ts;
	}
	return bits ? 8 - __builtin_clzll(bits) / 8 : 0;
}

static void flush_frame(struct packer *packer, struct buffer *out)
{
	struct stretches *plain = &packer->plain;

	frame_put(packer->zstd, buffer_bytes(&plain->bytes), plain->cuts.items, plain->cuts.count,
		  out);
	out->failed |= plain->bytes.failed;
	plain->bytes.size = plain->cuts.count = 0;
}

static void put_layout(struct packer *packer, size_t count, size_t time_planes)
{
	struct stretches *plain = &packer->plain;
	size_t order_planes = packer->group_count > 256 ? 2 : 1;

	buffer_put_varint(&plain->bytes, packer->group_count);
	for (size_t i = 0; i < packer->group_count; i++) {
		buffer_put_varint(&plain->bytes, packer->groups[i].kind);
		buffer_put_varint(&plain->bytes, packer->groups[i].size);
		buffer_put_varint(&plain->bytes, packer->groups[i].count);
	}
	buffer_put_varint(&plain->bytes, time_planes);
	for (size_t plane = 0; plane < order_planes; plane++) {
		char *at = stretches_extend(plain, count);

		if (at)
			plane_of_u16(at, packer->order.groups, count, plane);
	}
	for (size_t plane = 0; plane < time_planes; plane++) {
		const uint64_t *deltas = packer->deltas;

		/* Each group has delays of its own, which its own tables code better. */
		for (size_t i = 0; i < packer->group_count; i++) {
			size_t members = packer->groups[i].count;
			char *at = stretches_extend(plain, members);

			if (at)
				plane_of_u64(at, deltas, members, plane);
			deltas += members;
		}
	}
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
	if (!find_groups(packer, batch))
		return false;
	put_layout(packer, batch->records.count, distribute(packer, batch, start_ts));
	flush_frame(packer, out);
	put_kinds(packer, kinds, out);
	return !out->failed;
}

bool pack(struct packer *packer, const struct batch *batch, int level, struct buffer *kinds,
	  struct buffer *out)
{
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, level);
	return put_frames(packer, batch, batch->records.items[0].ts, kinds, out) && !kinds->failed;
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
	if (count < FEWEST_FOR_DIGEST ||
	    packer->groups[packer->group_count - 1].kind >= RECORD_LOSS)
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
