#include "views/costs.h"

#include "engine/binaries.h"
#include "model/stacks/stacks.h"

struct entry {
	struct cost_function function;
	const struct ktr_sample *seen_in; /* the latest whose stack holds it */
	struct map *sites;                /* by line and callee */
	uint32_t number;                  /* from 1 */
};

struct builder {
	struct analysis *analysis;
	struct costs *costs;
	const struct ktr_profile *profile;
	struct map *entries; /* by label */
	bool counts_calls;
};

/* `function` is NULL for a task. */
static struct entry *entry_of(struct builder *builder, const char *label,
			      const struct ktr_function *function)
{
	struct arena *arena = &builder->analysis->arena;
	struct entry *entry =
		arena_map_at(arena, builder->entries, (uintptr_t)label, sizeof(*entry));

	if (entry->sites)
		return entry;
	entry->sites = arena_map(arena);
	entry->function = (struct cost_function){label, "", ""};
	*arena_push(arena, &builder->costs->functions) = &entry->function;
	entry->number = builder->costs->functions.count;
	if (!function)
		return entry;
	/* Unlike the trace, the binary knows the folder that a relative name starts from. */
	const struct ktr_place *start =
		own_place_at(builder->analysis, function, function->address);
	bool is_declared_there = start && *function->file && ends_with(start->file, function->file);

	entry->function.object = *function->path ? function->path : function->object;
	entry->function.file = start ? start->file : function->file;
	entry->function.line = start && !is_declared_there ? start->line : function->line;
	return entry;
}

/* Always a line of the function's own file: viewers split a function that has two. */
static uint32_t line_in(const struct builder *builder, const struct entry *entry,
			const struct ktr_sample *sample, size_t frame)
{
	const struct ktr_place *place =
		sample->addresses ? own_place_at(builder->analysis, sample->stack->frames[frame],
						 sample->addresses[frame])
				  : NULL;

	return place && place->file == entry->function.file ? place->line : entry->function.line;
}

static struct cost_site *site_of(struct builder *builder, struct entry *entry, uint32_t line,
				 const struct entry *callee)
{
	struct arena *arena = &builder->analysis->arena;
	uint64_t key = map_pair(line, callee ? callee->number : 0);
	struct cost_site *site = map_get(entry->sites, key);

	if (!site) {
		site = arena_map_add(arena, entry->sites, key, sizeof(*site));
		*site = (struct cost_site){line, callee ? &callee->function : NULL};
		*arena_push(arena, &entry->function.sites) = site;
	}
	return site;
}

static void add_sample(struct builder *builder, const struct ktr_sample *sample)
{
	const struct ktr_stack *stack = sample->stack;
	uint64_t limit = builder->analysis->model.options.depth;
	size_t weight = builder->costs->weight_count;
	size_t innermost = limit && limit < stack->depth ? stack->depth - limit : 0;
	const char *task = arena_format(&builder->analysis->arena, "[all of %s]",
					ktr_sample_group(builder->profile, sample));
	struct entry *caller = entry_of(builder, task, NULL);
	uint32_t line = 0;

	for (size_t i = stack->depth; i-- > innermost;) {
		struct entry *callee =
			entry_of(builder, ktr_function_label(builder->profile, stack->frames[i]),
				 stack->frames[i]);
		uint64_t calls = builder->counts_calls && !i ? sample->count : 0;
		bool is_outermost = callee->seen_in != sample;

		if (is_outermost || calls) {
			struct cost_site *site = site_of(builder, caller, line, callee);

			site->costs[weight] += is_outermost ? sample->weight : 0;
			site->calls += calls;
			callee->function.calls += calls;
			builder->costs->calls += calls;
		}
		callee->seen_in = sample;
		caller = callee;
		line = line_in(builder, callee, sample, i);
	}
	site_of(builder, caller, line, NULL)->costs[weight] += sample->weight;
}

static void add_note(struct arena *arena, struct costs *costs, const char *text)
{
	array_each (note, &costs->notes)
		if (*note == text)
			return;
	*arena_push(arena, &costs->notes) = text;
}

static void add_weight(struct builder *builder, const struct tree_order *order)
{
	struct costs *costs = builder->costs;

	builder->profile = order->profile;
	builder->counts_calls = !strcmp(order->tree->weight.name, "calls");
	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(order->profile, sample));)
		add_sample(builder, sample);
	array_each (note, &order->tree->notes)
		add_note(&builder->analysis->arena, costs, *note);
	costs->totals[costs->weight_count] = order->tree->root.total;
	costs->weights[costs->weight_count++] = order->tree->weight;
}

static const struct costs *build(struct analysis *analysis)
{
	struct arena *arena = &analysis->arena;
	struct builder builder = {analysis, arena_new(arena, struct costs),
				  .entries = arena_map(arena)};

	array_each (order, &analysis->trees)
		if (order->tree && order->tree->root.total &&
		    builder.costs->weight_count < MOST_WEIGHTS)
			add_weight(&builder, order);
	return builder.costs;
}

const struct costs *costs_of(struct analysis *analysis, struct error *err)
{
	analysis->arena.err = err;
	if (setjmp(analysis->arena.escape))
		return NULL;
	return build(analysis);
}
