#include "capture/members/members.h"

#include "base/io.h"
#include "capture/members/changes.h"
#include "capture/perf/proc.h"
#include "capture/tasks.h"

/* Where tasks are born all the time, ktr rests so many times as long as it took to read of them. */
#define REST_FACTOR 20
#define LONGEST_REST_NS (10 * NS_PER_MS)
#define NOT_LISTED UINT64_MAX

/* A thread uses only the first two. */
struct task {
	uint32_t process;
	bool was_gone; /* at the last sweep */
	bool is_chosen, is_stated;
	const char *cgroup; /* NULL if unknown */
	uint64_t since;
	uint64_t listed_at; /* children that it has from then on are put in the filters too */
};

/* A process of which the pid filters may lack a thread. */
struct candidate {
	uint64_t at;
	bool is_late; /* they surely do */
};

struct members {
	struct targets *targets;
	const struct choice *choice;
	struct meta *news;
	struct changes changes;
	bool is_watching, states_all, reads_paths_anew;
	struct map tasks, candidates;
	struct intern cgroups;
	struct newcomers newcomers;
	uint64_t unwatched;
	uint64_t start, written_at;    /* on the trace's clock */
	uint64_t rest_until, swept_at; /* on CLOCK_MONOTONIC */
};

static bool lets_join(const struct members *members)
{
	return members && plan_lets_tasks_join(members->choice->plan);
}

static int read_clock(const struct members *members, uint64_t *now, struct error *err)
{
	const struct tracedir *dir = members->is_watching
					     ? members->changes.instance.dir
					     : members->targets->lists.items[0].instance->dir;
	struct ring_stats stats = {.now = monotonic_ns()};

	if (strcmp(plan_clock(members->choice->plan), "mono") != 0 &&
	    ring_read_stats(dir, 0, &stats, err))
		return -1;
	*now = stats.now;
	return 0;
}

/* Other tasks' cgroups are no business of the trace's, unless it is to explain their waits. */
static bool state_cgroup(struct members *members, struct task *task)
{
	if (!members->choice->hierarchy.exists || !(task->is_chosen || members->states_all))
		return true;
	task->is_stated = true;
	return meta_set_cgroup(members->news, (int32_t)task->process, task->since,
			       task->cgroup ?: "");
}

static bool set_cgroup(struct members *members, struct task *task, const char *path, uint64_t ts)
{
	const char *cgroup = path ? intern(&members->cgroups, bytes_of(path)) : NULL;

	if (path && !cgroup)
		return false;
	if (cgroup == task->cgroup && task->is_stated)
		return true;
	task->cgroup = cgroup;
	task->since = ts;
	return state_cgroup(members, task);
}

static bool look_up_cgroup(struct members *members, struct task *task, uint64_t ts)
{
	CLEANUP(buffer_free) struct buffer path = {0};

	return !cgroup_of_process(&members->choice->hierarchy, (pid_t)task->process, &path) ||
	       set_cgroup(members, task, buffer_text(&path), ts);
}

static struct task *process_named(struct members *members, uint32_t process)
{
	struct task *task = map_obtain(&members->tasks, process, sizeof(*task));

	if (task)
		task->process = process;
	return task;
}

/* NULL when out of memory. */
static struct task *process_of(struct members *members, uint32_t thread)
{
	struct task *task = map_obtain(&members->tasks, thread, sizeof(*task));
	struct task_facts facts = {.tgid = (int32_t)thread};

	if (task && !task->process) {
		task_describe((pid_t)thread, &facts);
		task->process = (uint32_t)facts.tgid;
	}
	return task ? process_named(members, task->process) : NULL;
}

static bool add_candidate(struct members *members, uint32_t process, uint64_t ts, bool is_late)
{
	struct candidate *candidate = map_obtain(&members->candidates, process, sizeof(*candidate));

	if (!candidate)
		return false;
	candidate->at = candidate->at ?: MAX(ts, members->start);
	candidate->is_late |= is_late && ts >= members->start;
	return true;
}

static bool join(struct members *members, struct task *task, uint64_t ts)
{
	if (task->is_chosen || choice_is_ktr(members->choice, (pid_t)task->process))
		return true;
	task->is_chosen = true;
	task->listed_at = NOT_LISTED;
	return (!task->cgroup || state_cgroup(members, task)) &&
	       add_candidate(members, task->process, ts, true);
}

/* Without an event that says where to. */
static bool note_unknown_move(struct members *members, struct task *task, uint64_t ts)
{
	const struct choice *choice = members->choice;
	CLEANUP(buffer_free) struct buffer text = {0};
	const char *path = cgroup_of_process(&choice->hierarchy, (pid_t)task->process, &text)
				   ? buffer_text(&text)
				   : NULL;

	members->unwatched += !path && choice->cgroups.count && !task->is_chosen;
	return (!path || !cgroup_is_within(path, &choice->cgroups) || join(members, task, ts)) &&
	       set_cgroup(members, task, path, ts);
}

static bool note_birth(struct members *members, const struct change *birth)
{
	const struct task *parent = process_of(members, birth->parent);
	struct task *task = map_obtain(&members->tasks, birth->task, sizeof(*task));

	if (!parent || !task)
		return false;
	bool is_late = !birth->is_thread && birth->ts < parent->listed_at;

	*task = (struct task){birth->is_thread ? parent->process : birth->task,
			      .is_chosen = !birth->is_thread && parent->is_chosen,
			      .listed_at = is_late ? NOT_LISTED : 0};
	/* A write to a filter replaces it with a copy, which lacks who is born meanwhile. */
	if (lets_join(members) && parent->is_chosen &&
	    (is_late || birth->ts <= members->written_at) &&
	    !add_candidate(members, task->process, birth->ts, is_late))
		return false;
	if (birth->is_thread)
		return true;
	return birth->is_born_elsewhere ? note_unknown_move(members, task, birth->ts)
					: set_cgroup(members, task, parent->cgroup, birth->ts);
}

static bool note_move(struct members *members, struct task *task, const struct change *move)
{
	if (members->reads_paths_anew)
		return note_unknown_move(members, task, move->ts);
	if (cgroup_is_within(move->text, &members->choice->cgroups) &&
	    !join(members, task, move->ts))
		return false;
	return move->task != task->process || set_cgroup(members, task, move->text, move->ts);
}

static bool look_up_all_cgroups(struct members *members, uint64_t ts)
{
	CLEANUP(ids_free) struct ids all = {0};

	if (members->choice->hierarchy.exists && !proc_list(&all))
		return false;
	array_each (process, &all) {
		struct task *task = process_named(members, *process);

		if (!task || !look_up_cgroup(members, task, ts))
			return false;
	}
	return true;
}

/* Only those that are still alive can be found. */
static bool make_up_for_loss(struct members *members, uint64_t ts, uint64_t now)
{
	struct targets *targets = members->targets;
	CLEANUP(ids_free) struct ids found = {0};

	members->unwatched++;
	map_free_values(&targets->choice.judged);
	if (lets_join(members) && !choice_list(&targets->choice, &found))
		return false;
	array_each (process, &found) {
		struct task *task = process_named(members, *process);

		if (!task || !join(members, task, ts) ||
		    !add_candidate(members, *process, ts, false))
			return false;
	}
	return look_up_all_cgroups(members, now);
}

static bool note_change(struct members *members, const struct change *change)
{
	if (change->kind == CHANGE_BIRTH)
		return note_birth(members, change);
	if (change->kind == CHANGE_RENAME && !choice_has_name(members->choice, change->text))
		return true;
	struct task *task = process_of(members, change->task);

	return task && (change->kind == CHANGE_RENAME ? join(members, task, change->ts)
						      : note_move(members, task, change));
}

static int catch_up(struct members *members, struct error *err)
{
	struct changes *changes = &members->changes;
	uint64_t began = monotonic_ns(), now, lost_at = UINT64_MAX;
	size_t count = 0;

	if (read_clock(members, &now, err) || changes_read(changes, now, err))
		return -1;
	for (; count < changes->read.count && changes->read.items[count].ts <= now; count++) {
		const struct change *change = &changes->read.items[count];

		if (change->kind == CHANGE_LOSS)
			lost_at = MIN(lost_at, change->ts);
		else if (!note_change(members, change))
			return fail_memory(err);
	}
	if (lost_at != UINT64_MAX && !make_up_for_loss(members, lost_at, now))
		return fail_memory(err);
	uint64_t ended = monotonic_ns();

	if (changes->read.count)
		members->rest_until = ended + MIN((ended - began) * REST_FACTOR, LONGEST_REST_NS);
	changes_drop(changes, count);
	return 0;
}

/* `join` has the times of the writes, or none if this process was not in them. */
static bool note_join(struct members *members, uint32_t process, struct join join)
{
	bool has_times = clock_is_nanoseconds(plan_clock(members->choice->plan));
	struct task *task = process_named(members, process);

	if (!task)
		return false;
	task->is_stated = true;
	if (!join.listed_at)
		return meta_set_join(members->news, (int32_t)process, join);
	join.at = MIN(join.at, join.listed_at);
	struct newcomer newcomer = {(pid_t)process,
				    monotonic_ns() - (has_times ? join.complete_at - join.at : 0)};

	return meta_set_join(members->news, (int32_t)process, join) &&
	       array_add(&members->newcomers, newcomer);
}

static int complete_lists(struct members *members, struct map *lacking, struct join *times,
			  struct error *err)
{
	CLEANUP(ids_free) struct ids alive = {0};

	map_each (slot, &members->candidates)
		if (process_is_alive((pid_t)slot->key) && !array_add(&alive, (uint32_t)slot->key))
			return fail_memory(err);
	array_each (list, &members->targets->lists) {
		if (pid_list_complete(list, &alive, lacking, err) ||
		    read_clock(members, &times->complete_at, err))
			return -1;
		times->listed_at = times->listed_at ?: times->complete_at;
	}
	if (lacking->count)
		members->written_at = times->complete_at;
	return 0;
}

static int settle_candidates(struct members *members, bool is_last, struct error *err)
{
	CLEANUP(map_free) struct map lacking = {0};
	struct join times = {0};
	uint64_t now;

	if (!members->candidates.count)
		return 0;
	if (read_clock(members, &now, err) ||
	    (!is_last && complete_lists(members, &lacking, &times, err)))
		return -1;
	map_each (slot, &members->candidates) {
		const struct candidate *candidate = slot->value;
		struct task *task = map_get(&members->tasks, slot->key);
		struct join join = map_get(&lacking, slot->key) ? times : (struct join){0};
		bool is_missed =
			candidate->is_late && (is_last || !process_is_alive((pid_t)slot->key));

		join.at = candidate->at;
		if (task)
			task->listed_at = MIN(task->listed_at, now);
		if ((join.listed_at || is_missed) && !note_join(members, (uint32_t)slot->key, join))
			return fail_memory(err);
	}
	map_free_values(&members->candidates);
	return 0;
}

uint64_t members_await(const struct members *members, struct pollfd *wait)
{
	uint64_t now = monotonic_ns();

	*wait = (struct pollfd){-1, POLLIN};
	if (!lets_join(members))
		return UINT64_MAX;
	if (now < members->rest_until)
		return members->rest_until - now;
	wait->fd = members->changes.bell;
	return members->changes.read.count ? 0 : UINT64_MAX;
}

int members_admit(struct members *members, struct newcomers *newcomers, struct error *err)
{
	*newcomers = (struct newcomers){0};
	if (!lets_join(members))
		return 0;
	if (catch_up(members, err) || settle_candidates(members, false, err))
		return -1;
	*newcomers = members->newcomers;
	members->newcomers.count = 0;
	return 0;
}

/* A task goes at its second sweep, by when all its changes have been read. */
static bool sweep(struct members *members, uint64_t now)
{
	CLEANUP(ids_free) struct ids gone = {0};

	map_each (slot, &members->tasks) {
		struct task *task = slot->value;

		if (task->was_gone &&
		    (!array_add(&gone, (uint32_t)slot->key) ||
		     (task->is_stated &&
		      !meta_set_process_end(members->news, (int32_t)slot->key, now))))
			return false;
		task->was_gone |= !task_exists((pid_t)slot->key);
		if (!members->is_watching && task->is_chosen && !task->was_gone &&
		    !look_up_cgroup(members, task, now))
			return false;
	}
	array_each (id, &gone)
		free(map_remove(&members->tasks, *id));
	return true;
}

static int poll_new_tasks(struct members *members, struct error *err)
{
	CLEANUP(ids_free) struct ids threads = {0};

	if (pid_list_read(&members->targets->lists.items[0], &threads, err))
		return -1;
	array_each (thread, &threads) {
		struct task *task = process_of(members, *thread);

		if (!task)
			return fail_memory(err);
		if (task->is_chosen)
			continue;
		task->is_chosen = true;
		if (!look_up_cgroup(members, task, 0))
			return fail_memory(err);
	}
	return 0;
}

int members_flush(struct members *members, bool is_last, struct error *err)
{
	uint64_t now;

	if (!members)
		return 0;
	if (!members->is_watching
		    ? poll_new_tasks(members, err)
		    : catch_up(members, err) || settle_candidates(members, is_last, err))
		return -1;
	if (members->unwatched &&
	    !meta_set_number(members->news, META_UNWATCHED, members->unwatched))
		return fail_memory(err);
	if (monotonic_ns() < members->swept_at + RESTATE_AFTER_NS)
		return 0;
	members->swept_at = monotonic_ns();
	if (read_clock(members, &now, err))
		return -1;
	return sweep(members, now) ? 0 : fail_memory(err);
}

void members_start(struct members *members, uint64_t ts)
{
	if (!members)
		return;
	members->start = members->written_at = ts;
	members->swept_at = monotonic_ns();
}

static bool note_first(struct members *members, uint32_t process)
{
	struct task *task = process_named(members, process);

	if (task)
		task->is_chosen = true;
	return task && look_up_cgroup(members, task, 0);
}

static bool note_the_first(struct members *members)
{
	struct targets *targets = members->targets;
	const struct hierarchy *hierarchy = &members->choice->hierarchy;

	if (lets_join(members) && !choice_list(&targets->choice, &targets->shared.processes))
		return false;
	array_each (process, &targets->shared.processes)
		if (!note_first(members, *process))
			return false;
	if (hierarchy->exists && !meta_set(members->news, META_CGROUPS,
					   bytes_of(members->is_watching ? "watched" : "polled")))
		return false;
	if (members->is_watching)
		return look_up_all_cgroups(members, 0);
	/* A command often moves first thing, so look late if its cgroup will outlast it. */
	return hierarchy->id == UNIFIED_HIERARCHY || !targets->shared.command ||
	       note_first(members, (uint32_t)targets->shared.command);
}

int members_open(struct members **opened, struct targets *targets, const struct tracedir *top,
		 struct journal *journal, struct meta *news, struct error *err)
{
	const struct choice *choice = &targets->choice;
	const struct plan *plan = choice->plan;
	bool is_whole = targets->shared.whole_machine ||
			(plan->watches_cgroups && changes_can_watch_moves(top));

	if (!plan_lets_tasks_join(plan) &&
	    (!choice->hierarchy.exists || targets->shared.in_pid_namespace ||
	     (is_whole && !changes_can_watch_moves(top))))
		return 0;
	struct members *members = *opened = calloc(1, sizeof(*members));

	if (!members)
		return fail_memory(err);
	*members = (struct members){targets,
				    choice,
				    news,
				    {&choice->hierarchy, -1},
				    .is_watching = is_whole || plan_lets_tasks_join(plan),
				    .states_all = is_whole,
				    .reads_paths_anew = in_cgroup_namespace()};
	if (members->is_watching &&
	    changes_open(&members->changes, journal, plan_clock(plan), plan->comms.count, err))
		return -1;
	return note_the_first(members) ? 0 : fail_memory(err);
}

void members_close(struct members *members)
{
	if (!members)
		return;
	changes_close(&members->changes);
	map_free_values(&members->tasks);
	map_free_values(&members->candidates);
	intern_free(&members->cgroups);
	array_free(&members->newcomers);
	free(members);
}
