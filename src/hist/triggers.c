#include "hist/triggers.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "event/context.h"
#include "tracefs/events.h"

#define SYNTHETIC "synthetic:"
/* Each event costs the kernel a grace period to arm, and another to disarm. */
#define MOST_EVENTS 64
/* Enough for some hundred names. */
#define PLAIN_TABLE_SIZE 8192
#define LONGEST_TRIGGER 4095
#define CONTEXTS_PER_CPU 64

const struct strings *design_events(struct design *design)
{
	if (!design->events.count &&
	    events_list(design->setup->top, &design->events, design->arena->err))
		arena_escape(design->arena);
	return &design->events;
}

const struct format *design_format(struct design *design, const char *event)
{
	struct meta *news = &design->setup->collector.news;
	const struct format *format = events_load_format(design->setup->top, event, news->abi,
							 &news->catalog, design->arena->err);

	if (!format)
		arena_escape(design->arena);
	return format;
}

const struct probe_note *design_probe(const struct design *design, const struct format *format)
{
	return map_get(&design->setup->collector.news.probes, format->id);
}

static void match_probes(struct design *design, const char *pattern, struct formats *found)
{
	array_each (name, &design->setup->context.defined_events) {
		const struct format *format = design_format(design, *name);
		const struct probe_note *probe = design_probe(design, format);

		if (event_name_matches(pattern, *name) || !strcmp(pattern, probe->function) ||
		    !fnmatch(pattern, probe->function, 0))
			*arena_push(design->arena, found) = format;
	}
}

struct formats design_match(struct design *design, const char *pattern)
{
	struct formats found = {0};

	match_probes(design, pattern, &found);
	if (found.count)
		return found;
	array_each (name, design_events(design)) {
		if (!event_name_matches(pattern, *name) || !strcmp(*name, MARKER_EVENT))
			continue;
		if (found.count == MOST_EVENTS)
			design_fail(design,
				    "'%s' matches more than %d events\n"
				    "Name fewer. raw_syscalls has every system call in one.",
				    pattern, MOST_EVENTS);
		*arena_push(design->arena, &found) = design_format(design, *name);
	}
	if (found.count)
		return found;
	events_fail_unmatched(&design->events, pattern, design->arena->err);
	arena_escape(design->arena);
}

const char *add_family(struct design *design, struct family family, const char *number)
{
	uint64_t zero = ((uint64_t)design->families.count << TAG_NUMBER_BITS | TAG_ZERO) * TAG_STEP;

	*arena_push(design->arena, &design->families) = family;
	return number ? arena_format(design->arena, "%" PRIu64 "+%s*%d", zero, number, TAG_STEP)
		      : arena_format(design->arena, "%" PRIu64, zero);
}

/* An expression has the type of its first operand, and a constant is a u64. */
const char *as_number(struct design *design, const char *field)
{
	return arena_format(design->arena, "0+%s", field);
}

const char *label_value(struct design *design, struct label *label, const struct format *format)
{
	const struct field *field = format_field(format, label->name);

	if (!field)
		return NULL;
	label->field = label->field ?: field;
	if (field->shape == FIELD_ARRAY || field->shape != label->field->shape)
		design_fail(design,
			    "--by: the kernel cannot group by %s of %s\n"
			    "A key is a number or a text, and the same in all events.",
			    label->name, format->name);
	return field->shape == FIELD_STRING ? label->name : as_number(design, label->name);
}

void add_labels(struct design *design, struct argument_list *list, const char *const *values)
{
	for (size_t i = 0; i < design->labels.count; i++) {
		const struct field *field = design->labels.items[i].field;

		if (values[i])
			*arena_push(design->arena, list) = (struct argument){
				arena_format(design->arena, "label%zu", i), values[i],
				field->shape == FIELD_STRING ? field : NULL};
	}
}

const char *define_event(struct design *design, const char *suffix, const char *fields)
{
	struct arena *arena = design->arena;
	struct journal *journal = design->setup->journal;
	const char *name = arena_format(arena, "%s_%s", journal_name(journal), suffix);

	if (journal_add_dynamic_event(journal, "dynamic_events", TEXT("synthetic/%s", name),
				      arena_format(arena, "s:%s %s", name, fields), arena->err))
		arena_escape(arena);
	return arena_format(arena, SYNTHETIC "%s", name);
}

const char *define_for(struct design *design, const char *suffix, const struct argument_list *list)
{
	const char *fields = "";

	array_each (argument, list) {
		const char *length = !argument->text ? ""
				     : argument->text->place == FIELD_FIXED
					     ? TEXT("[%u]", argument->text->size)
					     : "[]";

		fields = arena_format(design->arena, "%s%s %s%s; ", fields,
				      argument->text ? "char" : "u64", argument->name, length);
	}
	return define_event(design, suffix, fields);
}

/* Of a trigger, only the filter is the user's. */
static void explain_refusal(const char *event, struct error *err)
{
	const struct error refusal = *err;
	const char *complaint = strchr(refusal.message, '\n');

	if (complaint && strstr(complaint, "filter parse error"))
		fail_usage(err, "the kernel refuses the filter on %s%s", event, complaint);
	else if (refusal.code == ENOMEM)
		error_hint(err, "Ask for smaller tables with --size.");
}

struct trigger *add_ungated(struct design *design, const char *event, const char *text,
			    uint64_t size, const char *filter)
{
	struct arena *arena = design->arena;
	/* A trigger that uses timestamps sets its instance's clock, by default to "global". */
	const char *whole = arena_format(arena, "hist:size=%" PRIu64 "%s:%s%s%s", size,
					 strstr(text, TIMESTAMP) ? ":clock=mono" : "", text,
					 filter ? " if " : "", filter ?: "");

	if (strlen(whole) >= LONGEST_TRIGGER)
		design_fail(design, "the filter is too long for the kernel");
	if (tracedir_append(design->setup->own.dir, event_file(event, "trigger").path, whole,
			    arena->err)) {
		explain_refusal(event, arena->err);
		arena_escape(arena);
	}
	struct trigger *trigger = arena_push(arena, &design->triggers);

	*trigger =
		(struct trigger){event, arena_format(arena, "_%zu=", design->triggers.count - 1)};
	return trigger;
}

/* As a recording does. Without ktr's part, the scheduler's and the devices' would have holes. */
static const char *without_self(struct design *design, const char *event, const char *filter)
{
	const struct setup *setup = design->setup;
	struct buffer others = {0};

	if (setup->own.follows_tasks || starts_with(event, "sched:") ||
	    (event_fires_elsewhere(event) &&
	     !strings_contain(&setup->context.defined_events, event)))
		return filter;
	targets_filter_out_self(&setup->targets, &others);
	filter = filter ? arena_format(design->arena, "(%s) && (%s)", filter, buffer_text(&others))
			: arena_intern(design->arena, buffer_bytes(&others));
	buffer_free(&others);
	return filter;
}

struct trigger *add_trigger(struct design *design, const char *event, const char *text,
			    uint64_t size, const char *filter)
{
	const char *name = arena_intern(design->arena, bytes_of(event));
	bool is_listed = false;

	if (starts_with(event, TEXT(SYNTHETIC "%s_", journal_name(design->setup->journal))))
		return add_ungated(design, name, text, size, filter);
	array_each (other, &design->gated)
		is_listed |= *other == name;
	if (!is_listed)
		*arena_push(design->arena, &design->gated) = name;
	return add_ungated(design, name, arena_format(design->arena, "pause:%s", text), size,
			   without_self(design, name, filter));
}

/* A variable's name must be unique in the instance. */
const char *add_variable(struct design *design, const char **text, const char *name,
			 const char *value)
{
	const char *variable = arena_format(design->arena, "$%s_%zu", name, design->triggers.count);

	*text = arena_format(design->arena, "%s:%s=%s", *text, variable + 1, value);
	return variable;
}

void add_action(struct design *design, const char **text, const char *matched, const char *target,
		const struct argument_list *list)
{
	const char *call = target + strlen(SYNTHETIC);
	int system = (int)strcspn(matched, ":");

	array_each (argument, list)
		call = arena_format(
			design->arena, "%s,%s", call,
			*argument->value == '$'
				? argument->value
				: add_variable(design, text, argument->name, argument->value));
	*text = arena_format(design->arena, "%s:onmatch(%.*s.%s).trace(%s)", *text, system, matched,
			     matched + system + 1, call);
}

/* Variables live in the table's entry, so each CPU, and each interrupt on it, needs its own. */
void relay(struct design *design, const char *event, const char *filter, const char *target,
	   const struct argument_list *list)
{
	const char *text = "keys=common_cpu,common_flags";
	uint64_t size = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 2) * CONTEXTS_PER_CPU;

	add_action(design, &text, event, target, list);
	add_trigger(design, event, text, MIN(size, LARGEST_HIST_SIZE), filter)->may_fill = true;
}

struct argument_list result_arguments(struct design *design, const struct result *result)
{
	const struct argument all[] = {
		{"value", result->value}, {"tag", result->tag},     {"task", result->task},
		{"core", result->cpu},    {"start", result->start}, {"miss", result->miss},
	};
	struct argument_list list = {0};

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].value)
			*arena_push(design->arena, &list) = all[i];
	add_labels(design, &list, result->labels);
	if (!design->result)
		design->result = define_for(design, "result", &list);
	return list;
}

/*
 * The kernel keeps maxima, but no minima: so that of the negated value is kept too. It must be
 * given an action, which is to make an event that is never on.
 */
void add_result_table(struct design *design)
{
	struct arena *arena = design->arena;
	const char *unused = define_event(design, "unused", "u64 value") + strlen(SYNTHETIC);
	const char *who = design->keyed_by_task && design->keyed_by_cpu
				  ? TEXT(",task*%d+core", TASK_STEP)
			  : design->keyed_by_task ? ",task"
			  : design->keyed_by_cpu  ? ",core"
						  : "";
	const char *text = arena_format(arena, "keys=value.log2+tag%s", who);
	uint64_t size = design->request->size;

	for (size_t i = 0; i < design->labels.count; i++)
		text = arena_format(arena, "%s,label%zu", text, i);
	text = arena_format(arena, "%s:vals=value", text);
	const char *most = add_variable(design, &text, "most", "value");
	const char *least = add_variable(design, &text, "least", "0-value");

	text = arena_format(arena, "%s:onmax(%s).trace(%s,%s):onmax(%s).save(task,core%s)", text,
			    least, unused, least, most, design->has_spans ? ",start" : "");
	if (!*who && !design->labels.count && size == DEFAULT_HIST_SIZE)
		size = PLAIN_TABLE_SIZE;
	/* Two CPUs' clocks can differ a little, and give a span that ends before it starts. */
	add_trigger(design, design->result, text, size,
		    design->has_spans ? "miss == 0 && value > 0 && value < 0x4000000000000000"
				      : NULL);
}
