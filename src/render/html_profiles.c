/* The HTML report's flame graphs, and the callers and callees of their functions. */
#include "render/html_data.h"
#include "render/json.h"
#include "result/relations.h"

/* Shared between the weights. */
#define MOST_NODES 75000
#define MOST_FUNCTIONS 15000
#define MOST_RELATIONS 40000

enum frame_kind {
	FRAME_GROUP,
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_REMARK,
};

static enum frame_kind kind_of(const struct ktr_function *function)
{
	return !function             ? FRAME_GROUP
	       : !*function->object  ? FRAME_REMARK
	       : function->in_kernel ? FRAME_KERNEL
				     : FRAME_USER;
}

static size_t share_of(const struct page *page, size_t most)
{
	return page_budget(page, most) / page->report->tree_count;
}

static int descending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The total that no more than `most` nodes exceed. */
static uint64_t threshold_for(struct page *page, const struct stack_tree *tree, size_t most)
{
	ARRAY(uint64_t) totals = {0};

	for (const struct ktr_node *node = &tree->root; node; node = ktr_node_next(node, true))
		*arena_push(&page->arena, &totals) = node->total;
	if (totals.count <= most)
		return 0;
	array_sort(&totals, descending);
	return MIN(totals.items[most], tree->root.total - 1);
}

static void add_nodes(struct page *page, const struct stack_tree *tree)
{
	uint64_t threshold = threshold_for(page, tree, share_of(page, MOST_NODES));
	struct buffer *out = &page->json;

	json_unsigned(out, "threshold", threshold);
	json_open(out, "nodes", '[');
	for (const struct ktr_node *node = &tree->root; node;
	     node = ktr_node_next(node, node->total > threshold)) {
		if (node->total <= threshold)
			continue;
		json_open(out, NULL, '[');
		json_unsigned(out, NULL, node->depth);
		page_add_name(page, node->label);
		json_unsigned(out, NULL, kind_of(node->function));
		json_unsigned(out, NULL, node->total);
		json_unsigned(out, NULL, node->self);
		json_unsigned(out, NULL, node->off_cpu);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ']');
}

static void add_function(struct page *page, const struct related_function *related)
{
	const struct ktr_function *function = related->function;
	struct buffer *out = &page->json;

	json_open(out, NULL, '[');
	page_add_name(page, related->label);
	json_unsigned(out, NULL, kind_of(function));
	json_unsigned(out, NULL, related->total);
	json_unsigned(out, NULL, related->self);
	json_unsigned(out, NULL, related->count);
	page_add_name(page, function->object);
	page_add_name(page, function->file);
	json_unsigned(out, NULL, function->line);
	buffer_add_char(out, ']');
}

static void add_relations(struct page *page, const char *key, const struct relation_list *list,
			  size_t functions)
{
	size_t left = share_of(page, MOST_RELATIONS);
	struct buffer *out = &page->json;

	json_open(out, key, '[');
	for (size_t i = 0; i < list->count && left && list->items[i]->weight; i++) {
		const struct relation *relation = list->items[i];

		if (relation->of->rank >= functions ||
		    (relation->other && relation->other->rank >= functions))
			continue;
		json_open(out, NULL, '[');
		json_unsigned(out, NULL, relation->of->rank);
		json_signed(out, NULL, relation->other ? (int64_t)relation->other->rank : -1);
		json_unsigned(out, NULL, relation->weight);
		buffer_add_char(out, ']');
		left--;
	}
	buffer_add_char(out, ']');
}

static void add_profile(struct page *page, const struct stack_tree *tree)
{
	struct relations relations = relations_of(&page->arena, tree);
	size_t functions = MIN(relations.functions.count, share_of(page, MOST_FUNCTIONS));
	struct buffer *out = &page->json;

	json_open(out, NULL, '{');
	json_text(out, "name", tree->weight.name);
	json_text(out, "title", tree->weight.title);
	json_text(out, "counts", tree->weight.counts);
	json_text(out, "type",
		  tree->weight.type == KTR_DURATION ? "duration"
		  : tree->weight.type == KTR_BYTES  ? "bytes"
						    : "count");
	json_open(out, "notes", '[');
	array_each (note, &tree->notes)
		json_text(out, NULL, *note);
	buffer_add_char(out, ']');
	add_nodes(page, tree);
	json_unsigned(out, "functionCount", relations.functions.count);
	json_open(out, "functions", '[');
	for (size_t i = 0; i < functions; i++)
		add_function(page, relations.functions.items[i]);
	buffer_add_char(out, ']');
	add_relations(page, "callers", &relations.callers, functions);
	add_relations(page, "callees", &relations.callees, functions);
	buffer_add_char(out, '}');
}

void page_add_profiles(struct page *page)
{
	json_open(&page->json, "profiles", '[');
	for (size_t i = 0; i < page->report->tree_count; i++)
		add_profile(page, page->report->trees[i]);
	buffer_add_char(&page->json, ']');
}
