/* The trees of causes as tables, cut down to what can be read at a glance. */
#include "model/stacks/stacks.h"
#include "views/why/findings.h"

#define SMALLEST_SHARE_OF_CALLEE 10 /* of a sampled function */
#define MOST_SIBLINGS 5

struct filling {
	struct ktr_run *run;
	struct ktr_table *table;
	uint64_t number, whole_ns;
	uint64_t negligible_ns; /* people are spared smaller sums below the top */
	bool is_for_people;
	const struct contrast *contrast;
};

struct cause_row {
	uint32_t depth;
	const char *cause, *detail, *line;
	uint64_t ns, count;
	const struct ktr_task *task;
	const struct branch *branch;   /* NULL for several */
	const struct awakening *woken; /* of a sleep; else NULL */
	uint64_t retransmits;
};

static bool deserves_row(const struct filling *filling, const struct branch *branch, uint64_t ns)
{
	bool is_callee = branch->is.parent->is.role == ROLE_SAMPLE;

	return ns &&
	       ns >= filling->whole_ns / (is_callee ? SMALLEST_SHARE_OF_CALLEE : SMALLEST_SHARE);
}

static void put_stack(struct ktr_table *table, const struct branch *branch)
{
	if (branch && branch->longest.is.stack)
		ktr_put_stack(table, branch->longest.is.stack);
	else
		ktr_put_null(table);
}

/* Text prints it right below the sleeper's, so there it starts with a line of its own. */
static void put_waker_stack(const struct filling *filling, const struct ktr_stack *stack)
{
	struct model *model = filling->run->model;

	if (!stack)
		ktr_put_null(filling->table);
	else if (filling->is_for_people)
		ktr_put_stack(filling->table,
			      stack_within(model, stack_of_remark(model, "[woken from]"), stack));
	else
		ktr_put_stack(filling->table, stack);
}

static void put_cause(const struct filling *filling, struct cause_row row)
{
	struct ktr_table *table = filling->table;
	const struct branch_key *is = row.branch ? &row.branch->is : &(struct branch_key){0};
	const struct awakening *woken = row.woken ?: &(struct awakening){0};

	ktr_put_number(table, filling->number);
	ktr_table_nest(table, row.depth, row.ns);
	ktr_put_number(table, row.depth);
	ktr_put_text(table, row.cause);
	ktr_put_text(table, row.detail);
	ktr_put_share(table, row.ns, filling->whole_ns);
	ktr_put_number(table, row.count);
	ktr_put_number_if(table, row.task, row.task ? ktr_task_pid(row.task) : 0);
	ktr_put_text(table, row.task ? ktr_task_comm(row.task) : NULL);
	ktr_put_number_if(table, is->other, is->other ? ktr_task_pid(is->other) : 0);
	ktr_put_number_if(table, is_rival(is) && is->priority != KTR_NO_PRIORITY, is->priority);
	ktr_put_number(table, is->role == ROLE_SAMPLE);
	put_stack(table, row.branch);
	ktr_put_text(table, row.line);
	put_waker_stack(filling, woken->stack);
	ktr_put_text(table, woken->peer);
	ktr_put_number_if(table, row.retransmits, row.retransmits);
}

static void put_children(const struct filling *filling, const struct branch *parent,
			 uint32_t depth);

/* Rows below it would only say that it is in no further function, or that nothing put it off. */
static bool is_nearly_all_its_own(const struct filling *filling, const struct branch *branch)
{
	const struct branch *const *parts = (const struct branch *const *)branch->children.items;

	return branch->children.count > 1 &&
	       (parts[0]->is.role == ROLE_SAMPLE ||
		(parts[0]->is.role == ROLE_PART && parts[0]->is.cause == CAUSE_BLOCKED)) &&
	       !*parts[0]->is.text && !deserves_row(filling, parts[1], parts[1]->ns[0]);
}

static void put_branch(const struct filling *filling, const struct branch *branch, uint32_t depth,
		       bool with_children)
{
	struct ktr_run *run = filling->run;
	struct wording wording = wording_of(run, branch, with_children);
	const struct ktr_task *task = branch->is.task;
	const char *line = wording.line;
	bool is_sleep = branch->is.cause == CAUSE_BLOCKED && branch->is.role == ROLE_STATE;

	if (depth && task && branch->is.role == ROLE_STATE)
		line = ktr_format(run, "%s %s", words_for_task(run, task), line);
	if ((is_sleep || branch->is.cause == CAUSE_THROTTLED) && branch->count[0] > 1)
		line = ktr_format(run, "%s (%s times)", line, show_count(branch->count[0]).text);
	put_cause(filling, (struct cause_row){depth, cause_name(shown_cause(&branch->is)),
					      wording.detail, line, branch->ns[0], branch->count[0],
					      task, is_sleep ? branch : wording.last,
					      is_sleep ? &branch->longest.woken : NULL,
					      is_sleep ? branch->retransmits : 0});
	if (with_children && !is_nearly_all_its_own(filling, wording.last))
		put_children(filling, wording.last, depth + 1);
}

/* Branches that are too small for rows of their own. */
struct rest {
	const struct branch *first;
	uint64_t members, ns, count;
	bool is_mixed;
};

static void put_rest(const struct filling *filling, const struct rest *rest, uint32_t depth)
{
	if (depth && rest->ns < filling->negligible_ns)
		return;
	if (rest->members == 1)
		put_branch(filling, rest->first, depth, false);
	if (rest->members <= 1)
		return;
	const char *cause = rest->is_mixed ? "other" : cause_name(shown_cause(&rest->first->is));
	const char *detail =
		ktr_format(filling->run, "%s smaller causes", show_count(rest->members).text);

	put_cause(filling,
		  (struct cause_row){depth, cause, detail,
				     depth ? detail
					   : ktr_format(filling->run, "%s: %s", cause, detail),
				     rest->ns, rest->count, rest->first->is.task});
}

static int largest_rest_first(const void *left, const void *right)
{
	return COMPARE(((const struct rest *)right)->ns, ((const struct rest *)left)->ns);
}

/* At the top, each cause keeps its own sum. */
static void put_children(const struct filling *filling, const struct branch *parent, uint32_t depth)
{
	struct rest rests[CAUSES] = {0};
	size_t shown = 0;

	array_each (entry, &parent->children) {
		const struct branch *child = *entry;
		struct rest *rest = &rests[depth ? 0 : shown_cause(&child->is)];

		if (shown < MOST_SIBLINGS && deserves_row(filling, child, child->ns[0])) {
			put_branch(filling, child, depth, true);
			shown++;
			continue;
		}
		rest->first = rest->first ? rest->first : child;
		rest->is_mixed |= shown_cause(&child->is) != shown_cause(&rest->first->is);
		rest->members++;
		rest->ns += child->ns[0];
		rest->count += child->count[0];
	}
	qsort(rests, CAUSES, sizeof(*rests), largest_rest_first);
	/* Below the top, a lone sum would only repeat its parent. */
	for (size_t i = 0; i < CAUSES && (shown || !depth); i++)
		put_rest(filling, &rests[i], depth);
}

static struct ktr_table *new_causes(struct ktr_run *run, const struct why *why, const char *title)
{
	bool has_several = why->findings->cases.count > 1 && !why->question.table_for_each;
	const struct ktr_column columns[] = {
		{"case", "CASE", KTR_INTEGER, has_several ? KTR_ONCE : KTR_HIDDEN},
		{"depth", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"cause", NULL, KTR_TEXT, KTR_HIDDEN},
		{"detail", NULL, KTR_TEXT, KTR_HIDDEN},
		{"duration_ns", "TIME", KTR_DURATION},
		{"percent", "SHARE", KTR_PERCENT},
		{"count", NULL, KTR_COUNT, KTR_HIDDEN},
		{"pid", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"comm", NULL, KTR_TEXT, KTR_HIDDEN},
		{"other_pid", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"other_priority", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"estimated", NULL, KTR_FLAG, KTR_HIDDEN},
		{"stack", NULL, KTR_STACK, why->question.stacks ? 0 : KTR_HIDDEN},
		{"text", "CAUSE", KTR_TEXT},
		{"waker_stack", NULL, KTR_STACK, why->question.stacks ? 0 : KTR_HIDDEN},
		{"peer", NULL, KTR_TEXT, KTR_HIDDEN},
		{"retransmits", NULL, KTR_COUNT, KTR_HIDDEN},
		{0},
	};

	return ktr_table_new(run, "causes", title, columns, NULL);
}

static void make_causes(struct ktr_run *run, const struct why *why)
{
	struct filling filling = {run, .is_for_people = why->question.table_for_each};

	array_each (one, &why->findings->cases) {
		if (why->question.table_for_each)
			filling.table = new_causes(run, why, wording_sentence(run, one));
		else if (!filling.table)
			filling.table = new_causes(run, why, "Causes");
		filling.number++;
		filling.whole_ns = one->whole_ns;
		filling.negligible_ns = why->question.table_for_each ? filling.whole_ns / 100 : 0;
		put_children(&filling, &one->root, 0);
		ktr_table_fix_limit(filling.table, 0);
	}
}

static void make_span(struct ktr_run *run, const struct findings *findings)
{
	static const struct ktr_column columns[] = {
		{"case", "CASE", KTR_INTEGER},    {"span_ns", "TIME", KTR_DURATION},
		{"start_ns", "AT", KTR_TIME},     {"kind", "KIND", KTR_TEXT},
		{"name", "NAME", KTR_TEXT},       {"pid", "PID", KTR_INTEGER},
		{"comm", "COMM", KTR_TEXT},       {"cpu", "CPU", KTR_INTEGER},
		{"summary", "SUMMARY", KTR_TEXT}, {0},
	};
	struct ktr_table *table = ktr_table_new(run, "span", "Spans", columns, NULL);

	array_each (one, &findings->cases) {
		ktr_put_number(table, one - findings->cases.items + 1);
		ktr_put_number(table, one->end - one->start);
		ktr_put_number(table, one->start);
		ktr_put_text(table, one->kind);
		ktr_put_text(table, one->name);
		ktr_put_number(table, ktr_task_pid(one->task));
		ktr_put_text(table, ktr_task_comm(one->task));
		ktr_put_number_if(table, one->name, one->cpu);
		ktr_put_text(table, wording_sentence(run, one));
	}
	ktr_table_fix_limit(table, 0);
}

static uint64_t mean_of(const struct contrast *contrast, const struct branch *branch,
			enum group group)
{
	return branch->ns[group] / contrast->members[group];
}

static uint64_t extra_of(const struct contrast *contrast, const struct branch *branch)
{
	uint64_t slow = mean_of(contrast, branch, GROUP_SLOW);

	return slow - MIN(slow, mean_of(contrast, branch, GROUP_TYPICAL));
}

static int most_extra_first(const void *left, const void *right, void *contrast)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;
	int order = COMPARE(extra_of(contrast, b), extra_of(contrast, a));

	return order ? order : COMPARE(a->is.cause, b->is.cause);
}

/* Every cause, and below each what adds most to the slow spans. */
static void put_differences(const struct filling *filling, const struct branch *parent,
			    uint32_t depth)
{
	const struct contrast *contrast = filling->contrast;
	struct ktr_table *table = filling->table;

	if (parent->children.count)
		qsort_r(parent->children.items, parent->children.count, sizeof(struct branch *),
			most_extra_first, (void *)contrast);
	for (size_t i = 0; i < parent->children.count; i++) {
		const struct branch *branch = parent->children.items[i];
		struct wording wording = wording_of(filling->run, branch, true);
		uint64_t extra = extra_of(contrast, branch);

		if (depth && (i == MOST_SIBLINGS || !deserves_row(filling, branch, extra)))
			break;
		ktr_put_number(table, depth);
		ktr_table_nest(table, depth, extra);
		ktr_put_text(table, cause_name(shown_cause(&branch->is)));
		ktr_put_text(table, wording.detail);
		ktr_put_number(table, mean_of(contrast, branch, GROUP_SLOW));
		ktr_put_number(table, mean_of(contrast, branch, GROUP_TYPICAL));
		ktr_put_number_if(table, extra, extra);
		put_stack(table, wording.last);
		ktr_put_text(table, wording.line);
		put_differences(filling, wording.last, depth + 1);
	}
}

static void make_contrast(struct ktr_run *run, const struct why *why)
{
	const struct contrast *contrast = &why->findings->contrast;
	const struct ktr_column columns[] = {
		{"depth", NULL, KTR_INTEGER, KTR_HIDDEN},
		{"cause", NULL, KTR_TEXT, KTR_HIDDEN},
		{"detail", NULL, KTR_TEXT, KTR_HIDDEN},
		{"slow_ns", "SLOW", KTR_DURATION},
		{"typical_ns", "TYPICAL", KTR_DURATION},
		{"extra_ns", "EXTRA", KTR_DURATION},
		{"stack", NULL, KTR_STACK, why->question.stacks ? 0 : KTR_HIDDEN},
		{"text", "CAUSE", KTR_TEXT},
		{0},
	};
	bool has_both = contrast->members[GROUP_SLOW] && contrast->members[GROUP_TYPICAL];
	const char *title =
		!has_both
			? "The slowest against the typical"
			: ktr_format(
				  run,
				  "The slowest %s of %s against typical ones: %s and %s on average",
				  show_count(contrast->members[GROUP_SLOW]).text,
				  show_count(contrast->count).text,
				  ktr_show_duration(run,
						    mean_of(contrast, &contrast->root, GROUP_SLOW)),
				  ktr_show_duration(
					  run, mean_of(contrast, &contrast->root, GROUP_TYPICAL)));
	struct filling filling = {run, ktr_table_new(run, "contrast", title, columns, NULL),
				  .contrast = contrast};

	if (has_both) {
		filling.whole_ns = extra_of(contrast, &contrast->root);
		put_differences(&filling, &contrast->root, 0);
		ktr_table_fix_limit(filling.table, 0);
	} else if (contrast->count > 1) {
		ktr_note(
			run,
			"There are %s such spans, with a median of %s: too few or too alike to compare.",
			show_count(contrast->count).text,
			ktr_show_duration(run, contrast->median_ns));
	}
}

static void note_gaps(struct ktr_run *run, const struct findings *findings)
{
	static const char *const parts[][2] = {
		{"sched:sched_wak*", "wakeups"},
		{"irq*,ipi", "interrupts"},
		{"ktr:stack,ftrace:kernel_stack", "stacks"},
		{"ktr:sample", "samples"},
		{"lock,sys_enter_futex*,raw_syscalls", "lock events"},
		{"block", "block events"},
		{"net:netif_rx", "packets"},
		{"vmscan", "reclaim"},
	};
	const char *list = NULL;

	for (size_t i = 0; findings->trace.has_switches && i < COUNT_OF(parts); i++)
		if (!trace_has(run->model, parts[i][0], true))
			list = list ? ktr_format(run, "%s, %s", list, parts[i][1]) : parts[i][1];
	if (list)
		ktr_note(run, "Not in this trace: %s. 'ktr record --why' records them.", list);
	if (ktr_event_count(run, "ktr_*:cgroup_*throttle") &&
	    strcmp(meta_get(run->model->meta, META_CGROUPS) ?: "", "watched") != 0)
		ktr_note(run, "A cgroup was throttled, but the trace does not say who was in it. "
			      "Some waits for a CPU may be that.");
	if (findings->has_left_others_out)
		ktr_note(
			run,
			"Only the recorded processes' spans were looked at; --comm '*' takes all.");
	if (findings->has_left_minor_out && !strcmp(findings->span, "timer"))
		ktr_note(
			run,
			"Only real-time tasks' timers were looked at; timer:ordinary takes the others.");
	else if (findings->has_left_minor_out)
		ktr_note(run,
			 "Joins, barriers and conditions were left out; 'lock:*' takes them too.");
	if (findings->has_lost_spans)
		ktr_note(run,
			 "Spans with lost events in them were left out, and may have been longer.");
}

void why_make_tables(struct ktr_run *run, const struct why *why)
{
	make_causes(run, why);
	if (!why->question.table_for_each || why->question.keeps_span_table)
		make_span(run, why->findings);
	if (!why->question.omits_contrast)
		make_contrast(run, why);
	note_gaps(run, why->findings);
}
