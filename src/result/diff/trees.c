#include "result/diff/trees.h"

#include <inttypes.h>

enum {
	OBJECT,
	SOURCE,
	LINE,
	ADDRESS,
	QUALIFIERS,
};

/* A label of one tree, and what stands for it in both. */
struct alias {
	const char *label;
	const struct ktr_function *function;
};

static struct candidate candidate_of(struct arena *arena, enum side side, struct alias *alias)
{
	static const struct ktr_function task = {"", "", "", ""};
	const struct ktr_function *function = alias->function ?: &task;
	const char **qualifiers = arena_alloc(arena, QUALIFIERS * sizeof(*qualifiers));
	CLEANUP(buffer_free) struct buffer name = {0};

	buffer_add_char(&name, alias->function ? 'f' : 't');
	add_without_addresses(&name, alias->function ? function->name : alias->label);
	qualifiers[OBJECT] = function->object;
	qualifiers[SOURCE] = function->file;
	qualifiers[LINE] = arena_format(arena, "%u", function->line);
	qualifiers[ADDRESS] = arena_format(arena, "%" PRIu64, function->address);
	arena_require(arena, !name.failed);
	return (struct candidate){side, 0, arena_intern(arena, buffer_bytes(&name)), qualifiers,
				  alias};
}

/* A task may have the name of a function. */
static uint64_t key_of(const struct ktr_node *node)
{
	return (uintptr_t)node->label + !node->function;
}

/* A function's label may differ between the trees, with its line or with its namesakes. */
static void find_aliases(struct arena *arena, const struct stack_tree *const trees[SIDES],
			 struct map *aliases[SIDES])
{
	ARRAY(struct candidate) candidates = {0};

	for (enum side side = OLD; side < SIDES; side++) {
		aliases[side] = arena_map(arena);
		for (const struct ktr_node *node = &trees[side]->root;
		     (node = ktr_node_next(node, true));) {
			struct alias *alias =
				arena_map_at(arena, aliases[side], key_of(node), sizeof(*alias));

			if (alias->label)
				continue;
			*alias = (struct alias){node->label, node->function};
			*arena_push(arena, &candidates) = candidate_of(arena, side, alias);
		}
	}
	match_candidates(arena, candidates.items, candidates.count, QUALIFIERS);
	struct alias *chosen = arena_alloc(arena, candidates.count * sizeof(*chosen));

	array_each (candidate, &candidates)
		if (candidate->side == NEW || !chosen[candidate->pairing].label)
			chosen[candidate->pairing] = *(struct alias *)candidate->subject;
	array_each (candidate, &candidates)
		*(struct alias *)candidate->subject = chosen[candidate->pairing];
}

static void add_tree(struct arena *arena, struct tree_comparison *into,
		     const struct stack_tree *tree, enum side side, const struct map *aliases)
{
	/* By depth: what the latest node there became. */
	struct ktr_node **path = arena_alloc(arena, (tree->depth + 1) * sizeof(struct ktr_node *));

	for (const struct ktr_node *node = &tree->root; node; node = ktr_node_next(node, true)) {
		const struct alias *alias = node->depth ? map_get(aliases, key_of(node)) : NULL;
		struct ktr_node *own = path[node->depth] =
			alias ? stack_tree_child(arena, &into->tree, path[node->depth - 1],
						 alias->function, alias->label)
			      : &into->tree.root;
		struct node_change *change =
			arena_map_at(arena, into->changes, (uintptr_t)own, sizeof(*change));
		struct figure *figure = side == OLD ? &change->change.old : &change->change.new;

		figure->is_present = true;
		figure->value += node->total;
		figure->variance += node->squares;
		change->selves[side] += node->self;
		change->change.scatter = SCATTER_OF_SUM;
		change->change.share =
			MAX(change->change.share,
			    (double)figure->value / (double)MAX(tree->root.total, 1));
	}
}

const struct tree_comparison *
compare_trees(struct arena *arena, const struct stack_tree *const trees[SIDES], double drift)
{
	struct tree_comparison *made = arena_new(arena, struct tree_comparison);
	struct map *aliases[SIDES];
	size_t weighty = 0;

	*made = (struct tree_comparison){{trees[NEW]->weight, {.label = trees[NEW]->root.label}},
					 arena_map(arena)};
	find_aliases(arena, trees, aliases);
	for (enum side side = OLD; side < SIDES; side++) {
		add_tree(arena, made, trees[side], side, aliases[side]);
		array_each (note, &trees[side]->notes)
			*arena_push(arena, &made->tree.notes) =
				arena_format(arena, "%s: %s", side == OLD ? "OLD" : "NEW", *note);
	}
	map_each (slot, made->changes)
		weighty += ((struct node_change *)slot->value)->change.share >= LEAST_SHARE;
	struct noise_rule rule = noise_rule(drift, weighty);

	for (struct ktr_node *node = &made->tree.root; node;
	     node = (struct ktr_node *)ktr_node_next(node, true)) {
		struct node_change *change = map_get(made->changes, (uintptr_t)node);

		change->verdict = judge_change(&rule, &change->change);
		stack_tree_charge(node, &(struct ktr_sample){.weight = MAX(change->selves[OLD],
									   change->selves[NEW])});
	}
	stack_tree_sort(arena, &made->tree);
	return made;
}
