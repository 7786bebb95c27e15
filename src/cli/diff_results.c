#include "cli/diff_results.h"

#include "result/diff/copy.h"
#include "result/diff/show.h"

#define MOST_COMPLAINTS 10
/* A gate that lets such a row pass for noise should say so. */
#define LARGE_SHARE 0.1

__attribute__((noreturn)) static void refuse_unlike(struct diff *diff, const char *old,
						    const char *new)
{
	(void)fail(diff->arena.err,
		   "%s gives \"%s\", and %s \"%s\"\n"
		   "Record both in the same way, or name what to compare with --weight.",
		   diff->paths[OLD], old, diff->paths[NEW], new);
	arena_escape(&diff->arena);
}

static bool are_alike(const struct table *a, const struct table *b)
{
	bool is_alike = !strcmp(a->title, b->title) && a->columns.count == b->columns.count;

	for (size_t i = 0; is_alike && i < a->columns.count; i++)
		is_alike = !strcmp(a->columns.items[i].name, b->columns.items[i].name) &&
			   a->columns.items[i].type == b->columns.items[i].type;
	return is_alike;
}

static void apply_limit(struct diff *diff, const struct comparison *comparison)
{
	struct arena *arena = &diff->arena;
	const char *measure = comparison->tables[NEW]->columns.items[comparison->measure].name;
	size_t said = 0;

	array_each (entry, &comparison->pairs) {
		const struct row_pair *pair = *entry;
		bool stands = verdict_stands(pair->verdict);
		bool is_worth_a_word =
			stands || pair->verdict == VERDICT_UNSURE || pair->share >= LARGE_SHARE;

		if (!is_worth_a_word || !rose_over(comparison, pair, diff->limit))
			continue;
		diff->has_tripped |= stands;
		if (said++ >= MOST_COMPLAINTS)
			continue;
		struct change change = change_of(comparison, pair);

		*arena_push(arena, &diff->complaints) = arena_format(
			arena, "%s: %s: %s %s%s",
			stands ? arena_format(arena, "over %g%%", 100 * diff->limit) : "warning",
			name_of_pair(arena, comparison, pair), measure,
			change.old.value ? show_fraction(&change).text : "rose from nothing",
			stands ? "" : ", which these traces cannot tell from noise");
	}
}

static void add_note(struct diff *diff, struct section *section, const char *text)
{
	*arena_push(&diff->arena, &section->notes) = text;
}

static void sum_up(struct diff *diff, struct section *section, const struct comparison *comparison)
{
	size_t standing = 0, unsure = 0, count = comparison->pairs.count;

	array_each (pair, &comparison->pairs) {
		standing += verdict_stands((*pair)->verdict);
		unsure += (*pair)->verdict == VERDICT_UNSURE;
	}
	if (!count)
		return;
	add_note(diff, section,
		 arena_format(&diff->arena, "%s of %s row%s changed beyond noise%s.",
			      standing ? show_count(standing).text : "None", show_count(count).text,
			      plural(count),
			      unsure ? arena_format(&diff->arena,
						    "; for %s, the traces say too little",
						    show_count(unsure).text)
				     : ""));
	if (change_of(comparison, comparison->pairs.items[0]).scatter == SCATTER_UNKNOWN)
		add_note(diff, section,
			 arena_format(
				 &diff->arena,
				 "The trace does not show how %s scatters, so every change of %g%% "
				 "counts. --noise sets that.",
				 comparison->tables[NEW]->columns.items[comparison->measure].name,
				 100 * diff->drift));
}

static const struct section *section_of(const struct results *results, const struct table *wanted)
{
	array_each (section, &results->sections)
		array_each (table, &section->tables)
			if (*table == wanted)
				return section;
	return NULL;
}

static bool has_note(const struct section *section, const char *text)
{
	array_each (note, &section->notes)
		if (!strcmp(*note, text))
			return true;
	return false;
}

static void add_notes_of_traces(struct diff *diff, struct section *into,
				const struct comparison *comparison)
{
	const struct section *sections[SIDES];

	for (enum side side = OLD; side < SIDES; side++)
		sections[side] = section_of(&diff->runs[side], comparison->tables[side]);
	for (enum side side = OLD; side < SIDES; side++) {
		array_each (note, &sections[side]->notes) {
			bool is_shared = has_note(sections[side == OLD ? NEW : OLD], *note);

			if (!is_shared || side == OLD)
				add_note(diff, into,
					 arena_format(&diff->arena, "%s: %s",
						      is_shared ? "Both" : diff->paths[side],
						      *note));
		}
	}
}

static void add_comparison(struct diff *diff, const struct table *old, const struct table *new)
{
	struct arena *arena = &diff->arena;
	const struct analysis_options *options = &diff->views->options;
	struct comparison comparison = {{old, new}, options->sort, diff->drift};

	if (!are_alike(old, new))
		refuse_unlike(diff, old->title, new->title);
	compare_tables(arena, &comparison);
	struct section *section = arena_push(arena, &diff->results.sections);

	*arena_push(arena, &section->tables) =
		diff->is_for_people ? comparison_for_people(arena, &comparison, options->top,
							    diff->results.is_ticks)
				    : comparison_for_programs(arena, &comparison, options->top);
	sum_up(diff, section, &comparison);
	add_notes_of_traces(diff, section, &comparison);
	if (diff->has_limit)
		apply_limit(diff, &comparison);
}

__attribute__((noreturn)) static void refuse_tables(struct diff *diff)
{
	struct arena *arena = &diff->arena;
	const char *list = NULL;

	array_each (section, &diff->runs[NEW].sections)
		array_each (table, &section->tables)
			if (results_find_table(&diff->runs[OLD], (*table)->name))
				list = list ? arena_format(arena, "%s, %s", list, (*table)->name)
					    : (*table)->name;
	if (list)
		fail_usage(arena->err,
			   "--table: the traces do not both have a table '%s'\nThey have: %s.",
			   diff->views->table, list);
	else
		(void)fail(
			arena->err,
			"no analysis applies to both traces\n"
			"'ktr report --summary' shows what each holds. Record both in the same way.");
	arena_escape(arena);
}

static void compare_results(struct diff *diff)
{
	const char *only = diff->views->table;
	bool wants_one = !views_are_asked(diff->views);

	array_each (section, &diff->runs[NEW].sections) {
		array_each (table, &section->tables) {
			const struct table *old =
				results_find_table(&diff->runs[OLD], (*table)->name);
			bool is_wanted = only ? !strcmp((*table)->name, only)
					      : table == section->tables.items;

			if (old && is_wanted && !(wants_one && diff->results.sections.count))
				add_comparison(diff, old, *table);
		}
	}
	if (!diff->results.sections.count)
		refuse_tables(diff);
}

static void compare_pictures(struct diff *diff)
{
	const struct stack_tree *const *trees = diff->pictures;

	if (strcmp(trees[OLD]->weight.title, trees[NEW]->weight.title) != 0)
		refuse_unlike(diff, trees[OLD]->weight.title, trees[NEW]->weight.title);
	if (!trees[OLD]->root.total && !trees[NEW]->root.total) {
		(void)fail(diff->arena.err,
			   "there are no stacks to draw\nSelect more of the traces.");
		arena_escape(&diff->arena);
	}
	diff->trees = compare_trees(&diff->arena, trees, diff->drift);
}

int diff_take(struct diff *diff, enum side side, const struct analysis *analysis, struct error *err)
{
	diff->arena.err = err;
	if (setjmp(diff->arena.escape))
		return -1;
	diff->runs[side] = copy_for_comparison(&diff->arena, &analysis->results);
	array_each (warning, &analysis->results.warnings)
		*arena_push(&diff->arena, &diff->results.warnings) =
			arena_format(&diff->arena, "%s: %s", diff->paths[side], *warning);
	diff->pictures[side] = analysis->trees.count ? analysis->trees.items[0].tree : NULL;
	return 0;
}

int diff_make(struct diff *diff, struct error *err)
{
	diff->arena.err = err;
	diff->results.is_ticks = diff->runs[NEW].is_ticks;
	if (diff->runs[OLD].is_ticks != diff->results.is_ticks)
		return fail(
			err,
			"the clock of %s counts ticks, and the other's time\nRecord both with the same -C.",
			diff->paths[diff->results.is_ticks ? NEW : OLD]);
	if (setjmp(diff->arena.escape))
		return -1;
	compare_results(diff);
	if (diff->pictures[NEW])
		compare_pictures(diff);
	return 0;
}

void diff_free(struct diff *diff)
{
	arena_free(&diff->arena);
}
