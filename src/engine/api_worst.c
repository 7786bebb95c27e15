/* <ktr/table.h>: the longest spans. */
#include "engine/run.h"

#include <ctype.h>

#define DEFAULT_CASES 10

struct worst_case {
	struct ktr_span span; /* without its details */
	const char *text;
};

/* A heap, with the shortest on top. */
struct ktr_worst {
	struct ktr_run *run;
	size_t most;
	ARRAY(struct worst_case) cases;
};

struct ktr_worst *ktr_worst_new(struct ktr_run *run)
{
	struct ktr_worst *worst = arena_new(run->arena, struct ktr_worst);

	worst->run = run;
	worst->most = run->analysis->options.top ? run->analysis->options.top : DEFAULT_CASES;
	return worst;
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
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count &&
			 heap[child + 1].span.duration_ns < heap[child].span.duration_ns;
		if (heap[child].span.duration_ns >= duration)
			break;
		heap[at] = heap[child];
	}
	return at;
}

const char **ktr_worst_offer(struct ktr_worst *worst, const struct ktr_span *span)
{
	if (!span->is_paired || likely(worst->cases.count == worst->most &&
				       span->duration_ns <= worst->cases.items[0].span.duration_ns))
		return NULL;
	size_t place = make_place(worst, span->duration_ns);

	/* A span that a plugin made itself may be of an earlier release, and shorter. */
	worst->cases.items[place] =
		(struct worst_case){{span->kind, span->name, .task = span->task, .cpu = span->cpu,
				     .start_ns = span->start_ns, .duration_ns = span->duration_ns}};
	return &worst->cases.items[place].text;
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
		ktr_put_number(table, one->span.start_ns);
		ktr_put_number(table, one->span.cpu);
		ktr_put_number(table, ktr_task_pid(one->span.task));
		ktr_put_text(table, ktr_task_comm(one->span.task));
		ktr_put_text(table, one->span.name);
		if (detail)
			ktr_put_text(table, one->text);
	}
}
