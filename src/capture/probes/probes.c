#include "capture/probes/probes.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/io.h"
#include "capture/probes/kernel_sites.h"
#include "capture/probes/misses.h"
#include "capture/probes/rules.h"
#include "capture/probes/sieve.h"
#include "capture/probes/user_sites.h"
#include "tracefs/switches.h"

#define MOST_NAMED 4

struct probes {
	struct part_context *context;
	struct sites sites;
	struct probe_events events;
	uint64_t next_miss_check;
};

static int check_support(const struct part_context *context, const char *file, const char *option,
			 struct error *err)
{
	if (tracedir_has(context->top, file))
		return 0;
	return fail(err, "this kernel has no %s\nIt needs to be built with %s.", file, option);
}

static int resolve_uprobes(struct probes *probes, struct error *err)
{
	const struct plan *plan = probes->context->plan;
	struct binary_search search = {probes->context->processes,
				       plan->command ? plan->command[0] : NULL};

	array_each (text, &plan->probes.uprobes) {
		CLEANUP(probe_spec_free) struct probe_spec spec = {0};
		size_t first = probes->sites.all.count;

		if (probe_spec_parse(&spec, *text, true, err) ||
		    add_user_sites(&probes->sites, &spec, &search, plan->probes.force, err))
			return -1;
		sites_attribute(&probes->sites, first, *text);
	}
	sites_end_parsers(&probes->sites);
	return check_support(probes->context, "uprobe_events", "CONFIG_UPROBE_EVENTS", err);
}

static int resolve(struct probes *probes, struct error *err)
{
	const struct part_context *context = probes->context;
	const struct probe_settings *settings = &context->plan->probes;
	struct sites *sites = &probes->sites;

	if (settings->uprobes.count && resolve_uprobes(probes, err))
		return -1;
	if (settings->kprobes.count &&
	    (check_support(context, "kprobe_events", "CONFIG_KPROBE_EVENTS", err) ||
	     switches_allow_kprobes(err) ||
	     add_kernel_sites(sites, &settings->kprobes, context->top, settings->force, err)))
		return -1;
	if (sites->out_of_memory)
		return fail_memory(err);
	if (!sites->all.count)
		return fail(err, "nothing that matches can be probed\n%s",
			    sites->left_out.count ? sites->left_out.items[0] : "");
	return 0;
}

static void describe_site(struct buffer *out, const struct site *site)
{
	const struct probe_note *note = &site->note;
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_printf(&line, "%s %s at 0x%" PRIx64 "%s%s", note->is_user ? "uprobe" : "kprobe",
		      note->function, note->address, *note->object ? " in " : "", note->object);
	if (*site->fields.entry)
		buffer_printf(&line, ", fetching%s", site->fields.entry);
	if (site->hooks_return)
		buffer_add_text(&line, "; a return probe");
	else if (site_has_exit(site))
		buffer_printf(&line, "; %zu return instruction%s and %zu tail call%s",
			      site->returns.count, plural(site->returns.count),
			      site->tail_calls.count, plural(site->tail_calls.count));
	if (site_has_exit(site) && *site->fields.exit)
		buffer_printf(&line, ", fetching%s", site->fields.exit);
	if (site->remark)
		buffer_printf(&line, " (%s)", site->remark);
	escape_for_terminal(out, buffer_bytes(&line));
	buffer_add_char(out, '\n');
}

static void describe(struct buffer *out, const struct sites *sites)
{
	array_each (site, &sites->all)
		describe_site(out, site);
	array_each (remark, &sites->left_out) {
		escape_for_terminal(out, bytes_of(*remark));
		buffer_add_char(out, '\n');
	}
}

/* Names the first few functions that share a site's remark. */
static void warn_of_remark(const struct warnings *warnings, const struct sites *sites,
			   const char *remark)
{
	CLEANUP(strings_free) struct strings names = {0};
	CLEANUP(buffer_free) struct buffer list = {0};

	array_each (site, &sites->all)
		if (site->remark && !strcmp(site->remark, remark) &&
		    !strings_contain(&names, site->note.function))
			strings_add(&names, site->note.function);
	for (size_t i = 0; i < MIN(names.count, MOST_NAMED); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
	if (names.count > MOST_NAMED)
		buffer_printf(&list, " and %zu more (see --dry-run)", names.count - MOST_NAMED);
	warn(warnings, "%s: %s", buffer_text(&list), remark);
}

static void warn_of_remarks(const struct warnings *warnings, const struct sites *sites)
{
	CLEANUP(strings_free) struct strings said = {0};

	for (size_t i = 0; i < MIN(sites->left_out.count, MOST_NAMED); i++)
		warn(warnings, "%s", sites->left_out.items[i]);
	if (sites->left_out.count > MOST_NAMED)
		warn(warnings, "left out as well: %zu more function%s",
		     sites->left_out.count - MOST_NAMED,
		     plural(sites->left_out.count - MOST_NAMED));
	array_each (site, &sites->all)
		if (site->remark && !strings_contain(&said, site->remark) &&
		    strings_add(&said, site->remark))
			warn_of_remark(warnings, sites, site->remark);
}

static void describe_selection(struct buffer *out, const struct probe_settings *settings)
{
	array_each (filter, &settings->filters) {
		escape_for_terminal(out, bytes_of(TEXT("of %s, only those with %s", filter->probe,
						       filter->text)));
		buffer_add_char(out, '\n');
	}
	if (settings->min_ns)
		buffer_printf(out, "only calls of %s or more\n",
			      show_duration(settings->min_ns).text);
}

static int prepare_sieve(struct probes *probes, struct error *err)
{
	struct part_context *context = probes->context;
	const struct plan *plan = context->plan;

	if (plan->probes.min_ns && !clock_is_nanoseconds(plan_clock(plan)))
		return fail_usage(err,
				  "the clock %s counts ticks, and --min needs times\nLeave -C out.",
				  plan_clock(plan));
	if (!(context->sieve = sieve_new(context->news, plan_clock(plan), err)))
		return -1;
	return rules_prepare(sieve_rules(context->sieve), &plan->probes, &probes->sites, err);
}

static int prepare(struct part_context *context, void **state, struct error *err)
{
	if (!plan_has_probes(context->plan))
		return 0;
	struct probes *probes = *state = calloc(1, sizeof(*probes));

	if (!probes)
		return fail_memory(err);
	probes->context = context;
	if (resolve(probes, err) ||
	    (plan_selects_calls(context->plan) && prepare_sieve(probes, err)))
		return -1;
	describe(&context->description, &probes->sites);
	describe_selection(&context->description, &context->plan->probes);
	if (!context->journal)
		return 0;
	if (define_sites(context, &probes->sites, &probes->events, err) ||
	    (context->sieve &&
	     rules_bind(sieve_rules(context->sieve), context, &probes->events, err)))
		return -1;
	warn_of_remarks(context->warnings, &probes->sites);
	return 0;
}

/* Misses are not worth the recording, so a failure to read them is a warning. */
static void update_misses(struct probes *probes)
{
	struct error err;

	if (!probes->context->plan->probes.kprobes.count || probes->next_miss_check == UINT64_MAX ||
	    !read_misses(probes->context, &probes->events, &err))
		return;
	warn(probes->context->warnings, "missed probe hits are not counted: %s", err.message);
	probes->next_miss_check = UINT64_MAX;
}

/* So that a recording that is cut short still has its counts. */
static int flush(void *state, uint64_t *watermark, struct error *err)
{
	struct probes *probes = state;
	uint64_t now = monotonic_ns();

	if (now >= probes->next_miss_check) {
		probes->next_miss_check = now + NS_PER_S;
		update_misses(probes);
	}
	return 0;
}

static int stop(void *state, struct error *err)
{
	struct probes *probes = state;

	update_misses(probes);
	warn_of_misses(probes->context->warnings, &probes->events);
	warn_of_awaited_sites(probes->context->warnings, &probes->sites);
	return 0;
}

static void release(void *state)
{
	struct probes *probes = state;

	sieve_free(take(probes->context->sieve));
	array_free(&probes->context->defined_filters);
	array_free(&probes->events);
	sites_free(&probes->sites);
	free(probes);
}

const struct part probe_part = {
	.prepare = prepare, .flush = flush, .stop = stop, .release = release};
