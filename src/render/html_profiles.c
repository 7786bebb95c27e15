/* The HTML report's flame graphs, and the callers and callees of their functions. */
#include "render/flame_paint.h"
#include "render/html_data.h"
#include "render/json.h"
#include "result/relations.h"

/* Shared between the weights. */
#define MOST_NODES 75000
#define MOST_FUNCTIONS 15000
#define MOST_RELATIONS 40000
#define MOST_DATES 150000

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

/* Returns each drawn node's number, by its address. */
static struct map *add_nodes(struct page *page, const struct stack_tree *tree)
{
	struct map *numbers = arena_map(&page->arena);
	uint64_t threshold = threshold_for(page, tree, share_of(page, MOST_NODES));
	struct buffer *out = &page->json;

	json_unsigned(out, "threshold", threshold);
	json_open(out, "nodes", '[');
	for (const struct ktr_node *node = &tree->root; node;
	     node = ktr_node_next(node, node->total > threshold)) {
		if (node->total <= threshold)
			continue;
		uint32_t number = numbers->count;

		*(uint32_t *)arena_map_add(&page->arena, numbers, (uintptr_t)node, sizeof(number)) =
			number;
		json_open(out, NULL, '[');
		json_unsigned(out, NULL, node->depth);
		page_add_name(page, node->label);
		json_unsigned(out, NULL, frame_kind_of(node->function));
		json_unsigned(out, NULL, node->total);
		json_unsigned(out, NULL, node->self);
		json_unsigned(out, NULL, node->off_cpu);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ']');
	return numbers;
}

/* Twice the number of the node, or else one more than twice that of its nearest drawn caller. */
static uint32_t drawn_place(const struct map *numbers, const struct ktr_node *node)
{
	for (const struct ktr_node *at = node;; at = at->parent) {
		const uint32_t *number = map_get(numbers, (uintptr_t)at);

		if (number)
			return 2 * *number + (at != node);
	}
}

static int by_amount(const void *left, const void *right)
{
	const struct accrual *a = left, *b = right;

	return COMPARE(b->amount, a->amount)
		       ?: COMPARE(map_pair(a->sum, a->owner), map_pair(b->sum, b->owner));
}

/* With these, the script makes the graph of any threads and range. Returns how many it wrote. */
static size_t add_dates(struct page *page, const struct stack_tree *tree, const struct map *numbers,
			size_t most)
{
	uint64_t origin = page->report->overview->list.origin;
	struct buffer *out = &page->json;
	struct accruals dates = {0};

	array_each (date, &tree->dates.list) {
		struct accrual *copy = arena_push(&page->arena, &dates.list);

		*copy = *date;
		copy->sum = drawn_place(numbers, tree->dated.items[date->sum]);
	}
	accruals_fit(&dates, most);
	if (dates.list.count > most) {
		array_sort(&dates.list, by_amount);
		dates.list.count = most;
	}
	json_open(out, "dates", '[');
	array_each (date, &dates.list) {
		json_open(out, NULL, '[');
		json_unsigned(out, NULL, date->sum);
		json_unsigned(out, NULL, date->owner);
		json_signed(out, NULL, (int64_t)(date->start - origin));
		json_unsigned(out, NULL, date->end - date->start);
		json_unsigned(out, NULL, date->amount);
		buffer_add_text(out, date->is_merged ? ",1]" : "]");
	}
	buffer_add_char(out, ']');
	size_t written = dates.list.count;

	arena_drop(&page->arena, &dates.list);
	return written;
}

static void add_function(struct page *page, const struct related_function *related)
{
	const struct ktr_function *function = related->function;
	struct buffer *out = &page->json;

	json_open(out, NULL, '[');
	page_add_name(page, related->label);
	json_unsigned(out, NULL, frame_kind_of(function));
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

/* Returns how many dates it wrote. */
static size_t add_profile(struct page *page, const struct stack_tree *tree, size_t most_dates)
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
	size_t dates = add_dates(page, tree, add_nodes(page, tree), most_dates);

	json_unsigned(out, "functionCount", relations.functions.count);
	json_open(out, "functions", '[');
	for (size_t i = 0; i < functions; i++)
		add_function(page, relations.functions.items[i]);
	buffer_add_char(out, ']');
	add_relations(page, "callers", &relations.callers, functions);
	add_relations(page, "callees", &relations.callees, functions);
	buffer_add_char(out, '}');
	return dates;
}

/* Those of the SVG, in the order of enum paint. */
static void add_paints(struct buffer *out)
{
	json_open(out, "paints", '[');
	for (enum paint paint = 0; paint <= PAINT_NO_CODE; paint++) {
		struct colour from = paint_shade(paint, 0), to = paint_shade(paint, 1);

		json_open(out, NULL, '{');
		json_text(out, "meaning", paint_meaning(paint));
		buffer_printf(out, ",\"from\":[%d,%d,%d],\"to\":[%d,%d,%d]}", from.red, from.green,
			      from.blue, to.red, to.green, to.blue);
	}
	buffer_add_char(out, ']');
}

void page_add_profiles(struct page *page)
{
	size_t count = page->report->tree_count, dates_left = page_budget(page, MOST_DATES);

	add_paints(&page->json);
	json_open(&page->json, "profiles", '[');
	for (size_t i = 0; i < count; i++)
		dates_left -= add_profile(page, page->report->trees[i], dates_left / (count - i));
	buffer_add_char(&page->json, ']');
}
