/* <ktr/table.h>: the longest spans. */
#include "engine/run.h"

#include <ctype.h>

#include "model/sched/rivals.h"
#include "model/sched/timeline.h"

#define DEFAULT_CASES 10
#define RIVALS_NAMED 3

struct worst_case {
	struct ktr_span span; /* without its details */
	const char *text;
	/* Most cases soon make way for longer ones, so rivals are looked for as late as can be. */
	struct legs legs;
	struct ktr_share rivals[RIVALS_NAMED];
};

/* A heap, with the shortest on top. */
struct ktr_worst {
	struct ktr_run *run;
	size_t most;
	uint64_t shortest_ns; /* that can still get a place */
	bool has_rivals;
	ARRAY(struct worst_case) cases;
};

struct ktr_worst *ktr_worst_new(struct ktr_run *run)
{
	struct ktr_worst *worst = arena_new(run->arena, struct ktr_worst);

	worst->run = run;
	worst->most = run->analysis->options.top ? run->analysis->options.top : DEFAULT_CASES;
	return worst;
}

struct ktr_worst *ktr_worst_with_rivals(struct ktr_worst *worst)
{
	worst->has_rivals = true;
	return *arena_push(worst->run->arena, &worst->run->worsts_with_rivals) = worst;
}

void worst_name_rivals(struct ktr_worst *worst)
{
	array_each (one, &worst->cases) {
		if (!one->legs.count)
			continue;
		const struct shares *shares = rivals_in(worst->run->model, &one->legs);

		for (size_t i = 0; i < MIN(shares->list.count, RIVALS_NAMED); i++)
			one->rivals[i] = shares->list.items[i];
		arena_drop(worst->run->arena, &one->legs);
	}
}

static const char *describe_rivals(struct ktr_run *run, const struct ktr_share *rivals)
{
	const char *text = NULL;

	for (size_t i = 0; i < RIVALS_NAMED && rivals[i].duration_ns; i++)
		text = ktr_format(run, "%s%s%s (%s)", text ? text : "", text ? ", " : "",
				  rivals[i].task ? ktr_show_task(run, rivals[i].task) : "unknown",
				  ktr_show_duration(run, rivals[i].duration_ns));
	return timeline_sees_all(run->model) ? text : NULL;
}

static size_t make_place(struct ktr_worst *worst, uint64_t duration)
{
	struct worst_case *heap = worst->cases.items;
	size_t at = 0, count = worst->cases.count;

	if (count < worst->most) {
		arena_push(worst->run->arena, &worst->cases);
		heap = worst->cases.items;
		for (at = count; at && heap[(at - 1) / 2].span.duration_ns > duration;
		     at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
		return at;
	}
	arena_drop(worst->run->arena, &heap[0].legs);
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count &&
			 heap[child + 1].span.duration_ns < heap[child].span.duration_ns;
		if (heap[child].span.duration_ns >= duration)
			break;
		heap[at] = heap[child];
	}
	return at;
}

static __attribute__((noinline)) const char **keep(struct ktr_worst *worst,
						   const struct ktr_span *span)
{
	size_t place = make_place(worst, span->duration_ns);
	struct worst_case *one = &worst->cases.items[place];

	/* A span that a plugin made itself may be of an earlier release, and shorter. */
	*one = (struct worst_case){{span->kind, span->name, .task = span->task, .cpu = span->cpu,
				    .start_ns = span->start_ns, .duration_ns = span->duration_ns}};
	if (worst->has_rivals)
		rivals_legs_of(worst->run->model, span->task, worst->run->arena, &one->legs);
	if (worst->cases.count == worst->most)
		worst->shortest_ns = worst->cases.items[0].span.duration_ns + 1;
	return &one->text;
}

const char **ktr_worst_offer(struct ktr_worst *worst, const struct ktr_span *span)
{
	return likely(span->duration_ns < worst->shortest_ns) || !span->is_paired
		       ? NULL
		       : keep(worst, span);
}

/* For a file, which can be read again, and which says what its threads were doing. */
static const char *with_next_step(const struct ktr_worst *worst, const char *title)
{
	struct ktr_run *run = worst->run;
	const char *kind = worst->cases.count ? worst->cases.items[0].span.kind : NULL;

	if (!kind || !run->model->stream->source->size ||
	    !ktr_event_count(run, "sched:sched_switch"))
		return title;
	return ktr_format(run, "%s  (ktr why %s --at TIME)", title,
			  !strcmp(kind, "pair") ? "SPAN" : kind);
}

void ktr_worst_table(struct ktr_worst *worst, const char *name, const char *title,
		     const char *detail)
{
	struct ktr_run *run = worst->run;
	char *heading = detail ? arena_alloc(run->arena, strlen(detail) + 1) : NULL;
	bool names_differ = false;

	worst_name_rivals(worst);
	for (size_t i = 0; detail && detail[i]; i++)
		heading[i] = detail[i] == '_' ? ' ' : (char)toupper((uint8_t)detail[i]);
	array_each (one, &worst->cases)
		names_differ |= strcmp(one->span.name, one->span.kind) != 0;

	const struct ktr_column columns[] = {
		{"duration_ns", "DURATION", KTR_DURATION, KTR_SORTS},
		{"start_ns", "AT", KTR_TIME},
		{"cpu", "CPU", KTR_INTEGER},
		{"pid", "PID", KTR_INTEGER},
		{"comm", "COMM", KTR_TEXT},
		{"name", "NAME", KTR_TEXT, names_differ ? 0 : KTR_HIDDEN},
		{detail, heading, KTR_TEXT},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, name, with_next_step(worst, title), columns, NULL);

	array_each (one, &worst->cases) {
		ktr_put_number(table, one->span.duration_ns);
		table_row_is_span(table, one->span.kind);
		ktr_put_number(table, one->span.start_ns);
		ktr_put_number(table, one->span.cpu);
		ktr_put_number(table, ktr_task_pid(one->span.task));
		ktr_put_text(table, ktr_task_comm(one->span.task));
		ktr_put_text(table, one->span.name);
		if (detail)
			ktr_put_text(table, worst->has_rivals ? describe_rivals(run, one->rivals)
							      : one->text);
	}
}
