#include "filter/filter.h"

#include "base/suggest.h"
#include "filter/test.h"

struct filter {
	struct meta *meta;
	const struct format *only; /* or NULL */
	struct clause clause;
	/* By event id: one for each of the clause's tests, or NULL if the event cannot match. */
	ARRAY(struct bound_test *) bound;
};

static bool is_named(const struct filter *filter, const struct format *format)
{
	const struct clause *clause = &filter->clause;

	if (filter->only)
		return format == filter->only;
	array_each (pattern, &clause->events)
		if (event_pattern_matches(pattern->text, format->system, format->name))
			return true;
	return !clause->events.count;
}

static int check_pattern(const struct filter *filter, const struct pattern *pattern,
			 struct error *err)
{
	const char *separator = strpbrk(pattern->text, ":/");
	struct suggest suggest = {.wanted = separator ? separator + 1 : pattern->text};

	array_each (entry, &filter->meta->catalog.formats) {
		const struct format *format = *entry;

		if (event_pattern_matches(pattern->text, format->system, format->name))
			return 0;
		suggest_offer_as(&suggest, format->name, format->full_name);
	}
	fail_usage(err, "the filter names the event %s, which the trace does not have",
		   pattern->text);
	clause_point_at(&filter->clause, pattern->at, err);
	return suggest.count ? suggest_hint(&suggest, err)
			     : error_hint(err, "'ktr info' lists the events of a trace.");
}

static void offer_fields(struct suggest *suggest, const struct fields *fields)
{
	array_each (field, fields)
		suggest_offer(suggest, field->name);
}

static int list_fields(const struct format *format, struct error *err)
{
	CLEANUP(buffer_free) struct buffer names = {0};

	array_each (field, &format->fields)
		buffer_printf(&names, "%s, ", field->name);
	return error_hint(err, "%s has %scommon_pid, CPU and COMM.", format->full_name,
			  buffer_text(&names));
}

static int check_field(const struct filter *filter, const struct test *test, struct error *err)
{
	struct suggest suggest = {.wanted = test->field};
	const struct format *last = NULL;
	size_t named = 0;

	array_each (entry, &filter->meta->catalog.formats)
		if (is_named(filter, *entry) && test_applies(test, *entry))
			return 0;
	array_each (entry, &filter->meta->catalog.formats) {
		if (!is_named(filter, *entry))
			continue;
		last = *entry;
		named++;
		offer_fields(&suggest, &last->fields);
		offer_fields(&suggest, &last->common);
	}
	fail_usage(err, "the filter names the field %s, which %s", test->field,
		   filter->only                  ? "its event lacks"
		   : filter->clause.events.count ? "none of its events has"
						 : "no event of the trace has");
	clause_point_at(&filter->clause, test->field_at, err);
	suggest_hint(&suggest, err);
	if (named == 1)
		return list_fields(last, err);
	return suggest.count ? -1 : error_hint(err, "'ktr report -R' shows the events' fields.");
}

/*
 * Whether the event has the fields that it takes to decide the term. Under ||, one side is enough,
 * so that "prev_pid == 1 || pid == 1" serves several kinds of event.
 */
static bool applies(const struct term *term, const struct format *format)
{
	if (term->kind == TERM_TEST)
		return test_applies(term->test, format);
	bool any = term->kind == TERM_ANY;

	for (const struct term *operand = term->first; operand; operand = operand->next)
		if (applies(operand, format) == any)
			return any;
	return !any;
}

static int bind_event(struct filter *filter, const struct format *format, struct error *err)
{
	const struct clause *clause = &filter->clause;
	AUTO(free) struct bound_test *bound = calloc(clause->tests.count + 1, sizeof(*bound));
	struct bound_test **slot = array_at(&filter->bound, format->id);

	if (!bound || !slot)
		return fail_memory(err);
	array_each (test, &clause->tests)
		if (test_bind(clause, *test, format, filter->meta, &bound[(*test)->index], err))
			return -1;
	*slot = take(bound);
	return 0;
}

/* One name may be a number in one event and a string in another: it is enough that one fits. */
static int bind_events(struct filter *filter, struct error *err)
{
	const struct clause *clause = &filter->clause;
	size_t tried = 0, bound = 0;

	array_each (entry, &filter->meta->catalog.formats) {
		struct error later;

		if (!is_named(filter, *entry) || (clause->root && !applies(clause->root, *entry)))
			continue;
		struct error *reason = tried++ ? &later : err;

		if (!bind_event(filter, *entry, reason))
			bound++;
		else if (!reason->is_usage)
			return fail_memory(err);
	}
	if (!tried)
		return fail_usage(err,
				  "no one event has all the fields that the filter needs\n"
				  "To match events of several kinds, join their tests with ||.");
	return bound ? 0 : -1;
}

static int compile(struct filter *filter, const char *text, struct error *err)
{
	if (clause_parse(&filter->clause, text, err))
		return -1;
	if (filter->only && filter->clause.events.count)
		return fail_usage(err,
				  "'%s' is no test of a field of %s\nWrite one like 'ret < 0'.",
				  text, filter->only->name);
	array_each (pattern, &filter->clause.events)
		if (check_pattern(filter, pattern, err))
			return -1;
	array_each (test, &filter->clause.tests)
		if (check_field(filter, *test, err))
			return -1;
	return bind_events(filter, err);
}

struct filter *filter_compile_for(struct meta *meta, const struct format *format, struct bytes text,
				  struct error *err)
{
	AUTO(free) char *copy = strndup(text.data, text.size);
	struct filter *filter = copy ? calloc(1, sizeof(*filter)) : NULL;

	if (!filter) {
		fail_memory(err);
		return NULL;
	}
	filter->meta = meta;
	filter->only = format;
	if (!compile(filter, copy, err))
		return filter;
	filter_free(filter);
	return NULL;
}

struct filter *filter_compile(struct meta *meta, const char *text, struct error *err)
{
	return filter_compile_for(meta, NULL, bytes_of(text), err);
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	array_each (bound, &filter->bound)
		free(*bound);
	array_free(&filter->bound);
	clause_free(&filter->clause);
	free(filter);
}

bool filter_concerns(const struct filter *filter, uint32_t event_id)
{
	return event_id < filter->bound.count && filter->bound.items[event_id];
}

static bool holds(const struct term *term, const struct bound_test *bound,
		  const struct candidate *candidate)
{
	if (term->kind == TERM_TEST)
		return test_holds(term->test, &bound[term->test->index], candidate);
	if (term->kind == TERM_NOT)
		return !holds(term->first, bound, candidate);
	bool any = term->kind == TERM_ANY;

	for (const struct term *operand = term->first; operand; operand = operand->next)
		if (holds(operand, bound, candidate) == any)
			return any;
	return !any;
}

bool filter_matches(const struct filter *filter, const struct record *record, uint32_t cpu,
		    const char *comm)
{
	const struct candidate candidate = {filter->meta, record, cpu, comm};

	return filter_concerns(filter, record->kind) &&
	       (!filter->clause.root ||
		holds(filter->clause.root, filter->bound.items[record->kind], &candidate));
}
