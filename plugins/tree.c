/* The stack tree, from the outermost functions down, or with --invert from the innermost up. */
#include <ktr/plugin.h>
#include <string.h>

struct state {
	struct ktr_profile *profile;
};

static void start(struct ktr_run *run, void *context)
{
	((struct state *)context)->profile = ktr_profile_new(run, NULL);
}

static void finish(struct ktr_run *run, void *context)
{
	struct ktr_profile *profile = ((struct state *)context)->profile;
	const struct ktr_weight *weight = ktr_profile_weight(profile);
	bool is_inverted = ktr_wants_inverted(run);
	bool counts_calls = !is_inverted && !strcmp(weight->name, "calls");
	struct ktr_column columns[] = {
		{"total_ns", "TOTAL", KTR_DURATION},
		{"total_percent", "%", KTR_PERCENT},
		{"self_ns", "SELF", KTR_DURATION},
		{"calls", "CALLS", KTR_COUNT},
		{"depth", NULL, KTR_COUNT, KTR_HIDDEN | KTR_DETAIL},
		KTR_FUNCTION_COLUMNS(KTR_WIDE),
		{"label", "FUNCTION", KTR_TEXT, KTR_DETAIL},
		{0},
	};
	const struct ktr_node *root = ktr_profile_tree(
		profile, (is_inverted ? KTR_INVERTED : 0) | (ktr_grouping(run) ? KTR_GROUPED : 0));

	ktr_profile_columns(profile, columns);
	struct ktr_table *table = ktr_table_new(
		run, "tree",
		ktr_format(run, "%s, %s", weight->title,
			   is_inverted ? "each function above its callers" : "from the top down"),
		columns, NULL);

	for (const struct ktr_node *node = root; (node = ktr_node_next(node, true));) {
		const struct ktr_function *function = node->function;
		/* Inverted, all that is below an innermost function is that function's own. */
		bool is_innermost = function && !node->parent->function;

		ktr_put_share(table, node->total, root->total);
		ktr_put_number_if(table, !is_inverted || is_innermost,
				  is_inverted ? node->total : node->self);
		ktr_put_number_if(table, counts_calls && function, node->count);
		ktr_put_number(table, node->depth - 1);
		ktr_put_function(table, function, node->label);
		ktr_put_text(table, node->label);
		ktr_table_variance(table, node->squares);
		ktr_table_nest(table, node->depth - 1, node->total);
	}
}

KTR_PLUGIN(.name = "tree", .summary = "the tree of call stacks, top-down or inverted",
	   .record_with = "--profile", .state_size = sizeof(struct state), .start = start,
	   .finish = finish, .help = "the tree of call stacks, from the top down");
