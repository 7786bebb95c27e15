#include "capture/probes/rules.h"

#include "capture/probes/counted_strings.h"
#include "file/probe_selection.h"

/* The events of one site, which follow each other. */
struct site_events {
	const struct probe_event *first, *end;
};

struct binder {
	struct probe_rules *rules;
	struct part_context *context;
	const struct probe_events *events;
};

/* NULL if the site has none. */
static struct clause *clause_of(const struct probe_rules *rules,
				const struct probe_settings *settings, const struct site *site)
{
	array_each (filter, &settings->filters)
		if (site->asked && !strcmp(filter->probe, site->asked))
			return map_get(&rules->clauses, (uintptr_t)filter->text);
	return NULL;
}

static int parse_filters(struct probe_rules *rules, const struct probe_settings *settings,
			 struct error *err)
{
	array_each (filter, &settings->filters) {
		struct clause *clause =
			map_obtain(&rules->clauses, (uintptr_t)filter->text, sizeof(*clause));

		if (!clause)
			return fail_memory(err);
		if (!clause->text && call_filter_parse(clause, filter->text, err))
			return -1;
	}
	return 0;
}

static bool has_site(const struct sites *sites, const char *probe)
{
	array_each (site, &sites->all)
		if (site->asked && !strcmp(site->asked, probe))
			return true;
	return false;
}

/* A function has one probe, however often it is named. */
static int check_filters(const struct probe_settings *settings, const struct sites *sites,
			 struct error *err)
{
	array_each (filter, &settings->filters) {
		bool is_shared = false, is_repeated = false;

		array_each (other, &settings->filters) {
			is_shared |= other != filter && other->text == filter->text;
			is_repeated |=
				other->text != filter->text && !strcmp(other->probe, filter->probe);
		}
		if (is_repeated || (!is_shared && !has_site(sites, filter->probe)))
			return fail_usage(err,
					  "what %s names is probed already, and takes one filter\n"
					  "Name it once, and join the filters with ||.",
					  filter->probe);
	}
	return 0;
}

int rules_prepare(struct probe_rules *rules, const struct probe_settings *settings,
		  struct sites *sites, struct error *err)
{
	bool has_calls = false;

	if (parse_filters(rules, settings, err) || check_filters(settings, sites, err))
		return -1;
	array_each (site, &sites->all) {
		const struct clause *clause = clause_of(rules, settings, site);

		has_calls |= site->asked && site_has_exit(site);
		if (clause && call_filter_tests_comm(clause))
			site->fields.entry = sites_text(sites, "%s " PROBE_FIELD_COMM "=$comm",
							site->fields.entry);
	}
	if (settings->min_ns && !has_calls)
		return fail_usage(err,
				  "--min leaves out short calls, and no probe here has a return\n"
				  "To time from one event to another, record both, and then:\n"
				  "ktr report --hist START..END --min DURATION");
	return sites->out_of_memory ? fail_memory(err) : 0;
}

static int load_formats(const struct binder *binder, struct error *err)
{
	const struct part_context *context = binder->context;
	const char *group = journal_name(context->journal);
	struct meta *meta = &binder->rules->meta;

	meta->abi = context->news->abi;
	array_each (event, binder->events) {
		CLEANUP(buffer_free) struct buffer text = {0};

		if (tracedir_read(context->top, TEXT("events/%s/%s/format", group, event->name),
				  &text, err) ||
		    catalog_add(&meta->catalog, group, buffer_bytes(&text), meta->abi, err))
			return -1;
		if (!catalog_get(&meta->catalog, event->id))
			return fail(err, "the probe %s was replaced meanwhile", event->name);
		if (!array_at(&binder->rules->by_id, event->id))
			return fail_memory(err);
	}
	return counted_strings_retype(meta, err);
}

static const struct format *format_of(const struct binder *binder, const struct probe_event *event)
{
	return catalog_get(&binder->rules->meta.catalog, event->id);
}

/* The next site's, starting from a zeroed one. False after the last. */
static bool next_site(const struct probe_events *events, struct site_events *site)
{
	const struct probe_event *end = events->items + events->count;

	site->first = site->end = site->end ? site->end : events->items;
	while (site->end < end && site->end->note.site == site->first->note.site)
		site->end++;
	return site->first < end;
}

static int explain_misfit(const struct binder *binder, struct site_events site,
			  const struct clause *clause, const struct test *test, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	CLEANUP(buffer_free) struct buffer list = {0};

	for (const struct probe_event *event = site.end; event-- > site.first;)
		array_each (field, &format_of(binder, event)->fields)
			if (!starts_with(field->name, "__") &&
			    !strings_contain(&names, field->name) &&
			    strings_add(&names, field->name))
				buffer_printf(&list, "%s, ", field->name);
	fail_usage(err, "the filter names %s, which the probe on %s does not record", test->field,
		   site.first->note.function);
	clause_point_at(clause, test->field_at, err);
	return error_hint(err,
			  "It has %scommon_pid, CPU and COMM.\n"
			  "Arguments can be named by position, as in FUNCTION(size:u64).",
			  buffer_text(&list));
}

static int bind_site(const struct binder *binder, struct site_events site,
		     const struct clause *clause, struct error *err)
{
	struct probe_rules *rules = binder->rules;

	array_each (test, &clause->tests) {
		bool applies = false;

		for (const struct probe_event *event = site.first; event < site.end; event++)
			applies |= test_applies(*test, format_of(binder, event));
		if (!applies)
			return explain_misfit(binder, site, clause, *test, err);
	}
	for (const struct probe_event *event = site.first; event < site.end; event++) {
		if (!call_filter_bind(&rules->by_id.items[event->id].filter, clause,
				      format_of(binder, event), &rules->meta, err))
			continue;
		for (event = site.first; event < site.end; event++)
			call_filter_free(&rules->by_id.items[event->id].filter);
		return -1;
	}
	return 0;
}

/* As with -e, a filter for many applies to those that have its fields. */
static int bind_clause(const struct binder *binder, const struct clause *clause, struct error *err)
{
	const struct probe_settings *settings = &binder->context->plan->probes;
	const char *misfit = NULL;
	size_t fits = 0, misfits = 0;
	struct error later;

	for (struct site_events site = {0}; next_site(binder->events, &site);) {
		const struct clause *own = clause_of(binder->rules, settings, site.first->site);

		if (!own || own != clause)
			continue;
		if (!bind_site(binder, site, clause, misfit ? &later : err))
			fits++;
		else if (!misfits++)
			misfit = site.first->note.function;
	}
	if (misfit && !fits)
		return -1;
	if (misfit)
		warn(binder->context->warnings,
		     "the filter '%s' does not fit %zu probe%s, such as that on %s\n"
		     "Those are recorded whole.",
		     clause->text, misfits, plural(misfits), misfit);
	return 0;
}

/* Only for a point: every entry of a call is needed to tell whose a return is. */
static bool hand_to_kernel(const struct binder *binder, const struct probe_event *event)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (event->note.role != PROBE_POINT ||
	    !call_filter_for_kernel(&binder->rules->by_id.items[event->id].filter, &text))
		return true;
	struct defined_filter filter = {format_of(binder, event)->full_name,
					intern(&binder->rules->meta.strings, buffer_bytes(&text))};

	return filter.text && array_add(&binder->context->defined_filters, filter);
}

static void set_rule(const struct binder *binder, const struct probe_event *event)
{
	struct probe_rule *rule = &binder->rules->by_id.items[event->id];

	if (event->site->asked && event->note.role != PROBE_POINT)
		rule->min_ns = binder->context->plan->probes.min_ns;
	rule->site = rule->min_ns || rule->filter.clause ? event->note.site : 0;
	rule->role = event->note.role;
	rule->position = format_field(format_of(binder, event), PROBE_FIELD_STACK);
	rule->fiber = format_field(format_of(binder, event), PROBE_FIELD_FIBER);
}

static bool note_selection(const struct probe_settings *settings, struct meta *news)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	array_each (filter, &settings->filters)
		if (filter == settings->filters.items || filter->text != filter[-1].text)
			buffer_printf(&text, "%s-f '%s'", text.size ? " " : "", filter->text);
	if (settings->min_ns)
		buffer_printf(&text, "%s--min %s", text.size ? " " : "",
			      show_duration(settings->min_ns).text);
	return !text.failed && meta_set(news, META_PROBE_SELECTION, buffer_bytes(&text));
}

int rules_bind(struct probe_rules *rules, struct part_context *context,
	       const struct probe_events *events, struct error *err)
{
	const struct binder binder = {rules, context, events};

	if (load_formats(&binder, err))
		return -1;
	map_each (slot, &rules->clauses)
		if (bind_clause(&binder, slot->value, err))
			return -1;
	array_each (event, events) {
		set_rule(&binder, event);
		if (!hand_to_kernel(&binder, event))
			return fail_memory(err);
	}
	return note_selection(&context->plan->probes, context->news) ? 0 : fail_memory(err);
}

void rules_free(struct probe_rules *rules)
{
	array_each (rule, &rules->by_id)
		call_filter_free(&rule->filter);
	array_free(&rules->by_id);
	map_each (slot, &rules->clauses)
		clause_free(slot->value);
	map_free_values(&rules->clauses);
	meta_free(&rules->meta);
}
