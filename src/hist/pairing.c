#include "hist/pairing.h"

#include <inttypes.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static bool all_have(struct edges edges, const char *field)
{
	array_each (edge, &edges)
		if (!format_field(edge->format, field))
			return false;
	return true;
}

void bind_labels(struct design *design, struct edges starts, struct edges ends)
{
	for (size_t i = 0; i < design->labels.count; i++) {
		struct label *label = &design->labels.items[i];
		/* A switch names two tasks, and the one that comes in is that of the end. */
		bool is_of_end = starts_with(label->name, "next_") && ends.items->task;
		struct edges side = !is_of_end && all_have(starts, label->name) ? starts : ends;

		if (!all_have(side, label->name))
			design_fail(
				design,
				"--by: '%s' is not a field of every start, or of every end\n"
				"Group by pid, tgid, comm, cpu, or such a field. One start is %s.",
				label->name, starts.items->format->name);
		array_each (edge, &side)
			edge->labels[i] = label_value(design, label, edge->format);
	}
}

static struct argument_list arguments_of(struct design *design, const struct edge *edge)
{
	struct argument_list list = {0};

	*arena_push(design->arena, &list) = (struct argument){"time", TIMESTAMP};
	*arena_push(design->arena, &list) = (struct argument){"id", edge->id};
	if (edge->tag)
		*arena_push(design->arena, &list) = (struct argument){"tag", edge->tag};
	add_labels(design, &list, edge->labels);
	return list;
}

struct edge join_edges(struct design *design, const char *name, struct edges edges)
{
	struct argument_list fields = arguments_of(design, edges.items);
	const char *target = define_for(design, name, &fields);
	struct edge joined = {design_format(design, target), "id",
			      .tag = edges.items->tag ? "tag" : NULL, .time = "time"};

	array_each (edge, &edges) {
		struct argument_list list = arguments_of(design, edge);

		relay(design, edge->format->full_name, edge->filter, target, &list);
	}
	for (size_t i = 0; i < design->labels.count; i++)
		if (edges.items->labels[i])
			joined.labels[i] = arena_format(design->arena, "label%zu", i);
	return joined;
}

static uint64_t slots_of(const struct design *design, const struct pairing *pairing)
{
	return pairing->slots ?: design->request->size;
}

/* The kernel has no remainder, and divides exactly only by powers of two. */
static const char *slot_key(struct design *design, const struct pairing *pairing, const char *id)
{
	uint64_t slots = slots_of(design, pairing);

	if (pairing->ids_are_dense)
		return arena_format(design->arena, "keys=%s-%s/%" PRIu64 "*%" PRIu64, id, id, slots,
				    slots);
	return arena_format(design->arena, "keys=%s*%" PRIu64 "/%" PRIu64, id, GOLDEN_RATIO,
			    UINT64_MAX / slots + 1);
}

void add_start(struct design *design, struct pairing *pairing)
{
	const struct edge *start = &pairing->start;
	const char *text = slot_key(design, pairing, start->id);
	struct result *kept = &pairing->kept;

	kept->start = add_variable(design, &text, "time", start->time ?: TIMESTAMP);
	pairing->kept_id = add_variable(design, &text, "id", as_number(design, start->id));
	kept->tag = add_variable(design, &text, "tag", start->tag);
	if (!pairing->end.task) {
		kept->task = add_variable(design, &text, "task", "0+common_pid");
		kept->cpu = add_variable(design, &text, "core", "0+common_cpu");
	}
	for (size_t i = 0; i < design->labels.count; i++)
		if (start->labels[i])
			kept->labels[i] =
				add_variable(design, &text, TEXT("label%zu", i), start->labels[i]);
	add_trigger(design, start->format->full_name, text, slots_of(design, pairing),
		    start->filter)
		->counts_spans = !pairing->starts_may_lapse;
}

/* A variable is unset by being an operand. They are looked up in order, until one is missing. */
void add_cancel(struct design *design, const struct pairing *pairing, struct edge edge,
		const char *first)
{
	const char *text = slot_key(design, pairing, edge.id);

	if (first)
		add_variable(design, &text, "found", first);
	add_variable(design, &text, "gone", as_number(design, pairing->kept.start));
	add_trigger(design, edge.format->full_name, text, SMALLEST_HIST_SIZE, edge.filter);
}

void add_end(struct design *design, const struct pairing *pairing)
{
	struct arena *arena = design->arena;
	const struct edge *end = &pairing->end;
	const char *text = slot_key(design, pairing, end->id);
	struct result result = pairing->kept;

	result.value = arena_format(arena, "1+%s-%s", end->time ?: TIMESTAMP, result.start);
	result.miss = arena_format(arena, "0+%s-%s", end->id, pairing->kept_id);
	if (end->task) {
		result.task = as_number(design, end->task);
		result.cpu = "0+common_cpu";
	}
	for (size_t i = 0; i < design->labels.count; i++)
		result.labels[i] = result.labels[i] ?: end->labels[i];
	struct argument_list list = result_arguments(design, &result);

	add_action(design, &text, pairing->start.format->full_name, design->result, &list);
	add_trigger(design, end->format->full_name, text, slots_of(design, pairing), end->filter)
		->counts_spans = pairing->starts_may_lapse;
}
