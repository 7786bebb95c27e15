#include <ctype.h>
#include <inttypes.h>

#include "config.h"
#include "render/stacks.h"

enum name_kind {
	OBJECT_NAME,
	FILE_NAME,
	FUNCTION_NAME,
	NAME_KINDS,
};

struct writer {
	struct outlet *outlet;
	const struct costs *costs;
	struct map numbers[NAME_KINDS]; /* a text to the number that stands for it */
};

/* A name is spelt once, after its number. So one that starts with "(1)" stays a name. */
static void add_name(struct writer *writer, const char *key, enum name_kind kind, const char *name)
{
	struct buffer *out = &writer->outlet->text;
	struct map *numbers = &writer->numbers[kind];
	size_t *number = map_obtain(numbers, *name ? (uintptr_t)name : 0, sizeof(*number));

	if (!number) {
		out->failed = true;
		return;
	}
	buffer_printf(out, "%s=(%zu)", key, *number ? *number : numbers->count);
	if (!*number) {
		*number = numbers->count;
		buffer_add_char(out, ' ');
		outlet_name(writer->outlet, name[strspn(name, " \t")] ? name : "???");
	}
	buffer_add_char(out, '\n');
}

/* The count of calls is a cost too, since a viewer's own count takes in the sampled calls. */
static void add_costs(struct writer *writer, const uint64_t *costs, uint64_t calls)
{
	struct buffer *out = &writer->outlet->text;

	for (size_t i = 0; i < writer->costs->weight_count; i++)
		buffer_printf(out, " %" PRIu64, costs[i]);
	if (writer->costs->calls)
		buffer_printf(out, " %" PRIu64, calls);
	buffer_add_char(out, '\n');
}

static void add_site(struct writer *writer, const struct cost_function *function,
		     const struct cost_site *site)
{
	struct buffer *out = &writer->outlet->text;
	const struct cost_function *callee = site->callee;

	if (callee) {
		add_name(writer, "cob", OBJECT_NAME, callee->object);
		/* callgrind_annotate would shorten one spelling of the path, and see two files. */
		if (strcmp(callee->file, function->file) != 0)
			add_name(writer, "cfi", FILE_NAME, callee->file);
		add_name(writer, "cfn", FUNCTION_NAME, callee->label);
		/* With a count of 0, callgrind_annotate takes the cost for the caller's own. */
		buffer_printf(out, "calls=%" PRIu64 " %u\n", MAX(site->calls, 1), callee->line);
	}
	buffer_add_decimal(out, site->line, 0, ' ');
	add_costs(writer, site->costs, site->calls);
}

static void add_function(struct writer *writer, const struct cost_function *function)
{
	static const uint64_t nothing[MOST_WEIGHTS];

	buffer_add_char(&writer->outlet->text, '\n');
	add_name(writer, "ob", OBJECT_NAME, function->object);
	add_name(writer, "fl", FILE_NAME, function->file);
	add_name(writer, "fn", FUNCTION_NAME, function->label);
	/* Even if it is 0: callgrind_annotate trips over a file that has only calls. */
	buffer_add_decimal(&writer->outlet->text, function->line, 0, ' ');
	add_costs(writer, nothing, function->calls);
	array_each (site, &function->sites)
		add_site(writer, function, *site);
}

static void add_event_name(struct buffer *out, const struct ktr_weight *weight)
{
	buffer_add_char(out, ' ');
	for (const char *at = weight->name; *at; at++)
		buffer_add_char(out, isalnum((unsigned char)*at) ? *at : '_');
	buffer_add_text(out, weight->type == KTR_DURATION ? "_ns" : "");
}

static void add_line(struct outlet *outlet, const char *key, const char *text, const char *end)
{
	buffer_add_text(&outlet->text, key);
	outlet_name(outlet, text);
	buffer_add_text(&outlet->text, end);
}

static void add_head(struct writer *writer, const char *command)
{
	const struct costs *costs = writer->costs;
	struct buffer *out = &writer->outlet->text;

	buffer_add_text(out, "# callgrind format\nversion: 1\ncreator: ktr " KTR_VERSION "\n");
	if (command)
		add_line(writer->outlet, "cmd: ", command, "\n");
	array_each (note, &costs->notes)
		add_line(writer->outlet, "desc: Note: ", *note, "\n");
	buffer_add_text(out, "positions: line\n");
	for (size_t i = 0; i < costs->weight_count; i++) {
		buffer_add_text(out, "event:");
		add_event_name(out, &costs->weights[i]);
		add_line(writer->outlet, " : ", costs->weights[i].title,
			 costs->weights[i].type == KTR_DURATION ? " (ns)\n" : "\n");
	}
	buffer_add_text(out, costs->calls ? "event: entries : Traced calls\nevents:" : "events:");
	for (size_t i = 0; i < costs->weight_count; i++)
		add_event_name(out, &costs->weights[i]);
	buffer_add_text(out, costs->calls ? " entries\nsummary:" : "\nsummary:");
	add_costs(writer, costs->totals, costs->calls);
}

void render_callgrind(struct outlet *outlet, const struct costs *costs, const char *command)
{
	struct writer writer = {outlet, costs};

	add_head(&writer, command);
	array_each (function, &costs->functions)
		if (outlet_flush_if_full(outlet))
			add_function(&writer, *function);
	for (size_t kind = 0; kind < NAME_KINDS; kind++)
		map_free_values(&writer.numbers[kind]);
}
