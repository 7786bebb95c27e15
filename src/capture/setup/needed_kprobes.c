#include "capture/setup/needed_kprobes.h"

#include "tracefs/switches.h"

#define PREFIX "kprobe:"

struct needed_kprobe {
	struct bytes name, functions;
	const char *fetches;
};

static struct needed_kprobe parse(const char *need)
{
	struct needed_kprobe kprobe;

	need += strlen(PREFIX);
	kprobe.name = need_next_word(&need);
	kprobe.functions = need_next_word(&need);
	kprobe.fetches = need;
	return kprobe;
}

static bool is_repeated(const struct plan *plan, const struct event_need *need)
{
	for (const struct event_need *other = plan->needs.items; other < need; other++)
		if (!strcmp(other->name, need->name))
			return true;
	return false;
}

/* On the first of its functions that the kernel has. */
static bool define(struct journal *journal, const struct needed_kprobe *kprobe, const char *event)
{
	const char *end = kprobe->functions.data + kprobe->functions.size;
	struct error ignored;

	for (const char *at = kprobe->functions.data; at < end; at += strcspn(at, "| ") + 1)
		if (!journal_add_dynamic_event(journal, "kprobe_events", event,
					       TEXT("p:%s %.*s %s", event, (int)strcspn(at, "| "),
						    at, kprobe->fetches),
					       &ignored))
			return true;
	return false;
}

static int place(struct part_context *context, struct event_set *chosen,
		 const struct event_need *need, struct error *err)
{
	struct needed_kprobe kprobe = parse(need->name);
	int length = (int)kprobe.name.size;

	buffer_printf(&context->description, "kprobe %.*s, if the kernel has it, fetching %s\n",
		      (int)kprobe.functions.size, kprobe.functions.data, kprobe.fetches);
	if (!context->journal)
		return 0;
	const char *group = journal_name(context->journal);

	if (define(context->journal, &kprobe, TEXT("%s/%.*s", group, length, kprobe.name.data)) &&
	    !event_set_add_needed(chosen, TEXT("%s:%.*s", group, length, kprobe.name.data), need))
		return fail_memory(err);
	return 0;
}

int place_needed_kprobes(struct part_context *context, struct event_set *chosen, struct error *err)
{
	const struct plan *plan = context->plan;
	struct error ignored;

	array_each (need, &plan->needs) {
		if (!starts_with(need->name, PREFIX) || is_repeated(plan, need))
			continue;
		if (!tracedir_has(context->top, "kprobe_events") ||
		    switches_allow_kprobes(&ignored))
			return 0;
		if (place(context, chosen, need, err))
			return -1;
	}
	return 0;
}
