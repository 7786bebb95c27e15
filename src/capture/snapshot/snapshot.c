#include "capture/snapshot/snapshot.h"

#include <stdio.h>

#include "base/io.h"
#include "capture/part.h"
#include "capture/perf/proc.h"
#include "capture/tasks.h"
#include "tracefs/ring.h"

#define BUFFER_NAME "snapshots"
/* Above the kernel's events, and below those of stacks and samples. */
#define FIRST_ID 0x7e00
/* A subject rests this many times as long as it took to read. */
#define REST_FACTOR 100

static const struct snapshot_subject *const subjects[] = {&descriptor_subject, &lock_owner_subject,
							  &memory_subject, &power_subject};

struct declared_event {
	const struct snapshot_event *event;
	uint32_t id;
};

struct snapshot {
	struct part_context *context;
	const struct part_targets *targets;
	struct tracedir *instance;
	bool is_wanted[COUNT_OF(subjects)];
	uint64_t due[COUNT_OF(subjects)];
	ARRAY(struct declared_event) events;
	struct batch batch;
	struct buffer payload;
	uint64_t latest;
	pid_t named; /* the last task whose name was noted */
	bool is_first, holds_command, has_failed;
	bool has_halted; /* the clock then stands, so that nothing is dated after the end */
	struct error error;
};

void snapshot_fail(struct snapshot *snapshot)
{
	snapshot->has_failed = true;
	fail_memory(&snapshot->error);
}

uint64_t snapshot_now(struct snapshot *snapshot)
{
	struct ring_stats stats = {.now = monotonic_ns()};

	if (snapshot->has_halted)
		return snapshot->latest;
	if (strcmp(plan_clock(snapshot->context->plan), "mono") != 0)
		snapshot->has_failed |=
			ring_read_stats(snapshot->instance, 0, &stats, &snapshot->error) != 0;
	return snapshot->latest = MAX(snapshot->latest, stats.now);
}

bool snapshot_is_first(const struct snapshot *snapshot)
{
	return snapshot->is_first;
}

bool snapshot_is_held(const struct snapshot *snapshot, pid_t process)
{
	return snapshot->holds_command && process == snapshot->targets->command;
}

static void send_batch(struct snapshot *snapshot)
{
	if (!snapshot->has_failed && snapshot->batch.records.count)
		snapshot->has_failed =
			sink_batch(snapshot->context->sink, &snapshot->batch, &snapshot->error);
	batch_clear(&snapshot->batch);
}

/* A task that sleeps throughout is in no other event. */
static void note_name(struct snapshot *snapshot, pid_t task)
{
	struct task_facts facts = {0};

	if (task == snapshot->named)
		return;
	snapshot->named = task;
	task_describe(task, &facts);
	if (facts.tgid &&
	    !meta_set_task(snapshot->context->news, task, facts.tgid, bytes_of(facts.comm)))
		snapshot_fail(snapshot);
}

void snapshot_add(struct snapshot *snapshot, const struct snapshot_event *event, pid_t task,
		  const struct snapshot_value *values)
{
	const struct declared_event *declared = snapshot->events.items;
	struct buffer *payload = &snapshot->payload;

	while (declared->event != event)
		declared++;
	if (task == snapshot->targets->command)
		task = snapshot->targets->command_traced;
	else if (task)
		note_name(snapshot, task);
	snapshot_event_pack(event, declared->id, task, values, payload);

	struct record record = {.ts = snapshot_now(snapshot),
				.data = payload->data,
				.size = payload->size,
				.kind = declared->id};

	if (payload->failed || !batch_add_copy(&snapshot->batch, &record))
		snapshot_fail(snapshot);
	if (snapshot->batch.storage.size >= SINK_BATCH_BYTES)
		send_batch(snapshot);
}

/* The pid filter knows of every child, also of one whose parent is gone. */
static bool list_followed(struct snapshot *snapshot, struct ids *processes)
{
	CLEANUP(strings_free) struct strings threads = {0};
	CLEANUP(map_free) struct map listed = {0};
	struct error ignored;

	tracedir_read_words(snapshot->instance, "set_event_pid", &threads, &ignored);
	array_each (thread, &threads) {
		CLEANUP(ids_free) struct ids siblings = {0};
		struct task_facts facts = {0};
		uint32_t id = strtoul(*thread, NULL, 10);

		if (!map_get(&listed, id))
			task_describe((pid_t)id, &facts);
		if (!facts.tgid || map_get(&listed, (uint32_t)facts.tgid) ||
		    process_list_threads(facts.tgid, &siblings))
			continue;
		array_each (sibling, &siblings)
			if (!map_put(&listed, *sibling, snapshot))
				return false;
		if (!array_add(processes, (uint32_t)facts.tgid))
			return false;
	}
	return true;
}

/* In a pid namespace, COMMAND is the only one whose number in the trace is known. */
static bool list_processes(struct snapshot *snapshot, struct ids *processes)
{
	const struct part_targets *targets = snapshot->targets;
	CLEANUP(ids_free) struct ids found = {0};

	if (targets->in_pid_namespace)
		return !targets->command || array_add(processes, (uint32_t)targets->command);
	if (!(targets->whole_machine ? proc_list(&found) : list_followed(snapshot, &found)))
		return false;
	array_each (process, &found)
		if ((pid_t)*process != getpid() && !array_add(processes, *process))
			return false;
	return true;
}

static int conclude(struct snapshot *snapshot, struct error *err)
{
	send_batch(snapshot);
	snapshot->is_first = snapshot->holds_command = false;
	snapshot->named = 0;
	if (!snapshot->has_failed)
		return 0;
	*err = snapshot->error;
	return -1;
}

static int read_the_due(struct snapshot *snapshot, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(subjects); i++) {
		CLEANUP(ids_free) struct ids processes = {0};
		uint64_t start = monotonic_ns(), period = subjects[i]->period_ns;

		if (!snapshot->is_wanted[i] || start < snapshot->due[i])
			continue;
		if (!subjects[i]->is_of_machine && !list_processes(snapshot, &processes))
			return fail_memory(err);
		subjects[i]->read(snapshot, &processes);
		snapshot->due[i] =
			period ? start + MAX(period, REST_FACTOR * (monotonic_ns() - start))
			       : UINT64_MAX;
	}
	return conclude(snapshot, err);
}

static bool is_needed(const struct plan *plan, const struct snapshot_subject *subject)
{
	for (const struct snapshot_event *event = subject->events; event->name; event++)
		array_each (need, &plan->needs)
			if (starts_with(need->name, "ktr:") &&
			    !strcmp(need->name + strlen("ktr:"), event->name))
				return true;
	return false;
}

static int prepare(struct part_context *context, void **state, struct error *err)
{
	struct snapshot wishes = {context};
	bool is_wanted = false;

	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		is_wanted |= wishes.is_wanted[i] = is_needed(context->plan, subjects[i]);
	if (!is_wanted || !context->journal)
		return 0;
	struct snapshot *snapshot = *state = malloc(sizeof(*snapshot));

	if (!snapshot)
		return fail_memory(err);
	*snapshot = wishes;
	snapshot->instance =
		tracedir_open_instance(context->top, journal_name(context->journal), err);
	return snapshot->instance ? 0 : -1;
}

static int declare_events(struct snapshot *snapshot, const struct snapshot_subject *subject,
			  struct trace_buffer *buffer, struct error *err)
{
	struct meta *news = snapshot->context->news;
	uint32_t id = FIRST_ID;

	for (const struct snapshot_event *event = subject->events; event->name; event++) {
		while (catalog_get(&news->catalog, id))
			id++;
		if (!array_add(&snapshot->events, (struct declared_event){event, id}) ||
		    !array_add(&buffer->enabled, id))
			return fail_memory(err);
		if (snapshot_event_declare(event, id, news, err))
			return -1;
	}
	return 0;
}

static int attach(void *state, const struct part_targets *targets, struct error *err)
{
	struct snapshot *snapshot = state;
	struct meta *news = snapshot->context->news;
	const struct ids *cpus = &snapshot->context->plan->cpus;

	snapshot->targets = targets;
	snapshot->batch.buffer = news->buffers.count;
	snapshot->batch.cpu = cpus->count ? cpus->items[0] : 0;

	struct trace_buffer *buffer = meta_buffer(news, snapshot->batch.buffer);
	const struct trace_buffer *first = news->buffers.items;

	if (!buffer || !copy_ids(&buffer->cpus, cpus) || !copy_ids(&buffer->pids, &first->pids))
		return fail_memory(err);
	snprintf(buffer->name, sizeof(buffer->name), BUFFER_NAME);
	snprintf(buffer->tracer, sizeof(buffer->tracer), "nop");
	memcpy(buffer->clock, first->clock, sizeof(buffer->clock));
	buffer->page_size = first->page_size;
	buffer->coverage = first->coverage;
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		if (snapshot->is_wanted[i] && declare_events(snapshot, subjects[i], buffer, err))
			return -1;
	return 0;
}

static int tracing_is_on(void *state, struct error *err)
{
	struct snapshot *snapshot = state;

	snapshot->is_first = snapshot->holds_command = true;
	return read_the_due(snapshot, err);
}

static int adopt(void *state, pid_t process, uint64_t ts, struct error *err)
{
	struct snapshot *snapshot = state;
	uint32_t id = (uint32_t)process;

	snapshot->is_first = true;
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		if (snapshot->is_wanted[i] && !subjects[i]->is_of_machine)
			subjects[i]->read(snapshot, &(struct ids){&id, 1});
	return conclude(snapshot, err);
}

static int flush(void *state, uint64_t *watermark, struct error *err)
{
	return read_the_due(state, err);
}

static void halt(void *state)
{
	struct snapshot *snapshot = state;

	snapshot_now(snapshot);
	snapshot->has_halted = true;
}

static int stop(void *state, struct error *err)
{
	struct snapshot *snapshot = state;

	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		snapshot->due[i] = subjects[i]->is_read_at_end ? 0 : UINT64_MAX;
	return read_the_due(snapshot, err);
}

static void release(void *state)
{
	struct snapshot *snapshot = state;

	tracedir_close(snapshot->instance);
	array_free(&snapshot->events);
	batch_free(&snapshot->batch);
	buffer_free(&snapshot->payload);
	free(snapshot);
}

const struct part snapshot_part = {.prepare = prepare,
				   .attach = attach,
				   .tracing_is_on = tracing_is_on,
				   .adopt = adopt,
				   .flush = flush,
				   .halt = halt,
				   .stop = stop,
				   .release = release};
