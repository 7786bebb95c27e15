#include "stream/select.h"

#include <fnmatch.h>

#include "base/suggest.h"

int moment_parse(struct moment *moment, const char *text, struct error *err)
{
	const char *point = strchr(text, '.');
	bool is_bare = !text[strspn(text, "0123456789.")];

	*moment = (struct moment){.is_set = true, .is_relative = *text == '+'};
	if (moment->is_relative)
		return parse_duration(text + 1, NS_PER_S, &moment->ns, err);
	if (is_bare && point && strlen(point + 1) == 6)
		moment->slack = NS_PER_US / 2;
	/* Too many digits for seconds: a ts_ns from the JSON listing, or a count of ticks. */
	if (!parse_duration(text, NS_PER_S, &moment->ns, err) ||
	    (is_bare && !point && !parse_count(text, UINT64_MAX, &moment->ns, err)))
		return 0;
	return fail_usage(
		err,
		"'%s' is not a time\nGive a timestamp from the listing, like 1234.567890, "
		"or a time from the start, like +2.5s.",
		text);
}

bool selection_picks_records(const struct selection *selection)
{
	return selection->events.count || selection->filters.count || selection->exclusions.count ||
	       selection->left_out.count || selection->hidden_contexts;
}

bool selection_is_all(const struct selection *selection)
{
	return !selection_picks_records(selection) && !selection->comms.count &&
	       !selection->pids.count && !selection->tgids.count && !selection->cpus.count &&
	       !selection->from.is_set && !selection->to.is_set;
}

void selection_free(struct selection *selection)
{
	strings_free(&selection->events);
	strings_free(&selection->filters);
	strings_free(&selection->exclusions);
	strings_free(&selection->left_out);
	strings_free(&selection->comms);
	ids_free(&selection->pids);
	ids_free(&selection->tgids);
	ids_free(&selection->cpus);
}

static int mark_kinds(bool *kinds, const char *pattern, bool is_wanted,
		      const struct catalog *catalog, struct error *err)
{
	struct suggest suggest = {.wanted = pattern};
	bool matched = false;

	array_each (entry, &catalog->formats) {
		const struct format *format = *entry;

		if (event_pattern_matches(pattern, format->system, format->name)) {
			kinds[format->id] = is_wanted;
			matched = true;
		}
	}
	if (matched)
		return 0;
	array_each (entry, &catalog->formats) {
		suggest_offer_as(&suggest,
				 strchr(pattern, ':') ? (*entry)->full_name : (*entry)->name,
				 (*entry)->full_name);
		if (!strchr(pattern, ':'))
			suggest_offer(&suggest, (*entry)->system);
	}
	fail(err, "the trace has no event that matches '%s'", pattern);
	suggest_hint(&suggest, err);
	return error_hint(err, "'ktr info' lists the events that it holds.");
}

static void narrow_to_filters(struct selector *selector, const struct catalog *catalog)
{
	array_each (format, &catalog->formats) {
		uint32_t id = (*format)->id;
		bool concerned = false;

		array_each (filter, &selector->filters)
			concerned |= filter_concerns(*filter, id);
		selector->kinds[id] &= concerned;
	}
}

static int compile_filters(struct filters *filters, const struct strings *texts, struct meta *meta,
			   struct error *err)
{
	if (!array_reserve(filters, texts->count))
		return fail_memory(err);
	array_each (text, texts) {
		struct filter *filter = filter_compile(meta, *text, err);

		if (!filter)
			return -1;
		filters->items[filters->count++] = filter;
	}
	return 0;
}

int selector_init(struct selector *selector, const struct selection *asked, struct meta *meta,
		  struct error *err)
{
	*selector = (struct selector){
		.asked = asked,
		.by_task = asked->pids.count || asked->tgids.count || asked->comms.count,
		.to = UINT64_MAX,
	};
	if (asked->from.is_set && asked->to.is_set &&
	    asked->from.is_relative == asked->to.is_relative && asked->from.ns > asked->to.ns)
		return fail_usage(err, "--from is later than --to");
	if (asked->excluding && !asked->exclusions.count && !asked->left_out.count)
		return fail_usage(err, "-v inverts the -e and -F that follow it, and none does\n"
				       "Try: -v -F 'sched_switch: prev_state == 0'");
	if (!selection_picks_records(asked))
		return 0;
	if (!(selector->kinds = malloc(RECORD_LOSS * sizeof(*selector->kinds))))
		return fail_memory(err);
	memset(selector->kinds, !asked->events.count, RECORD_LOSS * sizeof(*selector->kinds));
	array_each (pattern, &asked->events)
		if (mark_kinds(selector->kinds, *pattern, true, &meta->catalog, err))
			return -1;
	array_each (pattern, &asked->left_out)
		if (mark_kinds(selector->kinds, *pattern, false, &meta->catalog, err))
			return -1;
	if (compile_filters(&selector->filters, &asked->filters, meta, err) ||
	    compile_filters(&selector->exclusions, &asked->exclusions, meta, err))
		return -1;
	if (selector->filters.count)
		narrow_to_filters(selector, &meta->catalog);
	return 0;
}

/* Where the clock counts ticks, what was read as whole seconds was a count of them. */
uint64_t moment_time(const struct moment *moment, uint64_t start, bool is_nanoseconds)
{
	uint64_t value =
		is_nanoseconds || moment->ns % NS_PER_S ? moment->ns : moment->ns / NS_PER_S;

	return moment->is_relative ? start + MIN(value, UINT64_MAX - start) : value;
}

void selector_set_start(struct selector *selector, uint64_t start, bool is_nanoseconds)
{
	const struct moment *from = &selector->asked->from, *to = &selector->asked->to;

	if (from->is_set)
		selector->from =
			moment_time(from, start, is_nanoseconds) - MIN(from->slack, from->ns);
	if (to->is_set)
		selector->to =
			moment_time(to, start, is_nanoseconds) + (to->slack ? to->slack - 1 : 0);
}

static void filters_free(struct filters *filters)
{
	array_each (filter, filters)
		filter_free(*filter);
	array_free(filters);
}

void selector_free(struct selector *selector)
{
	filters_free(&selector->filters);
	filters_free(&selector->exclusions);
	free(take(selector->kinds));
}

/* Tasks named in different ways add up. */
bool selection_names_task(const struct selection *asked, const struct ktr_task *task)
{
	if (ids_contain(&asked->pids, task->pid) ||
	    ids_contain(&asked->tgids, task->tgid ? task->tgid : task->pid))
		return true;
	array_each (comm, &asked->comms)
		if (!strcmp(*comm, task->comm) || !fnmatch(*comm, task->comm, 0))
			return true;
	return false;
}

static bool passes_any(const struct filters *filters, const struct item *item)
{
	array_each (filter, filters)
		if (filter_matches(*filter, &item->record, item->cpu, item->task->comm))
			return true;
	return false;
}

bool selects_record(const struct selector *selector, const struct item *item)
{
	uint8_t hidden = selector->asked->hidden_contexts;

	if (!selector->kinds)
		return true;
	if (!selector->kinds[item->record.kind] ||
	    (hidden && flags_of_record(item->format, &item->record) & hidden))
		return false;
	return (!selector->filters.count || passes_any(&selector->filters, item)) &&
	       !passes_any(&selector->exclusions, item);
}

bool selects_item(const struct selector *selector, const struct item *item)
{
	if (item->ts < selector->from || item->record.ts > selector->to ||
	    !selects_cpu(selector, item->cpu))
		return false;
	/* Every CPU has an item for a pause, and one speaks for all. */
	if (unlikely(item->record.kind == RECORD_PAUSE))
		return item->cpu ==
		       (selector->asked->cpus.count ? selector->asked->cpus.items[0] : 0);
	return item->type != ITEM_EVENT ||
	       (selects_record(selector, item) && selects_task(selector, item->task));
}
