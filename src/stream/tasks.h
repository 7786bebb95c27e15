/* Who each pid is at each moment: names, processes and the reuse of pids, learnt from events. */
#pragma once

#include "event/naming.h"
#include "file/source.h"
#include "stream/item.h"

/*
 * Who one thread is. It is small, since it stays for the rows that name it when the thread is gone.
 * Each CPU has an idle task of its own, all with pid 0.
 */
struct ktr_task {
	int32_t pid;
	int32_t tgid;                    /* 0 if unknown */
	const char *comm;                /* the latest name so far; interned, never NULL */
	struct ktr_task *parent;         /* NULL unless the trace saw it born */
	struct thread *thread;           /* the model's, while it follows the task */
	char comm_field[TASK_NAME_SIZE]; /* as in the last event that gave `comm`; else zeroes */
	uint32_t number;                 /* counts from 0 in order of appearance */
	uint16_t comm_size;
	bool is_named;
	bool has_run : 1;  /* since its birth: a further birth is then another task's */
	bool has_died : 1; /* the model tells of these two */
	bool has_retired : 1;
	bool is_born_of_ktr : 1;
};

#define UNKNOWN_COMM "<...>"
#define RECENT_TASKS 512

/* Start one as {.source = source}. */
struct tasks {
	struct source *source;
	ARRAY(struct ktr_task *) all;
	struct map by_pid;
	/* Some of `by_pid` that have names and have run, where they are found sooner. */
	struct recent_task {
		uint64_t key;
		struct ktr_task *task;
	} recent[RECENT_TASKS];
	struct ktr_task *superseded; /* whose pid the latest birth gave to another, or NULL */
	struct intern names;
	struct map former_names; /* by pid: what a process was called before an exec began */
	struct map later_names;  /* from a look through the whole file */
	bool looked_ahead;
};

/* For the inline functions below. */
struct ktr_task *tasks_add(struct tasks *tasks, int32_t pid, uint64_t key);
bool tasks_learn(struct tasks *tasks, struct item *item);

static inline uint64_t task_key(int32_t pid, uint32_t cpu)
{
	return pid ? (uint32_t)pid : map_pair(1, cpu);
}

/* The task that has this pid now, made if it is new. NULL when out of memory. */
static inline struct ktr_task *tasks_get(struct tasks *tasks, int32_t pid, uint32_t cpu)
{
	uint64_t key = task_key(pid, cpu);
	struct ktr_task *task = map_get(&tasks->by_pid, key);

	return likely(task) ? task : tasks_add(tasks, pid, key);
}

static inline struct ktr_task *tasks_recent(const struct tasks *tasks, int32_t pid, uint32_t cpu)
{
	uint64_t key = task_key(pid, cpu);
	const struct recent_task *recent = &tasks->recent[key % RECENT_TASKS];

	return likely(recent->key == key) ? recent->task : NULL;
}

/* Nearly every event repeats a name, which comparing the whole field shows soonest. */
static inline bool repeats_name(const struct ktr_task *task, const struct name_fields *fields,
				const struct record *record)
{
	return !memcmp(task->comm_field, record->data + fields->comm_end - TASK_NAME_SIZE,
		       TASK_NAME_SIZE);
}

/* Sets the tasks of an event that has nothing new to tell about them. False for any other. */
static ALWAYS_INLINE bool tasks_recognise(const struct tasks *tasks, struct item *item)
{
	const struct record *record = &item->record;
	const struct naming *naming = item->format->naming;

	if (unlikely(record->size < item->format->usual_size))
		return false;
	int32_t pid = record_int(record, USUAL_PID_OFFSET);

	item->task = tasks_recent(tasks, pid, item->cpu);
	item->named_by = NULL;
	if (unlikely(!item->task) || !naming)
		return item->task;
	const struct name_fields *last = &naming->names[naming->count - 1];

	if (naming->count > 1 && unlikely(record_int(record, naming->names[0].pid_offset) != pid ||
					  !repeats_name(item->task, naming->names, record)))
		return false;
	item->named = tasks_recent(tasks, record_int(record, last->pid_offset), item->cpu);
	item->named_by = last->pid;
	return likely(item->named && repeats_name(item->named, last, record));
}

/* Learns from an event, and sets its tasks. False when out of memory. */
static ALWAYS_INLINE bool tasks_note(struct tasks *tasks, struct item *item)
{
	return likely(tasks_recognise(tasks, item)) || tasks_learn(tasks, item);
}

/* A thread that execs takes over the pid of its leader, which has died. False when out of memory.
 */
bool tasks_take_over(struct tasks *tasks, struct ktr_task *thread, struct ktr_task *leader);
/* Which events of this kind it must see; 0 for none. */
enum want tasks_want(const struct format *format);
/* Whether the buffer has a pid filter that names the task, its process or a forebear. */
bool task_is_followed(const struct ktr_task *task, const struct trace_buffer *buffer);
/* Whether its process, or a forebear's, had joined the pid filter by then. */
bool task_has_joined(const struct ktr_task *task, const struct meta *meta, uint64_t ts);
/* Whether it is one of the recorder's threads or helper processes. */
bool task_is_own(const struct ktr_task *task, const struct meta *meta);
void tasks_free(struct tasks *tasks);
