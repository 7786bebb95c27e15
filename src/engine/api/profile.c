/* <ktr/profile.h>: choosing a weight, and making trees of its stacks. */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/suggest.h"
#include "config.h"
#include "engine/run.h"
#include "profile/stack_sums.h"

struct ktr_profile {
	struct analysis *analysis;
	/* Several while no weight was named and the trace has not shown which it has. */
	ARRAY(struct stack_sums *) candidates;
	bool is_optional, is_guessed;
	const struct stack_sums *sums; /* once it is settled; an empty one if the trace has none */
};

static const struct stack_sums no_stack_sums = {
	.weight = {"cpu", "CPU time", "sample", KTR_DURATION}};

static void listen_for_spans(void *producers, const char *spec, span_handler *handle, void *context)
{
	producers_listen(producers, spec, handle, context);
}

static struct profiles *profiles_of(struct analysis *analysis)
{
	if (!analysis->profiles)
		analysis->profiles =
			profiles_new(&analysis->arena, &analysis->model,
				     (struct span_source){listen_for_spans, &analysis->producers});
	return analysis->profiles;
}

static void guess_weights(struct ktr_profile *profile)
{
	static const char *const weights[] = {"cpu", "calls", "offcpu", "locks"};
	struct analysis *analysis = profile->analysis;
	size_t count = trace_has(&analysis->model, "ktr:sample", true) ? 1 : COUNT_OF(weights);
	struct error ignored;

	profile->is_guessed = true;
	for (size_t i = 0; i < count; i++) {
		struct stack_sums *sums =
			stack_sums_of(profiles_of(analysis), weights[i], &ignored);

		if (sums)
			*arena_push(&analysis->arena, &profile->candidates) = sums;
	}
}

struct ktr_profile *profile_start(struct analysis *analysis, const char *weight, bool is_optional)
{
	struct ktr_profile *profile = arena_new(&analysis->arena, struct ktr_profile);
	struct error ignored;

	*profile = (struct ktr_profile){analysis, .is_optional = is_optional};
	if (analysis->options.keeps_addresses)
		ktr_profile_keep_addresses(profile);
	if (!weight && !analysis->options.weight) {
		guess_weights(profile);
		return profile;
	}
	struct stack_sums *sums =
		stack_sums_of(profiles_of(analysis), weight ? weight : analysis->options.weight,
			      is_optional ? &ignored : analysis->arena.err);

	if (sums)
		*arena_push(&analysis->arena, &profile->candidates) = sums;
	else if (!is_optional)
		arena_escape(&analysis->arena);
	return profile;
}

void profile_keep_dates(struct ktr_profile *profile)
{
	array_each (candidate, &profile->candidates)
		stack_sums_keep_dates(*candidate);
}

static bool is_worth_guessing(const struct stack_sums *sums)
{
	return sums->has_samples || sums->is_of_calls || sums->total > sums->stackless;
}

bool profile_settle(struct ktr_profile *profile)
{
	struct arena *arena = &profile->analysis->arena;
	struct error why;

	(void)fail(&why,
		   "the trace has no samples, and no calls or waits with stacks\n"
		   "Record with: ktr record --profile. For an event that was recorded with -T, "
		   "give --weight EVENT.");
	array_each (candidate, &profile->candidates) {
		const struct stack_sums *sums = profile->sums = *candidate;
		struct error ignored;

		if (!stack_sums_check(sums, true, profile->is_guessed ? &ignored : &why) &&
		    (!profile->is_guessed || is_worth_guessing(sums)))
			return true;
	}
	profile->sums = &no_stack_sums;
	if (profile->is_optional)
		return false;
	*arena->err = why;
	arena_escape(arena);
}

struct ktr_profile *ktr_profile_new(struct ktr_run *run, const char *weight)
{
	bool is_glance = run->view.is_glance;

	if (run->production)
		ktr_fail(run, "%s asks for a profile in `produce`", run->view.plugin->name);
	if (is_glance && !weight && !run->analysis->options.weight)
		weight = "cpu";
	return *arena_push(run->arena, &run->profiles) = profile_start(
		       run->analysis, weight,
		       (is_glance || run->view.is_optional) && !run->analysis->options.weight);
}

void ktr_profile_keep_addresses(struct ktr_profile *profile)
{
	stacks_keep_addresses(&profile->analysis->model);
}

static void note_in_run(void *run, const char *text)
{
	ktr_note(run, "%s", text);
}

void profile_explain(const struct ktr_profile *profile, struct ktr_run *run)
{
	if (profile->sums != &no_stack_sums)
		stack_sums_explain(profile->sums, note_in_run, run);
}

const struct ktr_weight *ktr_profile_weight(const struct ktr_profile *profile)
{
	return &profile->sums->weight;
}

uint64_t ktr_profile_total(const struct ktr_profile *profile)
{
	return profile->sums->total;
}

const struct ktr_sample *ktr_profile_next(const struct ktr_profile *profile,
					  const struct ktr_sample *previous)
{
	const struct stack_sums_entry *next =
		previous ? ((const struct stack_sums_entry *)previous)->next : profile->sums->first;

	return next ? &next->sample : NULL;
}

const char *ktr_function_label(const struct ktr_profile *profile,
			       const struct ktr_function *function)
{
	return profiles_label(profiles_of(profile->analysis), function);
}

static const char *sample_key(struct analysis *analysis, const struct ktr_sample *sample,
			      struct group_key key)
{
	struct arena *arena = &analysis->arena;
	const struct ktr_task *task = sample->task;
	enum grouping by = key.by;
	struct label label = label_parts(&analysis->model, sample->label);

	if (by == BY_OBJECT)
		return *sample->stack->frames[0]->object ? sample->stack->frames[0]->object
							 : sample->stack->frames[0]->name;
	if (by == BY_CPU)
		return arena_format(arena, "CPU %u", sample->cpu);
	if (by == BY_LABEL)
		return arena_intern(arena, bytes_of(label.fields[key.field] ?: "-"));
	if (by == BY_CGROUP)
		return arena_intern(arena,
				    bytes_of(label.cgroup && *label.cgroup ? label.cgroup : "-"));
	if (analysis->options.is_comparison)
		return arena_intern(arena,
				    bytes_of(by == BY_TGID ? name_of_process(&analysis->model, task)
							   : task->comm));
	if (by == BY_TGID && task->tgid)
		return arena_format(arena, "%s-%d", name_of_process(&analysis->model, task),
				    task->tgid);
	if (by == BY_PID || by == BY_TGID || !task->is_named)
		return arena_format(arena, "%s-%d", task->comm, task->pid);
	return arena_intern(arena, bytes_of(task->comm));
}

const char *ktr_sample_group(const struct ktr_profile *profile, const struct ktr_sample *sample)
{
	struct analysis *analysis = profile->analysis;
	const struct group_keys *keys = &analysis->options.keys;
	const char *group = sample_key(analysis, sample, keys->items[0]);

	for (size_t i = 1; i < keys->count; i++)
		group = arena_format(&analysis->arena, "%s, %s", group,
				     sample_key(analysis, sample, keys->items[i]));
	return group;
}

static const struct ktr_node *add_to_tree(struct ktr_profile *profile, struct stack_tree *tree,
					  const struct ktr_sample *sample, unsigned flags)
{
	struct arena *arena = &profile->analysis->arena;
	uint64_t limit = profile->analysis->model.options.depth;
	const struct ktr_stack *stack = sample->stack;
	struct ktr_node *node = &tree->root;

	if (flags & KTR_GROUPED)
		node = stack_tree_child(arena, tree, node, NULL, ktr_sample_group(profile, sample));
	for (size_t i = 0; i < stack->depth && (!limit || i < limit); i++) {
		const struct ktr_function *function =
			stack->frames[flags & KTR_INVERTED ? i : stack->depth - 1 - i];

		node = stack_tree_child(arena, tree, node, function,
					ktr_function_label(profile, function));
	}
	stack_tree_charge(node, sample);
	return node;
}

/*
 * Shares each entry's weight out over its dates, so that those add up to it exactly. They are many,
 * so the tree borrows the list. Doing it again, for another tree of these sums, changes nothing.
 */
static void date_tree(struct arena *arena, struct stack_tree *tree, const struct stack_sums *sums)
{
	struct sharing {
		const struct ktr_sample *sample;
		uint64_t whole, seen, given;
	} *entries = arena_alloc(arena, sums->entry_count * sizeof(*entries));

	tree->dates = sums->dates;
	tree->dates.list.count = 0;
	for (const struct stack_sums_entry *entry = sums->first; entry; entry = entry->next)
		entries[entry->number].sample = &entry->sample;
	array_each (date, &sums->dates.list)
		entries[date->sum].whole += date->amount;
	array_each (date, &sums->dates.list) {
		struct sharing *of = &entries[date->sum];
		struct accrual part = *date;

		if (!of->sample)
			continue;
		of->seen += date->amount;
		uint64_t due = of->sample->weight;
		uint64_t so_far =
			due == of->whole ? of->seen
			: of->seen == of->whole
				? due
				: MIN(due, (uint64_t)((long double)of->seen * due / of->whole));

		part.owner = of->sample->task->number;
		part.amount = MAX(so_far, of->given) - of->given;
		of->given += part.amount;
		struct accrual *place = &tree->dates.list.items[tree->dates.list.count++];

		*date = *place;
		*place = part;
	}
	arena_release(arena, entries, sums->entry_count * sizeof(*entries));
}

struct tree_notes {
	struct arena *arena;
	struct stack_tree *tree;
};

static void note_in_tree(void *context, const char *text)
{
	struct tree_notes *notes = context;

	*arena_push(notes->arena, &notes->tree->notes) = text;
}

const struct stack_tree *profile_tree(struct ktr_profile *profile, unsigned flags)
{
	struct arena *arena = &profile->analysis->arena;
	struct stack_tree *tree = arena_new(arena, struct stack_tree);

	tree->weight = profile->sums->weight;
	if (profile->analysis->results.is_ticks && tree->weight.type == KTR_DURATION)
		tree->weight.type = KTR_COUNT;
	tree->root.label = "all";
	while (profile->sums->scale.date && tree->dated.count < profile->sums->entry_count)
		arena_push(arena, &tree->dated);
	for (const struct stack_sums_entry *entry = profile->sums->first; entry;
	     entry = entry->next) {
		const struct ktr_node *node = add_to_tree(profile, tree, &entry->sample, flags);

		if (tree->dated.count)
			tree->dated.items[entry->number] = node;
	}
	if (HAVE_READER && tree->dated.count)
		date_tree(arena, tree, profile->sums);
	stack_tree_sort(arena, tree);
	if (profile->sums != &no_stack_sums)
		stack_sums_explain(profile->sums, note_in_tree, &(struct tree_notes){arena, tree});
	return tree;
}

const struct ktr_node *ktr_profile_tree(struct ktr_profile *profile, unsigned flags)
{
	return &profile_tree(profile, flags)->root;
}

const char *ktr_grouping(const struct ktr_run *run)
{
	return run->analysis->options.by;
}

bool ktr_wants_inverted(const struct ktr_run *run)
{
	return run->analysis->options.invert;
}

static bool is_called(const struct ktr_profile *profile, const struct ktr_function *function,
		      const char *name)
{
	return !strcmp(ktr_function_label(profile, function), name) ||
	       !strcmp(function->name, name);
}

/* A name may be copied from a table that has shortened it. */
static const char *as_glob(struct arena *arena, const char *name)
{
	for (const char *cut; (cut = strstr(name, "…"));)
		name = arena_format(arena, "%.*s*%s", (int)(cut - name), name, cut + strlen("…"));
	return name;
}

size_t ktr_profile_find(struct ktr_profile *profile, const char *name,
			const struct ktr_function *const **functions)
{
	struct arena *arena = &profile->analysis->arena;
	ARRAY(const struct ktr_function *) named = {0}, matching = {0};
	struct suggest suggest = {.wanted = name};
	struct map *seen = arena_map(arena);
	const char *glob = as_glob(arena, name);

	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(profile, sample));) {
		for (size_t i = 0; i < sample->stack->depth; i++) {
			const struct ktr_function *function = sample->stack->frames[i];

			if (map_get(seen, function->number))
				continue;
			arena_require(arena, map_put(seen, function->number, seen));
			if (is_called(profile, function, name))
				*arena_push(arena, &named) = function;
			else if (!fnmatch(glob, function->name, 0))
				*arena_push(arena, &matching) = function;
			else
				suggest_offer(&suggest, function->name);
		}
	}
	*functions = named.count ? named.items : matching.items;
	if (*functions)
		return named.count ? named.count : matching.count;
	(void)fail(arena->err, "no stack of the weight %s holds a function '%s'",
		   profile->sums->weight.name, name);
	suggest_hint(&suggest, arena->err);
	error_hint(arena->err,
		   "--profile lists the functions. Inlined ones need debug information.");
	arena_escape(arena);
}

void ktr_profile_columns(const struct ktr_profile *profile, struct ktr_column *columns)
{
	for (; columns->name && profile->sums->weight.type != KTR_DURATION; columns++) {
		if (columns->type != KTR_DURATION || !ends_with(columns->name, "_ns"))
			continue;
		columns->type = profile->sums->weight.type;
		columns->name =
			arena_intern(&profile->analysis->arena,
				     (struct bytes){columns->name, strlen(columns->name) - 3});
	}
}

void ktr_put_function(struct ktr_table *table, const struct ktr_function *function,
		      const char *otherwise)
{
	const struct ktr_function none = {otherwise, "", "", ""};
	char address[24];

	function = function ? function : &none;
	snprintf(address, sizeof(address), "0x%" PRIx64, function->address);
	ktr_put_text(table, function->name);
	ktr_put_text(table, *function->object ? function->object : NULL);
	ktr_put_text(table, *function->path ? function->path : NULL);
	ktr_put_text(table, *function->file ? function->file : NULL);
	ktr_put_number_if(table, function->line, function->line);
	ktr_put_text(table, function->address ? address : NULL);
}

void ktr_put_share(struct ktr_table *table, uint64_t part, uint64_t whole)
{
	ktr_put_number(table, part);
	ktr_put_real_if(table, whole, whole ? 100.0 * (double)part / (double)whole : 0);
}
