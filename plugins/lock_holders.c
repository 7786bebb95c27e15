#include "lock_holders.h"

#define FEW_HOLDS 8

/* Holds of one lock, by their numbers. Each is copied once, however many waits span it. */
struct window {
	const void *key;
	const struct ktr_task *task; /* these three are for --by */
	uint32_t cpu;
	const char *label;
	struct slot {
		struct ktr_hold hold;
		struct ktr_release release;
		uint32_t begun, ended; /* waits whose holds begin, and end, with this one */
	} * ring;
	size_t size;
	uint64_t from, to;
	uint64_t misses; /* holds that did not fit, since it last moved */
	struct window *previous;
};

struct holders holders_make(struct ktr_run *run, bool obeys_by, size_t budget)
{
	return (struct holders){run, ktr_tally_merging(ktr_tally_new(run, NULL, obeys_by)),
				obeys_by ? NULL : ktr_tally_new(run, "pid", false),
				ktr_tally_new(run, NULL, obeys_by), .budget = budget};
}

static void count(struct holders *holders, const struct window *window, const struct ktr_hold *hold,
		  struct ktr_release release, uint64_t waits)
{
	struct ktr_row *row = ktr_tally_row(holders->tally, window->key, hold->holder, window->task,
					    window->cpu, window->label);

	row->sums[HELD_NS] += waits * hold->duration_ns;
	row->sums[PREEMPTED_NS] += waits * hold->preempted_ns;
	if (!holders->stacks || !release.stack)
		return;
	row = ktr_tally_row(holders->stacks, window->key, release.stack, hold->holder, 0, NULL);
	row->sums[HELD_NS] += waits * hold->duration_ns;
	row->data = (void *)release.caller;
}

static struct slot *slot_at(const struct window *window, uint64_t number)
{
	return &window->ring[number & (window->size - 1)];
}

static void empty(struct holders *holders, struct window *window)
{
	for (uint64_t waits = 0; window->from < window->to; window->from++) {
		const struct slot *slot = slot_at(window, window->from);

		waits += slot->begun;
		count(holders, window, &slot->hold, slot->release, waits);
		waits -= slot->ended;
	}
}

static struct window *window_for(struct holders *holders, const struct window *like)
{
	struct ktr_row *row = ktr_tally_row(holders->windows, like->key, NULL, like->task,
					    like->cpu, like->label);

	if (!row->data) {
		struct window *window = row->data = ktr_alloc(holders->run, sizeof(*window));

		*window = *like;
		window->previous = holders->last_window;
		holders->last_window = window;
	}
	return row->data;
}

static bool fits(const struct window *window, uint64_t from, uint64_t to)
{
	return from <= window->to && to >= window->from &&
	       (to > window->to ? to : window->to) - (from < window->from ? from : window->from) <=
		       window->size;
}

static bool move(struct holders *holders, struct window *window, uint64_t from, uint64_t to)
{
	size_t size = window->size ? window->size : FEW_HOLDS;

	while (size < 2 * (to - from))
		size *= 2;
	if (size > window->size && size > holders->budget)
		return false;
	empty(holders, window);
	if (size > window->size) {
		holders->budget -= size;
		window->ring = ktr_alloc(holders->run, size * sizeof(*window->ring));
		window->size = size;
	}
	window->from = window->to = from;
	window->misses = 0;
	return true;
}

static struct slot slot_of(const struct ktr_lock *lock, uint64_t number)
{
	return (struct slot){lock->holds[number - lock->first_hold],
			     lock->releases[number - lock->first_hold]};
}

/* With the lock's holds that are numbered `from` to `to`. */
static void cover(struct window *window, const struct ktr_lock *lock, uint64_t from, uint64_t to)
{
	for (; window->from > from; window->from--)
		*slot_at(window, window->from - 1) = slot_of(lock, window->from - 1);
	for (; window->to < to; window->to++)
		*slot_at(window, window->to) = slot_of(lock, window->to);
	slot_at(window, from)->begun++;
	slot_at(window, to - 1)->ended++;
}

bool holders_add(struct holders *holders, const struct ktr_span *wait)
{
	const struct ktr_lock *lock = wait->lock;
	struct window own = {lock->lock_and_kind, wait->task, wait->cpu, wait->label};
	struct window *window = lock->hold_count > FEW_HOLDS ? window_for(holders, &own) : NULL;
	/* The first is cut to the wait, and so is no other's. */
	uint64_t from = lock->first_hold + 1, to = lock->first_hold + lock->hold_count;

	/* To move costs as much as the window has, so it waits until not moving has cost that. */
	if (window && !fits(window, from, to)) {
		window->misses += to - from;
		if (window->misses < window->to - window->from)
			window = NULL;
		else if (!move(holders, window, from, to))
			return false;
	}
	if (window)
		cover(window, lock, from, to);
	for (size_t i = 0; i < (window ? 1 : lock->hold_count); i++)
		count(holders, &own, &lock->holds[i], lock->releases[i], 1);
	return true;
}

void holders_finish(struct holders *holders)
{
	for (struct window *window = holders->last_window; window; window = window->previous)
		empty(holders, window);
}
