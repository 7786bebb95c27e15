/*
 * What events mean: spans, thread timelines and stacks. Each part is set up when something first
 * asks for it, listens for its kinds of event, and takes its memory from the arena.
 */
#pragma once

#include <ktr/span.h>

#include "base/arena.h"
#include "stream/stream.h"

/* Where the stack of an event goes, should one follow. */
struct claim {
	const struct ktr_stack **destination; /* NULL if none is awaited */
	uint32_t kind, context;
	uint64_t ts;
	uint64_t gap; /* to a stack that came just before the event; a nearer one wins */
	const struct ktr_stack *half; /* what ftrace has given so far */
};

/* What the model keeps of a task until that retires. */
struct thread {
	struct ktr_task *task;
	size_t place; /* among the model's threads */
	struct thread_part *parts;
	struct claim claim;    /* of its latest event */
	struct claim standing; /* of an earlier one, if all since then may have cut in */
	struct early_stack *early;
	bool is_stack_estimated; /* its latest; only one at a switch can be */
	/* Each part's own state, made on first use by thread_new(). */
	struct schedule *schedule;
	struct call_stacks *calls;
	struct open_marks *marks;
	struct open_syscall *syscall;
	struct open_waits *waits;
	struct open_irq *softirq;
	struct softirq_work *softirq_work;
	struct latest_waking *waking;
	struct irq_thread *irq_thread;
	struct task_abi *abi;
	struct submitted_bio *bio;
	struct file_thread *files;
	struct memory_thread *memory;
};

struct ktr_event {
	struct item item;
	struct ktr_task *task;
	struct model *model;
};

typedef void event_handler(void *context, const struct ktr_event *event);

struct listener {
	event_handler *handle;
	void *context;
};

typedef void retirement_handler(void *context, struct ktr_task *task);

/* One of its functions is NULL. */
struct ending {
	retirement_handler *retire;
	void (*finish)(void *context);
	void *context;
};

/* A task's last few events may follow its death, so it retires only after so many more deaths. */
#define DEATHS_BEFORE_RETIRING 256

#define MOST_LABEL_FIELDS 4
#define KEY_NAME_SIZE 64

/* The keys of --by that make a span's or a sample's label. */
struct label_keys {
	char fields[MOST_LABEL_FIELDS][KEY_NAME_SIZE];
	size_t field_count;
	bool has_object, has_cgroup;
	bool has_parts; /* a label is then one of model/labels.h, and else its one value */
};

/* What shapes spans, beyond the stream's selection. */
struct model_options {
	struct label_keys by;
	bool shows_own_tasks; /* --self */
	const char *root;     /* a glob: only calls of such functions, and those within them */
	uint64_t depth;       /* only this many levels of calls; 0 for all */
	uint64_t min_ns;
};

struct model {
	struct arena *arena;
	struct stream *stream;
	struct meta *meta;
	struct model_options options;
	uint64_t now;
	ARRAY(struct thread *) threads;
	ARRAY(ARRAY(struct listener)) listeners; /* by event id */
	ARRAY(struct listener) any_event;        /* called after those */
	ARRAY(struct ending) endings;            /* called in order */
	struct ktr_task *dead[DEATHS_BEFORE_RETIRING];
	uint64_t deaths;
	ARRAY(struct ktr_task *) due; /* to retire before the next event */
	bool selects_all; /* every span and interval is wanted, whole and without a label */
	bool is_narrowed, follows_stacks, has_ended;
	uint32_t open_holes;
	uint64_t last_hole_end;
	uint64_t intact_from; /* UINT64_MAX while a hole is open */
	struct map *cpu_holes;
	struct spans *spans;
	struct stacks *stacks;
	struct timeline *timeline;
	struct irqs *irqs;
	struct packets *packets;
	struct abis *abis;
	struct map *aliases; /* from an identity to one that proved to be the same; may be NULL */
	struct calls *calls;
	struct locks *locks;
	struct memory *memory;
	struct history *history;
	struct descriptors *descriptors;
	struct labels *labels;
	ARRAY(struct listener) hole_listeners;
	ARRAY(struct filter *) filters; /* of the ends of pairs; the arena does not hold them */
};

/* The model must not move. */
void model_init(struct model *model, struct arena *arena, struct stream *stream,
		struct model_options options);
/* Lets the source skip the kinds that nothing listens for. No listener may come later. */
void model_narrow(struct model *model);
/* Of the event, only `item` need be set: a stream writes that in place, which saves a slow copy. */
void model_take(struct model *model, struct ktr_event *event);
/* Takes the stream's items until it ends, or `*has_stopped` is set. */
int model_read(struct model *model, const bool *has_stopped, struct error *err);
/* Closes what is still open. */
void model_finish(struct model *model);
void model_free(struct model *model);

/* By "system:event". NULL if the trace has no such format. */
const struct format *model_format(const struct model *model, const char *name);
/* `format` may be NULL. */
void model_listen(struct model *model, const struct format *format, event_handler *handle,
		  void *context);
/* For each ITEM_HOLE and ITEM_LOSS, once the model has taken it in. Their events have no task. */
void model_listen_for_holes(struct model *model, event_handler *handle, void *context);
/* Such a hole leaves some events without a stack, and breaks no pair. */
bool model_is_hole_in_stacks(const struct model *model, const struct item *item);
/* For a listener that will do nothing more with this kind. It may still be called. */
void model_lose_interest(struct model *model, const struct format *format);
/* For what is open and of no one task. */
void model_at_end(struct model *model, void (*finish)(void *context), void *context);
/* Called for each task once it is over, or the trace is, to close what it still has open. */
void model_at_retirement(struct model *model, retirement_handler *retire, void *context);
void model_note_death(struct model *model, struct ktr_task *task);

/* Zeroed memory, which goes with the task's thread. */
void *thread_alloc(struct model *model, const struct ktr_task *task, size_t size);
#define thread_new(model, task, type) ((type *)thread_alloc(model, task, sizeof(type)))
/* For the two below. */
void model_adopt(struct model *model, struct ktr_task *task);

/* The task that has this pid now. */
static inline struct ktr_task *model_task(struct model *model, int32_t pid, uint32_t cpu)
{
	struct ktr_task *task = tasks_get(&model->stream->tasks, pid, cpu);

	if (unlikely(!task || !task->thread))
		model_adopt(model, task);
	return task;
}

/* The task whose pid is in a field of the event. */
static inline struct ktr_task *task_in(const struct ktr_event *event, const struct field *pid)
{
	const struct item *item = &event->item;

	if (likely(pid && item->named_by == pid && item->named->thread))
		return item->named;
	return model_task(event->model, field_number(pid, &item->record), item->cpu);
}

/* How many events that match an -e pattern have been read. */
uint64_t model_event_count(const struct model *model, const char *pattern);

/* Whether the recording was of some processes, and the same with this task among them. */
bool model_has_pid_filter(const struct model *model);
bool model_covers(const struct model *model, const struct ktr_task *task);
/* Whether it is one of ktr's own, and was not asked for. */
bool model_hides(const struct model *model, const struct ktr_task *task);

/* Whether no events can be missing between `ts` and now. */
static inline bool model_intact_since(const struct model *model, uint64_t ts)
{
	return ts >= model->intact_from;
}

/* When the CPU's latest hole ended, or began if it is open; 0 if it has had none. */
uint64_t model_cpu_hole_end(const struct model *model, uint32_t cpu);
/* As model_intact_since(), for one CPU. */
bool model_cpu_intact_since(const struct model *model, uint32_t cpu, uint64_t ts);

static inline uint64_t number_in(const struct ktr_event *event, const struct field *field)
{
	return field_number(field, &event->item.record);
}

/* Which of FLAGS_CONTEXT the event has: 0 unless it happened in an interrupt. */
static inline uint32_t context_of(const struct ktr_event *event)
{
	return flags_of_record(event->item.format, &event->item.record) & FLAGS_CONTEXT;
}

static inline bool has_irqs_off(const struct ktr_event *event)
{
	return flags_of_record(event->item.format, &event->item.record) & FLAG_IRQS_OFF;
}

/* Any field as an interned text; an address of a kernel function as its name. */
const char *text_in(const struct ktr_event *event, const struct field *field);
