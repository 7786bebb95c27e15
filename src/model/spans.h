/* The pairing that all kinds of span share, and the SPAN syntax that asks for them. */
#pragma once

#include "model/model.h"

enum span_kind {
	SPAN_CALL,
	SPAN_WAKEUP,
	SPAN_RUNQUEUE,
	SPAN_OFFCPU,
	SPAN_SYSCALL,
	SPAN_LOCK,
	SPAN_IO,
	SPAN_IRQ,
	SPAN_MARK,
	SPAN_FILE,
	SPAN_CONNECT,
	SPAN_ACCEPT,
	SPAN_TIMER,
	SPAN_TIMERLAT,
	SPAN_KINDS,
};

typedef void span_handler(void *context, const struct ktr_span *span);

struct span_listener {
	span_handler *handle;
	void *context;
};

/* Those who get one kind of span. */
struct audience {
	const char *kind;
	ARRAY(struct span_listener) listeners;
	struct ktr_span plain; /* for span_hand_over_plain(), which so need not clear one */
};

const char *spans_kind_name(enum span_kind kind);
/* Whether the kind of this name is made of a task's switches, wherever the trace has those. */
bool spans_are_of_scheduler(const char *kind);
/* Fails with a usage error if `spec` is no SPAN. The events of a pair are not looked for. */
int spans_check(const char *spec, struct error *err);
/* Escapes with a usage error if `spec` is no SPAN. */
void spans_listen(struct model *model, const char *spec, span_handler *handle, void *context);
/* The same, for the audience of a kind that is made elsewhere. `spec` is "KIND[:NAME]". */
void spans_join(struct model *model, struct audience *audience, const char *spec,
		span_handler *handle, void *context);
/* The events that a kind of SPAN is made from, as patterns, and the flags that record them. */
void spans_describe(const char *spec, const char **events, const char **record_with);
/* For a kind that no one analysis records: all the events that it needs. Else NULL. */
const struct ktr_need *spans_needs(const char *spec);

/* Whether it is of one of ktr's own tasks, and not asked for. An interrupt is no task's doing. */
bool span_is_hidden(const struct model *model, const struct ktr_span *span);

/* The thread that the span waited for: of a pair, the one that ended it, unless an interrupt did.
 */
const struct ktr_task *span_finisher(const struct ktr_span *span);

static inline bool span_is_of_goroutine(const struct ktr_span *span)
{
	return span->call && span->call->is_of_goroutine;
}

/* Sets up what makes a kind, unless that is done. */
void spans_start(struct model *model, enum span_kind kind);
struct audience *spans_audience(struct model *model, enum span_kind kind);

/* The start of a span that waits for its end. */
struct opening {
	bool is_open;
	bool is_selected; /* by -e and -F */
	bool is_own;      /* only its task can end it */
	uint32_t cpu;
	uint64_t ts;
	struct ktr_task *task;
	const char *label;
	const struct ktr_stack *stack;
};

/* For the fields that --by names, or NULL. */
const char *spans_label(const struct ktr_event *event);

/* For span_open(). */
void span_apply_selection(struct opening *opening, const struct ktr_event *event);

static inline void span_open(struct opening *opening, const struct ktr_event *event)
{
	*opening = (struct opening){true,       true, false, event->item.cpu, event->model->now,
				    event->task};
	if (unlikely(!event->model->selects_all))
		span_apply_selection(opening, event);
}

/* For a span that only its task can end, and that a loss elsewhere may so leave untouched. */
static inline void span_open_own(struct opening *opening, const struct ktr_event *event)
{
	span_open(opening, event);
	opening->is_own = true;
}

/* For whoever makes such spans, before the first event. */
void spans_prepare_for_losses(struct model *model);

/* Whether the trace shows that a task ran on no CPU that lost events, from one of its own to
 * another. */
bool timeline_saw_all_of(const struct opening *opening, const struct ktr_event *end);

/*
 * Ends an opening now, and hands the span to the audience. The caller has set the span's name and
 * its own details. It is paired only if both ends are there and no loss can have touched it;
 * `end` is NULL if there is none.
 */
void span_close(struct model *model, struct audience *audience, struct opening *opening,
		const struct ktr_event *end, struct ktr_span *span);
/* The two halves of that, for a kind that judges or times its spans itself. */
void span_fill(struct model *model, struct opening *opening, const struct ktr_event *end,
	       struct ktr_span *span);
/* False if the command line rules the span out. */
bool span_emit(struct model *model, struct audience *audience, const struct opening *opening,
	       struct ktr_span *span);

/* The last step of that, for a span that is whole and selected. */
static ALWAYS_INLINE void span_hand_over(const struct audience *audience,
					 const struct ktr_span *span)
{
	const struct span_listener *listener = audience->listeners.items;

	for (size_t left = audience->listeners.count; left; left--, listener++)
		listener->handle(listener->context, span);
}

/* The same for the most frequent ones: whole, without a label, and with the audience's details. */
static ALWAYS_INLINE void span_hand_over_plain(struct audience *audience,
					       const struct ktr_task *task, uint32_t cpu,
					       uint64_t start_ns, uint64_t duration_ns)
{
	audience->plain.task = task;
	audience->plain.cpu = cpu;
	audience->plain.start_ns = start_ns;
	audience->plain.duration_ns = duration_ns;
	span_hand_over(audience, &audience->plain);
}

/* What makes each kind. */
void calls_start(struct model *model);
void timeline_start(struct model *model);
void syscalls_start(struct model *model);
void locks_start(struct model *model);
void block_start(struct model *model);
void irq_spans_start(struct model *model);
/* The handlers alone, without the threads that run some of them. */
void irqs_start(struct model *model);
void marks_start(struct model *model);
void descriptors_start(struct model *model);
void timers_start(struct model *model);
void timerlat_start(struct model *model);
/* `text` is as in model/pair_spec.h. */
void pairs_start(struct model *model, const char *text, struct audience *audience);
