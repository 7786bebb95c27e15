/* One sweep from the trace's end to its start. Paths that meet go on as one party. */
#include "profile/critical_path.h"

#include "base/heap.h"

/* Where a span starts, in a skew heap with the latest on top. */
struct start {
	uint64_t ts;
	struct start *left, *right;
};

/* The paths that have come back to one moment of one strand. */
struct party {
	uint32_t strand;
	const char *label;
	uint64_t count;
	struct start *starts;
};

/* Samples only say where a thread ran. As in the weight wall, each CPU's are fitted to its time. */
struct stay {
	uint64_t running_ns, sampled_ns;
	uint64_t seen_ns, given_ns; /* in the second sweep */
	const struct strand *strand;
	uint32_t cpu;
	const char *label;
	struct stay *same_place, *next;
};

struct sweep {
	struct steps *steps;
	struct arena *arena;
	charge_handler *handle; /* NULL in the first sweep */
	void *context;
	struct heap queue; /* of parties, the latest first */
	ARRAY(struct party) parties;
	ARRAY(uint32_t) vacant, met;
	uint64_t *positions; /* by strand, the step looked at last */
	struct map *stays;
	struct stay *first_stay;
};

static struct start *unite(struct start *a, struct start *b)
{
	struct start *root = NULL, **link = &root;

	while (a && b) {
		struct start *later = a->ts >= b->ts ? a : b;

		b = later == a ? b : a;
		a = later->right;
		later->right = later->left;
		*link = later;
		link = &later->left;
	}
	*link = a ? a : b;
	return root;
}

static struct stay *stay_of(struct sweep *sweep, const struct charge *charge)
{
	uint64_t key = map_pair(charge->strand->number, charge->step->cpu) ^
		       (uintptr_t)charge->label * 0x9e3779b97f4a7c15ULL;
	struct stay *first = map_get(sweep->stays, key), *stay = first;

	while (stay && (stay->strand != charge->strand || stay->label != charge->label))
		stay = stay->same_place;
	if (stay)
		return stay;
	stay = arena_map_add(sweep->arena, sweep->stays, key, sizeof(*stay));
	*stay = (struct stay){.strand = charge->strand,
			      .cpu = charge->step->cpu,
			      .label = charge->label,
			      .same_place = first,
			      .next = sweep->first_stay};
	return sweep->first_stay = stay;
}

static void charge_run(struct sweep *sweep, struct charge charge, uint64_t sampled_ns)
{
	if (sweep->handle && !sampled_ns) {
		charge.ns = 0;
		if (!charge.step->sample_ns)
			sweep->handle(sweep->context, &charge);
		return;
	}
	struct stay *stay = stay_of(sweep, &charge);

	if (!sweep->handle) {
		stay->running_ns += charge.ns;
		stay->sampled_ns += sampled_ns;
		return;
	}
	uint64_t due = MIN(stay->sampled_ns, stay->running_ns);

	stay->seen_ns += sampled_ns;
	uint64_t so_far = stay->seen_ns >= stay->sampled_ns
				  ? due
				  : (uint64_t)((long double)stay->seen_ns * due / stay->sampled_ns);

	charge.ns = MAX(so_far, stay->given_ns) - stay->given_ns;
	stay->given_ns += charge.ns;
	sweep->handle(sweep->context, &charge);
}

/* Takes the party back from `to` to `from`, within one step. Spans that start there are done. */
static void cross(struct sweep *sweep, struct party *party, const struct step *step, uint64_t from,
		  uint64_t to)
{
	uint64_t sample_ts = step->end - step->sample_ago, ns = 0, hits = 0;

	while (party->starts && party->starts->ts >= from) {
		struct start *start = party->starts;

		ns += to - MIN(start->ts, to);
		hits += start->ts < sample_ts;
		party->starts = unite(start->left, start->right);
		party->count--;
		arena_delete(sweep->arena, start);
	}
	struct charge charge = {sweep->steps->strands.items[party->strand], step, party->label,
				ns + party->count * (to - from)};

	charge.from = to - MIN(charge.ns, to - from);
	charge.to = to;
	if (step->kind == STEP_RUN)
		charge_run(sweep, charge,
			   sample_ts <= to ? (hits + party->count) * step->sample_ns : 0);
	else if (sweep->handle && charge.ns)
		sweep->handle(sweep->context, &charge);
}

/* The step that holds the moment just before `ts`, which lies within the strand. */
static uint64_t seek(struct sweep *sweep, const struct strand *strand, uint64_t ts)
{
	uint64_t *index = &sweep->positions[strand->number];

	while (step_at(sweep->steps, strand, *index).end < ts)
		++*index;
	while (step_start(sweep->steps, strand, *index) >= ts)
		--*index;
	return *index;
}

/* Returns the time that it has come back to. */
static uint64_t step_back(struct sweep *sweep, struct party *party, uint64_t ts)
{
	const struct strand *strand = sweep->steps->strands.items[party->strand];
	struct step step = {ts, .kind = STEP_UNKNOWN};
	uint32_t next = party->strand;
	uint64_t from = 0;

	if (ts > strand->end) {
		from = strand->end;
	} else if (ts > strand->begin) {
		uint64_t index = seek(sweep, strand, ts);

		step = step_at(sweep->steps, strand, index);
		from = step_start(sweep->steps, strand, index);
		if (step.kind == STEP_SLEEP && step.other && step.at <= ts && step.at > from) {
			next = step.other;
			from = step.at;
		}
	} else if (strand->parent) {
		next = strand->parent;
		from = MIN(strand->born_at, ts);
	}
	cross(sweep, party, &step, from, ts);
	party->strand = next;
	return from;
}

static void enlist(struct sweep *sweep, const struct kept_span *span)
{
	struct start *start = arena_new(sweep->arena, struct start);
	uint32_t number = sweep->vacant.count ? sweep->vacant.items[--sweep->vacant.count]
					      : sweep->parties.count;

	if (number == sweep->parties.count)
		arena_push(sweep->arena, &sweep->parties);
	start->ts = span->start;
	sweep->parties.items[number] = (struct party){span->last, span->label, 1, start};
	heap_put(sweep->arena, &sweep->queue, ~span->end, number);
}

static int by_strand(const void *left, const void *right, void *parties)
{
	const struct party *a = (struct party *)parties + *(const uint32_t *)left;
	const struct party *b = (struct party *)parties + *(const uint32_t *)right;

	return COMPARE(a->strand, b->strand) ?: COMPARE((uintptr_t)a->label, (uintptr_t)b->label);
}

/* Each party that is at the latest moment of any takes a step. */
static void move_latest(struct sweep *sweep)
{
	uint64_t key = sweep->queue.items->key;
	struct party *parties = sweep->parties.items;

	for (sweep->met.count = 0; sweep->queue.count && sweep->queue.items->key == key;)
		*arena_push(sweep->arena, &sweep->met) = heap_pop(&sweep->queue).value;
	if (sweep->met.count > 1)
		qsort_r(sweep->met.items, sweep->met.count, sizeof(uint32_t), by_strand, parties);
	for (size_t i = 0; i < sweep->met.count; i++) {
		const uint32_t *number = &sweep->met.items[i];
		struct party *party = &parties[*number];

		if (i + 1 < sweep->met.count && !by_strand(number, number + 1, parties)) {
			parties[number[1]].count += party->count;
			parties[number[1]].starts = unite(parties[number[1]].starts, party->starts);
			party->count = 0;
		}
		uint64_t ts = party->count ? step_back(sweep, party, ~key) : 0;

		if (party->count)
			heap_put(sweep->arena, &sweep->queue, ~ts, *number);
		else
			*arena_push(sweep->arena, &sweep->vacant) = *number;
	}
}

static void sweep_back(struct sweep *sweep)
{
	struct steps *steps = sweep->steps;

	for (size_t i = 1; i < steps->strands.count; i++)
		sweep->positions[i] = MAX(steps->strands.items[i]->steps.count, 1) - 1;
	for (uint64_t left = steps->spans.count; left; left--) {
		struct kept_span span = span_at(steps, left - 1);

		while (sweep->queue.count && ~sweep->queue.items->key > span.end)
			move_latest(sweep);
		if (span.start < span.end)
			enlist(sweep, &span);
	}
	while (sweep->queue.count)
		move_latest(sweep);
}

void critical_path_charge(struct steps *steps, charge_handler *handle, void *context)
{
	struct arena *arena = steps->model->arena;
	size_t size = steps->strands.count * sizeof(uint64_t);
	struct sweep sweep = {steps, arena, .context = context,
			      .positions = arena_alloc(arena, size), .stays = arena_map(arena)};

	sweep_back(&sweep);
	sweep.handle = handle;
	sweep_back(&sweep);
	for (struct stay *stay; (stay = sweep.first_stay); arena_delete(arena, stay)) {
		struct step rest = {.cpu = stay->cpu, .kind = STEP_RUN};

		if (stay->running_ns > stay->given_ns)
			handle(context, &(struct charge){stay->strand, &rest, stay->label,
							 stay->running_ns - stay->given_ns});
		sweep.first_stay = stay->next;
	}
	map_free(sweep.stays);
	arena_release(arena, sweep.positions, size);
}
