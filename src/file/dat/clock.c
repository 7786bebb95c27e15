#include "file/dat/clock.h"

#include "base/sorted.h"
#include "event/record.h"

#define SYNC_INTERPOLATES 1

static int by_time(const void *left, const void *right)
{
	const struct dat_sync *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

static bool read_cpu_syncs(struct dat_syncs *syncs, struct cursor *in)
{
	uint32_t count = cursor_uint(in, 4);

	if (count > in->left / (3 * sizeof(uint64_t)))
		cursor_fail(in);
	if (in->failed || !count)
		return true;
	if (!array_at(syncs, count - 1))
		return false;
	array_each (sync, syncs)
		sync->time = cursor_uint(in, 8);
	array_each (sync, syncs)
		sync->offset = cursor_uint(in, 8);
	array_each (sync, syncs)
		sync->scale = cursor_uint(in, 8);
	return true;
}

bool dat_clock_read_syncs(struct dat_clock *clock, struct cursor *in)
{
	dat_clock_free(clock);
	cursor_uint(in, 8); /* the host's trace id */
	clock->interpolates = cursor_uint(in, 4) & SYNC_INTERPOLATES;

	uint32_t cpus = cursor_uint(in, 4);

	if (cpus > MAX_CPUS)
		cursor_fail(in);
	for (uint32_t cpu = 0; cpu < cpus && !in->failed; cpu++) {
		struct dat_syncs *syncs = array_push(&clock->syncs);

		if (!syncs || !read_cpu_syncs(syncs, in))
			return false;
	}
	/* Older files end before the fraction bits. */
	array_each (syncs, &clock->syncs) {
		array_each (sync, syncs)
			sync->fraction_bits = in->left ? cursor_uint(in, 8) % 64 : 0;
		array_sort(syncs, by_time);
	}
	if (in->failed)
		dat_clock_free(clock);
	return true;
}

/* value * factor >> shift, without losing the product's upper half. `shift` is below 64. */
static uint64_t scale(uint64_t value, uint64_t factor, unsigned shift)
{
	uint64_t value_low = (uint32_t)value, value_high = value >> 32;
	uint64_t factor_low = (uint32_t)factor, factor_high = factor >> 32;
	uint64_t first = value_high * factor_low + (value_low * factor_low >> 32);
	uint64_t second = value_low * factor_high + (uint32_t)first;
	uint64_t high = value_high * factor_high + (first >> 32) + (second >> 32);

	return shift ? high << (64 - shift) | value * factor >> shift : value * factor;
}

/* How far the offset has drifted by `ts`, on the line through two comparisons. */
static int64_t drift(const struct dat_sync *from, const struct dat_sync *to, uint64_t ts)
{
	int64_t span = to->time - from->time, elapsed = ts - from->time, product;
	int64_t change = (uint64_t)to->offset - (uint64_t)from->offset;

	if (span <= 0)
		return 0;
	if (!__builtin_mul_overflow(elapsed, change, &product) &&
	    !__builtin_add_overflow(product, span / 2, &product))
		return product / span;

	double rough = (double)elapsed * (double)change / (double)span;

	return rough > -0x1p62 && rough < 0x1p62 ? (int64_t)rough : 0;
}

static uint64_t to_host_time(const struct dat_syncs *syncs, bool interpolates, uint64_t ts)
{
	if (syncs->count < 2)
		return ts + (syncs->count ? syncs->items[0].offset : 0);

	size_t earlier = MIN(count_up_to(syncs, time, ts), syncs->count - 1);
	const struct dat_sync *from = &syncs->items[earlier ? earlier - 1 : 0];

	return scale(ts, from->scale, from->fraction_bits) + from->offset +
	       (interpolates ? drift(from, from + 1, ts) : 0);
}

uint64_t dat_clock_correct(const struct dat_clock *clock, uint32_t cpu, uint64_t ts)
{
	if (cpu < clock->syncs.count)
		ts = to_host_time(&clock->syncs.items[cpu], clock->interpolates, ts);
	if (clock->multiplier)
		ts = scale(ts, clock->multiplier, clock->shift);
	return ts + clock->offset;
}

/* The other corrections hold no memory, and stay. */
void dat_clock_free(struct dat_clock *clock)
{
	array_each (syncs, &clock->syncs)
		array_free(syncs);
	array_free(&clock->syncs);
}
