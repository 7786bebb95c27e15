#include "result/stack_tree.h"

#include "base/util.h"

struct entry {
	struct ktr_node node;
	struct entry *same_hash;
};

struct ktr_node *stack_tree_child(struct arena *arena, struct stack_tree *tree,
				  struct ktr_node *parent, const struct ktr_function *function,
				  const char *label)
{
	uint64_t hash = (uintptr_t)parent + (uintptr_t)label * 0x9e3779b97f4a7c15ULL;

	if (!tree->children)
		tree->children = arena_map(arena);
	struct entry *head = map_get(tree->children, hash), *entry = head;

	while (entry && (entry->node.parent != parent || entry->node.label != label))
		entry = entry->same_hash;
	if (entry)
		return &entry->node;
	entry = arena_new(arena, struct entry);
	*entry = (struct entry){
		{function, label, parent, .sibling = parent->child, .depth = parent->depth + 1},
		head};
	arena_require(arena, map_put(tree->children, hash, entry));
	tree->depth = MAX(tree->depth, entry->node.depth);
	return parent->child = &entry->node;
}

void stack_tree_charge(struct ktr_node *node, const struct ktr_sample *sample)
{
	node->self += sample->weight;
	node->count += sample->count;
	for (; node; node = node->parent) {
		node->total += sample->weight;
		node->squares += sample->squares;
		node->off_cpu += sample->is_off_cpu ? sample->weight : 0;
	}
}

const struct ktr_node *ktr_node_next(const struct ktr_node *node, bool descends)
{
	if (descends && node->child)
		return node->child;
	while (node && !node->sibling)
		node = node->parent;
	return node ? node->sibling : NULL;
}

static int lighter_first(const void *left, const void *right)
{
	const struct ktr_node *a = *(struct ktr_node *const *)left;
	const struct ktr_node *b = *(struct ktr_node *const *)right;

	return a->total != b->total ? COMPARE(a->total, b->total) : strcmp(b->label, a->label);
}

void stack_tree_sort(struct arena *arena, struct stack_tree *tree)
{
	ARRAY(struct ktr_node *) children = {0};

	for (struct ktr_node *node = &tree->root; node;
	     node = (struct ktr_node *)ktr_node_next(node, true)) {
		children.count = 0;
		for (struct ktr_node *child = take(node->child); child; child = child->sibling)
			*arena_push(arena, &children) = child;
		array_sort(&children, lighter_first);
		array_each (child, &children) {
			(*child)->sibling = node->child;
			node->child = *child;
		}
	}
}
