/* From the histories of threads and CPUs to a tree of causes, in which no nanosecond is lost. */
#include "model/sched/rivals.h"
#include "model/sched/timeline.h"
#include "views/why/findings.h"

/* Beyond this many, small branches with many siblings are told apart by their cause alone. */
#define MOST_BRANCHES 100000
#define MANY_SIBLINGS 64
#define SMALL_SHARE 1000

/* Time that is being added to a tree. */
struct walk {
	struct grove *grove;
	enum group group;
	bool is_contrast;
	uint64_t wakers_left, whole_ns;
	uint64_t began; /* a stretch that was under way then counts as one more */
};

/* The part of a stretch that lies between two moments. */
struct piece {
	const struct ktr_task *task;
	struct stretch of;
	uint64_t from, to;
};

static uint64_t hash_of(const struct branch_key *key)
{
	const uint64_t words[] = {(uintptr_t)key->parent,
				  (uintptr_t)key->task,
				  (uintptr_t)key->other,
				  (uintptr_t)key->irq,
				  (uintptr_t)key->text,
				  (uintptr_t)key->stack,
				  map_pair(key->cause << 16 | key->role, key->priority)};
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	return hash;
}

static bool has_room_for(const struct grove *grove, size_t more)
{
	return grove->branches->count + more <= MOST_BRANCHES;
}

static bool is_small(const struct walk *walk, uint64_t ns)
{
	return walk->is_contrast || ns <= walk->whole_ns / SMALL_SHARE;
}

static struct branch *branch_for(struct grove *grove, struct branch_key key, bool may_coarsen)
{
	struct arena *arena = grove->run->arena;
	uint64_t hash = hash_of(&key);
	struct branch *branch;

	while ((branch = map_get(grove->branches, hash)) &&
	       memcmp(&branch->is, &key, sizeof(key)) != 0)
		hash++;
	if (branch)
		return branch;
	if (may_coarsen && !has_room_for(grove, 1) && key.parent->children.count >= MANY_SIBLINGS)
		return branch_for(grove,
				  (struct branch_key){key.parent, .text = "in further ways",
						      .cause = key.cause, .role = key.role},
				  false);
	branch = arena_map_add(arena, grove->branches, hash, sizeof(*branch));
	branch->is = key;
	return *arena_push(arena, &key.parent->children) = branch;
}

static void keep_if_longest(struct branch *branch, const struct stretch *stretch)
{
	if (stretch->end - stretch->start >= branch->longest.end - branch->longest.start)
		branch->longest = *stretch;
}

static struct branch *charge(const struct walk *walk, const struct piece *piece,
			     struct branch_key key)
{
	if (!key.text || !*key.text)
		key.text = "";
	struct branch *branch =
		branch_for(walk->grove, key, is_small(walk, piece->to - piece->from));

	branch->ns[walk->group] += piece->to - piece->from;
	branch->count[walk->group] += piece->from == piece->of.start || piece->from == walk->began;
	if (walk->group == GROUP_SLOW)
		keep_if_longest(branch, &piece->of);
	return branch;
}

typedef void piece_handler(const struct walk *walk, struct branch *parent,
			   const struct piece *piece);

/* What the past does not hold, before it or after, is a piece too. */
static void walk_past(const struct walk *walk, const struct past *past, struct branch *parent,
		      struct piece whole, piece_handler *handle)
{
	for (uint32_t i = past_find(past, whole.from); whole.from < whole.to;) {
		const struct stretch *next = i < past->count ? past_at(past, i) : NULL;
		struct piece piece = {whole.task, .from = whole.from};

		if (next && next->start <= whole.from)
			piece.of = *past_at(past, i++);
		else
			piece.of = (struct stretch){whole.from,
						    next ? next->start : whole.to,
						    {CAUSE_UNKNOWN, next && past->first
									    ? DOUBT_FORGOTTEN
									    : DOUBT_UNSEEN}};
		whole.from = piece.to = MIN(piece.of.end, whole.to);
		handle(walk, parent, &piece);
	}
}

static void add_samples(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	struct grove *grove = walk->grove;
	const struct past *samples = history_of_samples(grove->run->model, piece->task);

	for (uint32_t i = past_find(samples, piece->from);
	     i < samples->count && past_at(samples, i)->end <= piece->to; i++) {
		const struct stretch *sample = past_at(samples, i);
		struct piece moment = {piece->task, *sample, sample->end, sample->end};
		struct branch_key key = {parent, parent->is.task, .cause = CAUSE_RUNNING,
					 .role = ROLE_SAMPLE};

		key.text = words_for_sample(grove, sample->is.stack, false);
		key.parent = charge(walk, &moment, key);
		key.text = words_for_sample(grove, sample->is.stack, true);
		charge(walk, &moment, key);
	}
}

/* A task's first switch tells the priority that it had before. */
static int32_t priority_of(const struct ktr_task *task, const struct activity *is)
{
	return is->priority == KTR_NO_PRIORITY ? timeline_priority(task) : is->priority;
}

static void add_rival(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	const struct activity *cpu = &piece->of.is;
	struct branch_key key = {parent, parent->is.task, .cause = CAUSE_RUNQUEUE,
				 .role = ROLE_PART};

	if (cpu->doubt == DOUBT_HIDDEN)
		key.text = "behind unrecorded tasks (record with --why)";
	else if (cpu->doubt)
		key.text = ktr_format(walk->grove->run, "behind unknown tasks: %s",
				      words_for_doubt(cpu->doubt));
	else if (cpu->irq)
		key.text = ktr_format(walk->grove->run, "behind %s %s",
				      cpu->cause == CAUSE_IRQ ? "interrupt" : "softirq", cpu->irq);
	else if (!ktr_task_pid(cpu->other))
		key.text = "with the CPU idle";
	else
		key.other = cpu->other;
	if (key.other)
		key.priority = priority_of(cpu->other, cpu);
	charge(walk, piece, key);
}

/*
 * The timeline has each rival's sum, largest first: for where the CPU's past is too short for a
 * whole wait, or not every rival can get a branch.
 */
static void add_rivals(const struct walk *walk, struct branch *parent, const struct piece *wait)
{
	struct model *model = walk->grove->run->model;
	struct leg leg = {wait->of.is.cpu, wait->from, wait->to};
	const struct past *past = history_of_cpu(model, leg.cpu);
	bool needs_sums = (past->first && past_at(past, 0)->start > wait->from) ||
			  !has_room_for(walk->grove, past->count);
	const struct shares *shares = needs_sums && timeline_sees_all(model)
					      ? rivals_in_leg(model, wait->task, leg)
					      : NULL;

	if (!shares) {
		walk_past(walk, past, parent, *wait, add_rival);
		return;
	}
	array_each (share, &shares->list) {
		uint64_t end = leg.from + share->duration_ns;
		struct activity is = {.doubt = share->task ? DOUBT_NONE : DOUBT_MISSING,
				      .priority = share->priority,
				      .other = share->task};

		add_rival(walk, parent,
			  &(struct piece){wait->task, {leg.from, end, is}, leg.from, end});
		leg.from = end;
	}
}

static void add_piece(const struct walk *walk, struct branch *parent, const struct piece *piece);

static void graft(const struct walk *walk, struct branch *onto, const struct branch *from)
{
	array_each (child, &from->children) {
		struct branch_key key = (*child)->is;

		key.parent = onto;
		struct branch *branch =
			branch_for(walk->grove, key, is_small(walk, (*child)->ns[0]));

		branch->ns[0] += (*child)->ns[0];
		branch->count[0] += (*child)->count[0];
		keep_if_longest(branch, &(*child)->longest);
		graft(walk, branch, *child);
	}
}

/* NULL if this pass has none for that time of the waker's. Orders one where the next needs it. */
static struct explained *detour_for(const struct walk *walk, const struct piece *wait)
{
	struct findings *findings = walk->grove->findings;
	const struct past *past = history_of_task(walk->grove->run->model, wait->task);
	struct explained wanted = {.task_number = wait->task->number,
				   .start = wait->from,
				   .end = wait->to,
				   .wakers_left = walk->wakers_left,
				   .whole_ns = walk->whole_ns};

	for (size_t i = 0; i < findings->detour_count; i++) {
		struct explained *detour = &findings->detours[i];

		if (detour->task_number == wanted.task_number && detour->start == wanted.start &&
		    detour->end == wanted.end && detour->wakers_left == wanted.wakers_left)
			return i < walk->grove->detours_taken ? detour : NULL;
	}
	uint64_t known_from = past->first ? MIN(past_at(past, 0)->start, wait->to) : 0;

	if (known_from > wait->from && known_from - wait->from >= walk->whole_ns / SMALLEST_SHARE &&
	    findings->detour_count < MOST_DETOURS)
		findings->detours[findings->detour_count++] = wanted;
	return NULL;
}

static void follow_waker(const struct walk *walk, struct branch *sleep, const struct piece *piece)
{
	struct grove *grove = walk->grove;
	struct piece wait = {sleep->is.other, .from = piece->from, .to = piece->to};
	struct walk deeper = *walk;

	if (!wait.task || !walk->wakers_left || !grove->trusts_wakers)
		return;
	deeper.wakers_left--;
	deeper.began = piece->from;
	struct explained *detour = detour_for(&deeper, &wait);

	if (detour) {
		detour->task = wait.task;
		causes_add(grove, detour, detour->end);
		graft(walk, sleep, &detour->root);
	} else {
		walk_past(&deeper, history_of_task(grove->run->model, wait.task), sleep, wait,
			  add_piece);
	}
}

static struct branch_key key_of_state(const struct walk *walk, struct branch *parent,
				      const struct piece *piece)
{
	struct grove *grove = walk->grove;
	const struct activity *is = &piece->of.is;
	struct branch_key key = {parent, piece->task, .cause = is->cause,
				 .role = walk->is_contrast ? ROLE_PART : ROLE_STATE};

	if (is->cause == CAUSE_BLOCKED) {
		key.text = words_for_sleep(grove, is);
		key.stack = grove->question->stacks ? is->stack : NULL;
	} else if (is->cause == CAUSE_UNKNOWN) {
		key.text = words_for_doubt(is->doubt);
	} else if (is->cause != CAUSE_RUNQUEUE) {
		key.text = is->irq;
	}
	if (walk->is_contrast)
		return key;
	if (is->cause == CAUSE_RUNQUEUE)
		key.text = ktr_format(grove->run, "CPU %u", is->cpu);
	if (is->cause == CAUSE_BLOCKED) {
		key.other = is->other;
		key.irq = is->irq;
	}
	key.priority = priority_of(piece->task, is);
	return key;
}

static void add_piece(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	const struct activity *is = &piece->of.is;
	/* A contrast is between spans, whichever tasks they are of. */
	const struct ktr_task *task = walk->is_contrast ? NULL : piece->task;

	if (walk->is_contrast)
		parent = charge(walk, piece, (struct branch_key){parent, .cause = is->cause});
	struct branch_key key = key_of_state(walk, parent, piece);

	key.task = task;
	struct branch *state = charge(walk, piece, key);

	if (is->cause == CAUSE_BLOCKED) {
		follow_waker(walk, state, piece);
	} else if (is->cause == CAUSE_RUNQUEUE) {
		add_rivals(walk, state, piece);
	} else {
		struct branch *code = charge(
			walk, piece,
			(struct branch_key){state, task, .text = words_for_code(walk->grove, is),
					    .cause = is->cause, .role = ROLE_PART});

		if (is->cause == CAUSE_RUNNING)
			add_samples(walk, code, piece);
	}
}

void causes_add(struct grove *grove, struct explained *one, uint64_t to)
{
	struct walk walk = {grove, .wakers_left = one->wakers_left, .whole_ns = one->whole_ns,
			    .began = one->start};
	uint64_t from = one->done;

	if (to <= from)
		return;
	one->done = to;
	walk_past(&walk, history_of_task(grove->run->model, one->task), &one->root,
		  (struct piece){one->task, .from = from, .to = to}, add_piece);
}

void causes_add_to_contrast(struct grove *grove, struct contrast *contrast, enum group group,
			    const struct ktr_span *span)
{
	struct model *model = grove->run->model;
	/* A graph call is timed by a clock of its own, and may so end a little after its exit. */
	uint64_t to = MIN(span->start_ns + span->duration_ns, model->now);

	history_update_task(model, span->task);
	contrast->members[group]++;
	contrast->root.ns[group] += to - span->start_ns;
	walk_past(&(struct walk){grove, group, true, .began = span->start_ns},
		  history_of_task(model, span->task), &contrast->root,
		  (struct piece){span->task, .from = span->start_ns, .to = to}, add_piece);
}

/* Rounds so that the shares add up. */
static void share_out(struct branch *branch, enum group group)
{
	uint64_t samples = 0, counted = 0, given = 0;

	array_each (child, &branch->children)
		samples += (*child)->count[group];
	array_each (child, &branch->children) {
		counted += (*child)->count[group];
		uint64_t due = !samples ? 0
			       : counted == samples
				       ? branch->ns[group]
				       : branch->ns[group] / samples * counted +
						 branch->ns[group] % samples * counted / samples;

		(*child)->ns[group] = due - given;
		given = due;
	}
}

static int longest_first(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return a->ns[0] != b->ns[0] ? COMPARE(b->ns[0], a->ns[0])
				    : COMPARE(a->longest.start, b->longest.start);
}

void causes_settle(struct branch *root)
{
	if (root->children.count && root->children.items[0]->is.role == ROLE_SAMPLE)
		for (enum group group = 0; group < GROUPS; group++)
			share_out(root, group);
	array_sort(&root->children, longest_first);
	array_each (child, &root->children)
		causes_settle(*child);
}
