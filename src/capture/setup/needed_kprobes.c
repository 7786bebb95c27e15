#include "capture/setup/needed_kprobes.h"

#include <inttypes.h>

#include "capture/probes/btf.h"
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

/* Puts its offset in the place of each {STRUCT.MEMBER}. False if the kernel lacks one. */
static bool add_fetches(struct buffer *text, const char *fetches, struct btf *btf)
{
	for (const char *open; (open = strchr(fetches, '{'));) {
		struct bytes path = {open + 1, strcspn(open + 1, "}")};
		uint64_t offset;

		if (!btf->file.size)
			btf_load(btf, KERNEL_BTF);
		if (!path.data[path.size] || !btf_offset(btf, path, &offset))
			return false;
		buffer_printf(text, "%.*s%" PRIu64, (int)(open - fetches), fetches, offset);
		fetches = path.data + path.size + 1;
	}
	buffer_add_text(text, fetches);
	return !text->failed;
}

/* On the first of its functions that the kernel has. */
static bool define(struct journal *journal, const struct needed_kprobe *kprobe, const char *event,
		   struct btf *btf)
{
	const char *end = kprobe->functions.data + kprobe->functions.size;
	CLEANUP(buffer_free) struct buffer line = {0};
	struct error ignored;

	for (const char *at = kprobe->functions.data; at < end; at += strcspn(at, "| ") + 1) {
		line.size = 0;
		buffer_printf(&line, "p:%s %.*s ", event, (int)strcspn(at, "| "), at);
		if (!add_fetches(&line, kprobe->fetches, btf))
			return false;
		if (!journal_add_dynamic_event(journal, "kprobe_events", event, buffer_text(&line),
					       &ignored))
			return true;
	}
	return false;
}

static int place(struct part_context *context, struct event_set *chosen,
		 const struct event_need *need, struct btf *btf, struct error *err)
{
	struct needed_kprobe kprobe = parse(need->name);
	int length = (int)kprobe.name.size;

	buffer_printf(&context->description, "kprobe %.*s, if the kernel has it, fetching %s\n",
		      (int)kprobe.functions.size, kprobe.functions.data, kprobe.fetches);
	if (!context->journal)
		return 0;
	const char *group = journal_name(context->journal);

	if (define(context->journal, &kprobe, TEXT("%s/%.*s", group, length, kprobe.name.data),
		   btf) &&
	    !event_set_add_needed(chosen, TEXT("%s:%.*s", group, length, kprobe.name.data), need))
		return fail_memory(err);
	return 0;
}

int place_needed_kprobes(struct part_context *context, struct event_set *chosen, struct error *err)
{
	const struct plan *plan = context->plan;
	CLEANUP(btf_free) struct btf btf = {0};
	struct error ignored;

	array_each (need, &plan->needs) {
		if (!starts_with(need->name, PREFIX) || is_repeated(plan, need))
			continue;
		if (!tracedir_has(context->top, "kprobe_events") ||
		    switches_allow_kprobes(&ignored))
			return 0;
		if (place(context, chosen, need, &btf, err))
			return -1;
	}
	return 0;
}
