/* Seeded cuts and bit flips. The sanitizer build also proves that none reads out of bounds. */
#include "sample.h"

#define ROUNDS 1000

struct victim {
	struct sample sample;
	int fd;
	uint64_t size;
};

static void victim_make(struct victim *victim, int version, struct abi abi)
{
	sample_start(&victim->sample, abi);
	for (int i = 0; i < 1200; i++)
		sample_add(&victim->sample, i % SAMPLE_LANES, 1000 + i * 7, 8 + i % 31 * 4);
	victim->fd = sample_write(&victim->sample, version);
	victim->size = lseek(victim->fd, 0, SEEK_END);
}

static void victim_free(struct victim *victim)
{
	sample_free(&victim->sample);
	close(victim->fd);
}

static void flip(int fd, uint64_t bit)
{
	uint8_t byte = 0;

	REQUIRE(pread(fd, &byte, 1, bit / 8) == 1);
	byte ^= 1 << bit % 8;
	REQUIRE(pwrite(fd, &byte, 1, bit / 8) == 1);
}

/* Checks that each lane has the start of its events, and a mark unless it has all. */
static size_t count_intact_events(const struct sample *whole, const struct sample *found)
{
	size_t total = 0;

	for (int lane = 0; lane < SAMPLE_LANES; lane++) {
		const struct batch *all = &whole->lanes[lane], *some = &found->lanes[lane];
		size_t same = 0;

		while (same < MIN(all->records.count, some->records.count) &&
		       same_record(&all->records.items[same], &some->records.items[same]))
			same++;
		if (same < some->records.count)
			CHECK(same + 1 == some->records.count &&
			      some->records.items[same].kind == RECORD_DAMAGE);
		else
			CHECK(!same || same == all->records.count);
		total += same;
	}
	return total;
}

static void cuts_are_flagged_and_invent_nothing(void)
{
	for (int version = 6; version <= 7; version++) {
		CLEANUP(victim_free) struct victim victim;
		uint64_t seed = version;
		size_t most = 0;

		victim_make(&victim, version, (struct abi){false, 8});
		for (int64_t size = victim.size - 1; size > 0;
		     size -= 1 + next_random(&seed) % (size < 2000 ? 4 : victim.size / 200)) {
			REQUIRE(!ftruncate(victim.fd, size));

			AUTO(source_close) struct source *source = sample_open(victim.fd);
			CLEANUP(sample_free) struct sample found = {0};

			if (!source)
				continue;
			sample_read(source, &found);
			CHECK(source->faults.count);

			size_t intact = count_intact_events(&victim.sample, &found);

			most = MAX(most, intact);
			/* Plain pages give all that is left of them. */
			CHECK(version == 7 || intact + 200 >= 1200 * size / victim.size);
		}
		CHECK(most >= 1000);
	}
}

/* Every other flip is in the first bytes, which describe the rest. */
static uint64_t choose_bit(const struct victim *victim, uint64_t *seed, int round)
{
	return next_random(seed) % (8 * (round % 2 ? victim->size : MIN(victim->size, 1400)));
}

static bool is_wrong_and_silent(const struct victim *victim, size_t *events)
{
	AUTO(source_close) struct source *source = sample_open(victim->fd);
	CLEANUP(sample_free) struct sample found = {0};

	if (!source)
		return false;
	sample_read(source, &found);
	*events += source->census.events;
	return !source->faults.count && !same_records(&victim->sample, &found);
}

static void flips_in_compressed_events_never_go_unnoticed(void)
{
	CLEANUP(victim_free) struct victim victim;
	uint64_t seed = 1;
	size_t events = 0;

	victim_make(&victim, 7, (struct abi){false, 8});
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t bit = 8 * victim.size - 1 - next_random(&seed) % (7 * victim.size);

		flip(victim.fd, bit);
		CHECK(!is_wrong_and_silent(&victim, &events));
		flip(victim.fd, bit);
	}
	/* A flip costs one chunk, which here is one lane. */
	CHECK(events >= ROUNDS * 1000);
}

/* Most of the format has no checksum, so here a flip may change an event. */
static void flips_anywhere_leave_most_events(void)
{
	for (int variant = 0; variant < 4; variant++) {
		CLEANUP(victim_free) struct victim victim;
		uint64_t seed = variant;
		size_t events = 0;

		victim_make(&victim, 6 + variant % 2,
			    (struct abi){variant / 2, variant / 2 ? 4 : 8});
		for (int round = 0; round < ROUNDS; round++) {
			uint64_t bit = choose_bit(&victim, &seed, round);

			flip(victim.fd, bit);
			is_wrong_and_silent(&victim, &events);
			flip(victim.fd, bit);
		}
		CHECK(events >= ROUNDS * 900);
	}
}

const struct test_case cases[] = {
	CASE(cuts_are_flagged_and_invent_nothing),
	CASE(flips_in_compressed_events_never_go_unnoticed),
	CASE(flips_anywhere_leave_most_events),
	{0},
};
