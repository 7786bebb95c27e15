#include "result/relations.h"

#include "base/util.h"

struct step {
	struct related_function *function; /* NULL for the root and for a task */
	uint32_t outer;                    /* the depth of its next frame further out, or 0 */
};

struct walk {
	struct arena *arena;
	struct relations found;
	struct map *functions, *callers, *callees;
	ARRAY(struct step) path; /* by depth */
};

static struct related_function *function_of(struct walk *walk, const struct ktr_node *node)
{
	struct related_function *function = arena_map_at(walk->arena, walk->functions,
							 (uintptr_t)node->label, sizeof(*function));

	if (!function->label) {
		*function = (struct related_function){node->function, node->label,
						      .rank = walk->found.functions.count};
		*arena_push(walk->arena, &walk->found.functions) = function;
	}
	return function;
}

static struct relation *relation_of(struct walk *walk, bool is_caller,
				    const struct related_function *of,
				    const struct related_function *other)
{
	struct relation *relation = arena_map_at(
		walk->arena, is_caller ? walk->callers : walk->callees,
		map_pair(of->rank, other ? other->rank : UINT32_MAX), sizeof(*relation));

	if (!relation->of) {
		*relation = (struct relation){of, other};
		*arena_push(walk->arena, is_caller ? &walk->found.callers : &walk->found.callees) =
			relation;
	}
	return relation;
}

static void climb_to(struct walk *walk, size_t depth)
{
	while (walk->path.count > depth) {
		const struct step *step = &walk->path.items[--walk->path.count];

		if (step->function)
			step->function->innermost = step->outer;
	}
}

static void visit(struct walk *walk, const struct ktr_node *node)
{
	struct related_function *function = node->function ? function_of(walk, node) : NULL;

	climb_to(walk, node->depth);
	*arena_push(walk->arena, &walk->path) =
		(struct step){function, function ? function->innermost : 0};
	if (!function)
		return;
	const struct step *path = walk->path.items;
	const struct related_function *caller = path[node->depth - 1].function;

	function->self += node->self;
	function->count += node->count;
	if (caller)
		relation_of(walk, false, caller, function)->weight += node->total;
	if (function->innermost) {
		/* The frame further out was taken for the innermost, and here it is not. */
		relation_of(walk, false, function, path[function->innermost + 1].function)
			->weight -= node->total;
	} else {
		function->total += node->total;
		relation_of(walk, true, function, caller)->weight += node->total;
	}
	function->innermost = node->depth;
}

static int by_total(const void *left, const void *right)
{
	const struct related_function *const *a = left, *const *b = right;

	return (*a)->total != (*b)->total ? COMPARE((*b)->total, (*a)->total)
					  : COMPARE((*a)->rank, (*b)->rank);
}

static int by_weight(const void *left, const void *right)
{
	const struct relation *const *a = left, *const *b = right;

	return COMPARE((*b)->weight, (*a)->weight);
}

struct relations relations_of(struct arena *arena, const struct stack_tree *tree)
{
	struct walk walk = {arena, .functions = arena_map(arena), .callers = arena_map(arena),
			    .callees = arena_map(arena)};

	for (const struct ktr_node *node = &tree->root; node; node = ktr_node_next(node, true))
		visit(&walk, node);
	array_sort(&walk.found.functions, by_total);
	for (size_t i = 0; i < walk.found.functions.count; i++)
		walk.found.functions.items[i]->rank = i;
	array_sort(&walk.found.callers, by_weight);
	array_sort(&walk.found.callees, by_weight);
	return walk.found;
}
