/* The times in which the kernel would not let some tasks run on a CPU, however idle that was. */
#include <xxhash.h>

#include "model/recorded.h"
#include "model/sched/history_state.h"

/* Of one cgroup, of the real-time tasks, or of one deadline task, on one CPU. */
struct throttle {
	struct past past;
	uint64_t since;
	uint32_t depth; /* a cgroup's quota and those above it may run out together */
	uint16_t limit;
	const struct ktr_task *displaced; /* whose next turn ends it, or NULL */
};

struct throttles {
	struct history *history;
	struct map *all, *by_displaced;
	const struct field *cpu, *level, *names[CGROUP_NAMES];
	bool has_quotas;
};

static uint64_t key_of(uint64_t subject, uint32_t cpu)
{
	return XXH3_64bits_withSeed(&subject, sizeof(subject), cpu);
}

static struct throttle *throttle_at(struct throttles *throttles, uint64_t subject, uint32_t cpu,
				    enum limit limit)
{
	struct model *model = throttles->history->model;
	struct throttle *throttle =
		arena_map_at(model->arena, throttles->all, key_of(subject, cpu), sizeof(*throttle));

	if (!throttle->limit)
		*throttle = (struct throttle){.since = model->stream->start, .limit = limit};
	return throttle;
}

/* Its end may have been lost, and then nothing is known until its next event. */
static void settle(struct history *history, struct throttle *throttle, bool is_ending)
{
	const struct model *model = history->model;
	struct stretch *last = past_last(&throttle->past);
	uint64_t since = MAX(throttle->since, model->last_hole_end);

	if (!model_intact_since(model, throttle->since))
		throttle->depth = 0;
	if (!throttle->depth && !is_ending)
		return;
	if (last && last->end == since)
		last->end = model->now;
	else if (since < model->now)
		past_add(&throttle->past, &history->budget,
			 (struct stretch){
				 since, model->now, {CAUSE_THROTTLED, .limit = throttle->limit}});
	throttle->since = model->now;
}

static void begin(struct history *history, struct throttle *throttle)
{
	settle(history, throttle, false);
	throttle->since = history->model->now;
	throttle->depth++;
}

/* The kernel gives a cgroup's depth, its name and a few of those above it. */
static uint64_t add_name(uint64_t subject, struct bytes name)
{
	return XXH3_64bits_withSeed(name.data, name.size, subject);
}

static struct throttle *quota_in(struct throttles *throttles, const struct ktr_event *event)
{
	uint64_t level = number_in(event, throttles->level), subject = level;

	for (size_t i = 0; i < MIN(level, CGROUP_NAMES); i++)
		subject = add_name(subject, field_string(throttles->names[i], &event->item.record));
	throttles->has_quotas = true;
	return throttle_at(throttles, subject, number_in(event, throttles->cpu), LIMIT_QUOTA);
}

static void on_throttle(void *context, const struct ktr_event *event)
{
	begin(event->model->history, quota_in(context, event));
}

static void on_unthrottle(void *context, const struct ktr_event *event)
{
	struct throttle *throttle = quota_in(context, event);

	settle(event->model->history, throttle, true);
	throttle->depth -= throttle->depth > 0;
}

static void on_task_throttle(void *context, const struct ktr_event *event)
{
	history_trail_of(context, event->task)->has_left_queue = true;
}

static void release(struct throttles *throttles, struct throttle *throttle)
{
	if (!throttle || !throttle->displaced)
		return;
	settle(throttles->history, throttle, false);
	map_remove(throttles->by_displaced, (uintptr_t)take(throttle->displaced));
	throttle->depth = 0;
}

/* The thread that moves tasks shows as real-time, and is above every class and limit. */
static bool is_stopper(const struct ktr_task *task)
{
	return starts_with(task->comm, "migration/");
}

/* A task that could run on gives way to one of a lower class only if its own is throttled. */
static void on_switch(void *context, const struct ktr_event *event)
{
	struct throttles *throttles = context;
	struct history *history = throttles->history;
	uint32_t cpu = event->item.cpu;
	const struct ktr_task *prev = event->task;
	const struct ktr_task *next = history_trail_at(history, history->cpus, cpu)->current;
	int32_t leaving = timeline_priority(prev), coming = timeline_priority(next);

	if (!history->options.sees_all_tasks || coming == KTR_NO_PRIORITY || is_stopper(next))
		return;
	release(throttles, map_get(throttles->by_displaced, (uintptr_t)next));
	if (is_real_time(coming) && coming >= 0)
		release(throttles, map_get(throttles->all, key_of(0, cpu)));
	if (phase_of(prev) != PHASE_PREEMPTED || !is_real_time(leaving) || is_stopper(prev) ||
	    (leaving < 0 ? coming < 0 : is_real_time(coming)))
		return;
	struct throttle *throttle =
		leaving < 0 ? throttle_at(throttles, (uintptr_t)prev, cpu, LIMIT_DEADLINE)
			    : throttle_at(throttles, 0, cpu, LIMIT_REAL_TIME);

	release(throttles, throttle);
	begin(history, throttle);
	throttle->displaced = prev;
	arena_require(history->model->arena,
		      map_put(throttles->by_displaced, (uintptr_t)prev, throttle));
}

/* True if this one's first stretch within the wait starts before `found`. */
static bool find_earlier(struct throttles *throttles, uint64_t subject, const struct stretch *wait,
			 struct stretch *found)
{
	struct throttle *throttle = map_get(throttles->all, key_of(subject, wait->is.cpu));

	if (!throttle)
		return false;
	settle(throttles->history, throttle, false);
	uint32_t index = past_find(&throttle->past, wait->start);
	const struct stretch *first =
		index < throttle->past.count ? past_at(&throttle->past, index) : NULL;

	if (!first || MAX(first->start, wait->start) >= found->start)
		return false;
	*found = *first;
	found->start = MAX(first->start, wait->start);
	found->end = MIN(first->end, wait->end);
	return true;
}

static uint64_t subject_of(const char *path, const char *end, uint64_t level)
{
	uint64_t subject = level;

	for (size_t i = 0; i < MIN(level, CGROUP_NAMES); i++) {
		const char *slash = memrchr(path, '/', end - path);

		subject = add_name(subject, (struct bytes){slash + 1, end - slash - 1});
		end = slash;
	}
	return subject;
}

/* The kernel skips a kprobe that fires within another, and leaves no mark of that. */
void throttles_note_turn(struct throttles *throttles, const char *cgroup, uint32_t cpu)
{
	uint64_t level = 0;

	for (const char *end = cgroup; throttles->has_quotas && *end == '/' && end[1];) {
		end = strchrnul(end + 1, '/');
		struct throttle *throttle =
			map_get(throttles->all, key_of(subject_of(cgroup, end, ++level), cpu));

		if (!throttle)
			continue;
		settle(throttles->history, throttle, false);
		throttle->since = throttles->history->model->now;
		throttle->depth = 0;
	}
}

/* A quota throttles the cgroups below its own too, so the outermost is the one to name. */
static void find_quota(struct throttles *throttles, const struct stretch *wait,
		       struct stretch *found)
{
	const char *path = wait->is.cgroup;
	uint64_t level = 0;

	for (const char *end = path; *end == '/' && end[1];) {
		end = strchrnul(end + 1, '/');
		if (find_earlier(throttles, subject_of(path, end, ++level), wait, found))
			found->is.cgroup = arena_intern(throttles->history->model->arena,
							(struct bytes){path, end - path});
	}
}

bool history_find_throttle(struct model *model, const struct ktr_task *task,
			   const struct stretch *wait, struct stretch *found)
{
	struct throttles *throttles = model->history->throttles;

	found->start = wait->end;
	if (is_real_time(wait->is.priority))
		find_earlier(throttles, wait->is.priority < 0 ? (uintptr_t)task : 0, wait, found);
	else if (throttles->has_quotas && wait->is.cgroup)
		find_quota(throttles, wait, found);
	return found->start < wait->end;
}

static void listen_for_quotas(struct throttles *throttles, const char *name, event_handler *handle)
{
	struct model *model = throttles->history->model;
	const struct format *format = needed_probe(model->meta, name);

	if (!format)
		return;
	/* Both probes fetch the same. */
	throttles->cpu = format_field(format, "on_cpu");
	throttles->level = format_field(format, "level");
	for (size_t i = 0; i < CGROUP_NAMES; i++)
		throttles->names[i] = format_field(format, TEXT("name%zu", i));
	throttles->history->keeps_cgroups = true;
	model_listen(model, format, handle, throttles);
}

void throttles_start(struct history *history)
{
	struct arena *arena = history->model->arena;
	const struct format *by_task = needed_probe(history->model->meta, "task_throttle");
	struct throttles *throttles = history->throttles = arena_new(arena, struct throttles);

	*throttles = (struct throttles){history, arena_map(arena), arena_map(arena)};
	listen_for_quotas(throttles, "cgroup_throttle", on_throttle);
	listen_for_quotas(throttles, "cgroup_unthrottle", on_unthrottle);
	history->throttles_by_task = by_task;
	model_listen(history->model, by_task, on_task_throttle, history);
	model_listen(history->model, history->switches, on_switch, throttles);
}
