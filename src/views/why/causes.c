/* From the histories of threads to a tree of causes, in which no nanosecond is lost. */
#include "model/sched/timeline.h"
#include "views/why/walk.h"

static struct stretch part_at(const struct stretch *stretch, uint64_t ts)
{
	uint64_t stolen_from = stretch->end - stretch->stolen_ns;
	struct stretch part = *stretch;

	part.end = stolen_from;
	return ts < stolen_from ? part : (struct stretch){stolen_from, stretch->end, {CAUSE_STEAL}};
}

void walk_past(const struct walk *walk, const struct past *past, struct branch *parent,
	       struct piece whole, piece_handler *handle)
{
	for (uint32_t i = past_find(past, whole.from); whole.from < whole.to;) {
		const struct stretch *next = i < past->count ? past_at(past, i) : NULL;
		struct piece piece = {whole.task, .from = whole.from};

		if (next && next->start <= whole.from) {
			piece.of = part_at(next, whole.from);
			i += piece.of.end == next->end;
		} else {
			piece.of = (struct stretch){whole.from,
						    next ? next->start : whole.to,
						    {CAUSE_UNKNOWN, next && past->first
									    ? DOUBT_FORGOTTEN
									    : DOUBT_UNSEEN}};
		}
		whole.from = piece.to = MIN(piece.of.end, whole.to);
		handle(walk, parent, &piece);
	}
}

void add_samples(const struct walk *walk, struct branch *parent, const struct piece *piece)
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
		if (!piece->of.is.stall)
			key.stall = stall_at(grove, sample->is.stack);
		key.parent = charge(walk, &moment, key);
		key.stall = STALL_NONE;
		key.text = words_for_sample(grove, sample->is.stack, true);
		charge(walk, &moment, key);
	}
}

/* A task's first switch tells the priority that it had before. */
void set_priority(struct branch_key *key, const struct ktr_task *task, const struct activity *is)
{
	key->priority = is->priority == KTR_NO_PRIORITY ? timeline_priority(task) : is->priority;
	key->is_boosted = is->is_boosted;
	key->own_priority = (int32_t)is->own_priority;
}

static void add_piece(const struct walk *walk, struct branch *parent, const struct piece *piece);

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

/* What `task` did in that part of a sleep. Without a task, it is a part in these words. */
static void follow(const struct walk *walk, struct branch *sleep, struct piece piece,
		   const struct ktr_task *task, const char *words)
{
	struct grove *grove = walk->grove;
	struct piece wait = {task, .from = piece.from, .to = piece.to};
	struct walk deeper = *walk;

	if (piece.from == piece.to)
		return;
	if (!task) {
		charge(walk, &piece,
		       (struct branch_key){sleep, sleep->is.task, .text = words,
					   .cause = CAUSE_BLOCKED, .role = ROLE_PART});
		return;
	}
	deeper.wakers_left--;
	deeper.is_timer_due = false;
	deeper.began = piece.from;
	struct explained *detour = detour_for(&deeper, &wait);

	if (detour) {
		detour->task = task;
		causes_add(grove, detour, detour->end);
		graft(walk, sleep, &detour->root);
	} else {
		walk_past(&deeper, history_of_task(grove->run->model, task), sleep, wait,
			  add_piece);
	}
}

static uint64_t within(uint64_t ts, uint64_t from, uint64_t to)
{
	return MIN(MAX(ts, from), to);
}

static uint64_t relay_start(const struct piece *sleep, uint64_t from)
{
	const struct awakening *woken = &sleep->of.woken;

	return woken->relay ? within(woken->relay_woken_at, from, sleep->to) : sleep->to;
}

static void follow_wakers(const struct walk *walk, struct branch *sleep, const struct piece *piece)
{
	const struct awakening *woken = &piece->of.woken;
	uint64_t sent = woken->sent_at ? within(woken->sent_at, piece->from, piece->to)
				       : relay_start(piece, piece->from);
	uint64_t relayed = relay_start(piece, sent);

	if (!walk->wakers_left || !walk->grove->trusts_wakers)
		return;
	follow(walk, sleep, piece_between(piece, piece->from, sent), sleep->is.other, "");
	follow(walk, sleep, piece_between(piece, sent, relayed), NULL,
	       "with the packet on its way");
	follow(walk, sleep, piece_between(piece, relayed, piece->to), woken->relay, "");
}

static struct branch_key key_of_state(const struct walk *walk, const struct piece *piece)
{
	struct grove *grove = walk->grove;
	const struct activity *is = &piece->of.is;
	struct branch_key key = {.cause = is->cause, .stall = is->stall, .role = ROLE_PART};
	bool awaits_cpu = is->cause == CAUSE_RUNQUEUE || is->cause == CAUSE_TIMER;

	if (is->cause == CAUSE_BLOCKED) {
		key.text = words_for_sleep(grove, is);
		key.stack = grove->question->stacks ? is->stack : NULL;
		key.stall = is->stall ?: stall_at(grove, is->stack);
	} else if (is->cause == CAUSE_UNKNOWN) {
		key.text = words_for_doubt(is->doubt);
	} else if (is->cause == CAUSE_THROTTLED) {
		key.text = words_for_limit(grove, is);
	} else if (!awaits_cpu) {
		key.text = is->irq;
	}
	/* A contrast is between spans, whichever tasks they are of. */
	if (walk->is_contrast)
		return key;
	key.task = piece->task;
	key.role = ROLE_STATE;
	if (awaits_cpu)
		key.text = ktr_format(grove->run, "CPU %u", is->cpu);
	if (is->cause == CAUSE_BLOCKED) {
		key.other = is->other;
		key.irq = is->irq;
		key.waking = words_for_waking(grove, &piece->of.woken);
	}
	if (is->cause == CAUSE_BLOCKED || is->cause == CAUSE_RUNQUEUE || is->is_boosted)
		set_priority(&key, piece->task, is);
	return key;
}

static struct branch *add_state(const struct walk *walk, struct branch *parent,
				const struct piece *piece)
{
	struct branch_key key = key_of_state(walk, piece);

	key.parent = walk->is_contrast
			     ? charge(walk, piece,
				      (struct branch_key){parent, .cause = shown_cause(&key)})
			     : parent;
	return charge(walk, piece, key);
}

static void add_wait(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	struct model *model = walk->grove->run->model;
	struct stretch rest = {piece->from, piece->to, piece->of.is}, throttled;

	if (rest.is.priority == KTR_NO_PRIORITY)
		rest.is.priority = timeline_priority(piece->task);
	for (; rest.start < rest.end; rest.start = throttled.end) {
		if (!history_find_throttle(model, piece->task, &rest, &throttled))
			throttled.start = throttled.end = rest.end;
		struct piece queued = piece_between(piece, rest.start, throttled.start);

		queued.of.is = rest.is;
		if (queued.from < queued.to)
			add_rivals(walk, add_state(walk, parent, &queued), &queued);
		throttled.is.stack = piece->of.is.stack;
		if (throttled.start < throttled.end)
			add_state(walk, parent,
				  &(struct piece){piece->task, throttled, throttled.start,
						  throttled.end});
	}
}

/* Once a timer is due, the wait for the interrupt that serves it is its CPU's doing. */
static void add_sleep(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	struct piece sleep = *piece;

	if (walk->is_timer_due && piece->of.is.irq) {
		struct piece late =
			piece_between(piece, piece->from, relay_start(piece, piece->from));

		late.of.is = (struct activity){CAUSE_TIMER, .cpu = piece->of.woken.cpu,
					       .stack = piece->of.is.stack};
		if (late.from < late.to)
			add_rivals(walk, add_state(walk, parent, &late), &late);
		sleep.from = late.to;
	}
	if (sleep.from < sleep.to)
		follow_wakers(walk, add_state(walk, parent, &sleep), &sleep);
}

static void add_run(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	const struct activity *is = &piece->of.is;
	struct branch *state = add_state(walk, parent, piece);
	struct branch *code = charge(walk, piece,
				     (struct branch_key){state, state->is.task,
							 .text = words_for_code(walk->grove, is),
							 .cause = is->cause, .role = ROLE_PART});

	if (is->cause == CAUSE_RUNNING)
		add_samples(walk, code, piece);
}

static void add_piece(const struct walk *walk, struct branch *parent, const struct piece *piece)
{
	if (piece->of.is.cause == CAUSE_BLOCKED)
		add_sleep(walk, parent, piece);
	else if (piece->of.is.cause == CAUSE_RUNQUEUE)
		add_wait(walk, parent, piece);
	else
		add_run(walk, parent, piece);
}

/* Whatever a goroutine's thread does during its call may be for other goroutines. */
static void add_span(const struct walk *walk, struct branch *root, struct piece whole,
		     bool is_of_goroutine)
{
	whole.of = (struct stretch){whole.from, whole.to, {CAUSE_UNKNOWN, DOUBT_GOROUTINE}};
	if (!is_of_goroutine)
		walk_past(walk, history_of_task(walk->grove->run->model, whole.task), root, whole,
			  add_piece);
	else if (whole.from < whole.to)
		add_run(walk, root, &whole);
}

static bool starts_when_due(const char *kind)
{
	return kind && (!strcmp(kind, "timer") || !strcmp(kind, "timerlat"));
}

void causes_add(struct grove *grove, struct explained *one, uint64_t to)
{
	uint64_t from = one->done;

	if (to <= from)
		return;
	one->done = to;
	add_span(&(struct walk){grove, .is_timer_due = starts_when_due(one->kind),
				.wakers_left = one->wakers_left, .whole_ns = one->whole_ns,
				.began = one->start},
		 &one->root, (struct piece){one->task, .from = from, .to = to},
		 one->is_of_goroutine);
}

void causes_add_to_contrast(struct grove *grove, struct contrast *contrast, enum group group,
			    const struct ktr_span *span)
{
	struct model *model = grove->run->model;
	const struct ktr_task *task = span_finisher(span);
	/* A graph call is timed by a clock of its own, and may so end a little after its exit. */
	uint64_t to = MIN(span->start_ns + span->duration_ns, model->now);

	history_update_task(model, task);
	contrast->members[group]++;
	contrast->root.ns[group] += to - span->start_ns;
	add_span(&(struct walk){grove, group, true, starts_when_due(span->kind),
				.began = span->start_ns},
		 &contrast->root, (struct piece){task, .from = span->start_ns, .to = to},
		 span_is_of_goroutine(span));
}
