#include "file/text/nesting.h"

void nesting_begin_run(const struct nesting *nesting, struct nesting_run *run, uint64_t place)
{
	const uint32_t *opened = map_get(&nesting->opened_before, place);

	run->place = place;
	run->base = opened ? *opened : 0;
	run->open.count = run->expected_depth = 0;
}

void nesting_check(struct nesting *nesting, struct nesting_run *run, const struct call *call)
{
	nesting->has_tabs |= call->columns.has_tabs;
	nesting->has_entries |= call->enters;
	if (call->columns.has_bar)
		*(call->columns.lacks_margin ? &nesting->wrong : &nesting->right) += 1;
	if (run->expected_depth && call->enters)
		*(call->columns.depth < run->expected_depth ? &nesting->wrong : &nesting->right) +=
			1;
	run->expected_depth = call->exits ? 0 : call->columns.depth + 1;
}

void nesting_judge(struct nesting *nesting)
{
	nesting->is_squeezed = nesting->has_tabs || nesting->wrong > nesting->right;
}

static bool close_unseen_call(struct nesting *nesting, struct nesting_run *run, bool is_survey)
{
	run->base -= !!run->base;
	/* With tracing_thresh there are only exits, and nothing tells which lie around which. */
	if (!is_survey || !nesting->has_entries)
		return true;
	uint32_t *opened = map_obtain(&nesting->opened_before, run->place, sizeof(*opened));

	if (opened)
		*opened = MIN(*opened + 1, MAX_GRAPH_DEPTH / 2);
	return opened;
}

bool nesting_count(struct nesting *nesting, struct nesting_run *run, uint64_t function,
		   bool is_survey, struct call *call)
{
	size_t count = run->open.count;

	/* So many are open only if their ends were filtered out. */
	if (count == MAX_GRAPH_DEPTH / 2 - 1)
		count = run->open.count = 0;
	if (call->enters) {
		call->columns.depth = run->base + count;
		return call->exits || array_add(&run->open, function);
	}
	if (!count && !close_unseen_call(nesting, run, is_survey))
		return false;
	while (count && function && run->open.items[count - 1] != function)
		count--;
	if (count)
		run->open.count = count - 1;
	call->columns.depth = run->base + run->open.count;
	return true;
}
