/* Sets a statement up in ktr's instance, and chooses what to show of it. */
#include "hist/sql.h"

#define JOINED "sql"

struct step {
	const char *event; /* NULL for the definition of the synthetic event */
	const char *text, *filter;
};

static const char *part_of(struct arena *arena, const char *from, const char *to)
{
	return arena_intern(arena, (struct bytes){from, (size_t)(to - from)});
}

static const char *find_last(const char *text, const char *part)
{
	const char *last = NULL;

	for (const char *at = text; (at = strstr(at, part)); at++)
		last = at;
	return last;
}

/* Of "echo 's:NAME FIELDS' >> FILE", or "echo 'hist:TEXT if FILTER' >> .../SYSTEM/EVENT/trigger".
 */
static struct step parse_step(struct design *design, const char *line)
{
	struct arena *arena = design->arena;
	const char *start = strchr(line, '\''), *end = find_last(line, "' >");
	const char *folder = end ? find_last(end, "/events/") : NULL;
	char system[128], event[128];

	if (!end || end <= start || !strpbrk(start, ": "))
		design_fail(design, "cannot follow what libtracefs makes of the statement: %s",
			    line);
	const char *text = part_of(arena, start + 1, end), *condition = strstr(text, " if ");

	if (!folder || sscanf(folder, "/events/%127[^/]/%127[^/]", system, event) != 2)
		return (struct step){NULL, text + strcspn(text, " ")};
	return (struct step){
		arena_format(arena, "%s:%s", system, event),
		part_of(arena, text + strlen("hist:"), condition ?: text + strlen(text)),
		condition ? condition + strlen(" if ") : NULL,
	};
}

/* What follows "NAME=" in a trigger, up to the next of `ends`; or "". */
static const char *assigned(struct arena *arena, const char *text, const char *name,
			    const char *ends)
{
	const char *wanted = TEXT("%s=", name);

	for (const char *at = text; (at = strstr(at, wanted)); at++) {
		const char *value = at + strlen(wanted);

		if (at == text || at[-1] == ':' || at[-1] == ',')
			return part_of(arena, value, value + strcspn(value, ends));
	}
	return "";
}

/* The end's trigger passes a variable for each field, in their order. NULL if none is computed. */
static const struct field *find_computed(struct arena *arena, const struct format *joined,
					 const char *end_text)
{
	const char *at = strrchr(end_text, '(');

	array_each (field, &joined->fields) {
		if (!at || !(at = strchr(at + 1, '$')))
			break;
		const char *variable = part_of(arena, at + 1, at + strcspn(at, ",)"));

		if (strpbrk(assigned(arena, end_text, variable, ",:"), "-+"))
			return field;
	}
	return NULL;
}

/* Here a key is always one of the selected fields. */
static void choose_keys(struct design *design, const struct format *joined,
			const struct field *computed)
{
	const char *by = design->request->by;

	keys_parse(design, NULL, NULL);
	for (const char *end; by; by = *end ? end + 1 : NULL) {
		end = strchrnul(by, ',');
		keys_add_field(design, part_of(design->arena, by, end));
	}
	array_each (field, &joined->fields) {
		if (design->request->by || field == computed)
			continue;
		if (design->labels.count + design->keyed_by_cpu < MOST_LABELS)
			keys_add_field(design, arena_intern(design->arena, bytes_of(field->name)));
		else
			*arena_push(design->arena, &design->notes) = arena_format(
				design->arena,
				"The kernel's table has no room for the key %s. Choose others with --by.",
				field->name);
	}
}

/* A variable tells its table from the event's others. */
static struct trigger *add_marked(struct design *design, struct step step)
{
	const char *marker = add_variable(design, &step.text, "marker", "0") + 1;
	struct trigger *trigger =
		add_trigger(design, step.event, step.text, design->request->size, step.filter);

	trigger->marker = marker;
	return trigger;
}

static void count_by(struct design *design, const char *event, const char *text, const char *filter)
{
	if (design->request->by || design->setup->plan->cpus.count)
		design_fail(design, "a statement that computes nothing takes no --by or --cpus\n"
				    "Its keys are the fields that it selects.");
	design->counted = design_format(design, event);
	design->counted_keys = assigned(design->arena, text, "keys", ":");
	design->counted_sums = assigned(design->arena, text, "vals", ":");
	design->title = arena_format(design->arena, "Counts by %s", design->counted_keys);
	add_marked(design, (struct step){event, text, filter});
}

static void sum_up_join(struct design *design, const char *event, const char *end_text)
{
	const struct format *joined = design_format(design, event);
	const struct field *computed = find_computed(design->arena, joined, end_text);
	const char *text = "keys=";

	if (computed) {
		choose_keys(design, joined, computed);
		design_field(design, joined, arena_intern(design->arena, bytes_of(computed->name)));
		return;
	}
	array_each (field, &joined->fields)
		text = arena_format(design->arena, "%s%s%s", text,
				    field == joined->fields.items ? "" : ",", field->name);
	if (joined->fields.count > MOST_HIST_KEYS)
		design_fail(design, "the kernel counts by at most %d fields\nSelect fewer.",
			    MOST_HIST_KEYS);
	count_by(design, event, text, NULL);
}

void design_statement(struct design *design, const char *statement)
{
	struct arena *arena = design->arena;
	struct bytes lines = bytes_of(arena_format(
		arena, "%s\n",
		sql_translate(design, statement,
			      TEXT("%s_" JOINED, journal_name(design->setup->journal)))));
	const char *joined = NULL;
	struct step step = {0};

	for (struct bytes line; bytes_next_line(&lines, &line);) {
		step = parse_step(design, arena_intern(arena, line));
		if (!step.event)
			joined = define_event(design, JOINED, step.text);
		else if (joined)
			add_marked(design, step)->may_fill = true;
	}
	if (!step.event)
		design_fail(design, "libtracefs makes no trigger of the statement");
	if (joined)
		sum_up_join(design, joined, step.text);
	else
		count_by(design, step.event, step.text, step.filter);
}
