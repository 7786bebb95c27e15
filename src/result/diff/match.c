#include "result/diff/match.h"

#include <ctype.h>

/* Below this many digits, a number is more likely a flag or a size. */
#define SHORTEST_ADDRESS 6

/* A run of candidates that are one thing of one side. */
struct thing {
	struct candidate *first;
	size_t count;
	bool is_paired;
};

/* Numbers sort as numbers, so that namesakes are in the order of their lines. */
static int compare_within(const struct candidate *a, const struct candidate *b, size_t qualifiers)
{
	int order = COMPARE(a->group, b->group)
			    ?: a->name == b->name ? 0
						  : strcmp(a->name, b->name);

	for (size_t i = 0; !order && i < qualifiers; i++)
		if (a->qualifiers[i] != b->qualifiers[i])
			order = strverscmp(a->qualifiers[i], b->qualifiers[i]);
	return order;
}

static int in_order(const void *left, const void *right, void *qualifiers)
{
	const struct candidate *a = left, *b = right;

	return compare_within(a, b, *(const size_t *)qualifiers) ?: COMPARE(a->side, b->side);
}

static bool is_free(const struct thing *thing, enum side side)
{
	return !thing->is_paired && thing->first->side == side;
}

/* Unless both sides have as many left, there is no telling which is which. */
static void pair_in_order(struct thing *things, size_t count)
{
	size_t olds = 0, news = 0;

	for (size_t i = 0; i < count; i++) {
		olds += is_free(&things[i], OLD);
		news += is_free(&things[i], NEW);
	}
	if (olds != news)
		return;
	for (struct thing *before = things, *after = things; olds; olds--) {
		while (!is_free(before, OLD))
			before++;
		while (!is_free(after, NEW))
			after++;
		before->is_paired = after->is_paired = true;
		for (size_t i = 0; i < after->count; i++)
			after->first[i].pairing = before->first->pairing;
	}
}

static size_t end_of_run(const struct thing *things, size_t start, size_t count, size_t qualifiers)
{
	size_t end = start + 1;

	while (end < count && !compare_within(things[start].first, things[end].first, qualifiers))
		end++;
	return end;
}

/* By all their qualifiers at first, and then by ever fewer. */
static void pair_namesakes(struct thing *things, size_t count, size_t qualifier_count)
{
	for (size_t level = count > 2 ? qualifier_count + 1 : 1; level--;) {
		for (size_t start = 0, end; start < count; start = end) {
			end = end_of_run(things, start, count, level);
			pair_in_order(things + start, end - start);
		}
	}
}

void match_candidates(struct arena *arena, struct candidate *candidates, size_t count,
		      size_t qualifier_count)
{
	ARRAY(struct thing) things = {0};

	if (!count)
		return;
	qsort_r(candidates, count, sizeof(*candidates), in_order, &qualifier_count);
	for (size_t i = 0; i < count; i++) {
		if (!i || in_order(&candidates[i - 1], &candidates[i], &qualifier_count))
			arena_push(arena, &things)->first = &candidates[i];
		things.items[things.count - 1].count++;
		candidates[i].pairing = things.count - 1;
	}
	for (size_t start = 0, end; start < things.count; start = end) {
		end = end_of_run(things.items, start, things.count, 0);
		pair_namesakes(things.items + start, end - start, qualifier_count);
	}
	arena_drop(arena, &things);
}

void add_without_addresses(struct buffer *out, const char *text)
{
	for (const char *at = text; *at;) {
		bool may_start = at == text || (at[-1] != '+' && !isalnum((unsigned char)at[-1]));
		size_t digits =
			may_start && starts_with(at, "0x") ? strspn(at + 2, "0123456789abcdef") : 0;

		if (digits >= SHORTEST_ADDRESS) {
			buffer_add_text(out, "[address]");
			at += 2 + digits;
		} else {
			buffer_add_char(out, *at++);
		}
	}
}
