#include "capture/probes/needed_uprobes.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "capture/probes/fetch.h"
#include "capture/probes/needed_places.h"
#include "capture/probes/program_files.h"
#include "symbols/user/call_abi.h"

struct needed_uprobe {
	const struct event_need *need;
	enum needed_place kind;
	struct bytes name, functions;
	const char *fields;
};

struct placer {
	struct part_context *context;
	struct event_set *chosen;
	struct guarded_elf *binary;
	const struct call_abi *abi;
	struct strings done; /* the events and places that this binary has already */
	bool has_placed;
	size_t refused;
	struct error refusal;
};

static bool parse(const struct event_need *need, struct needed_uprobe *uprobe)
{
	static const char *const prefixes[] = {
		[NEEDED_ENTRY] = "uprobe:",
		[NEEDED_RETURN] = "uprobe-return:",
		[NEEDED_STORED] = "uprobe-stored:",
	};

	for (enum needed_place kind = 0; kind < COUNT_OF(prefixes); kind++) {
		if (!starts_with(need->name, prefixes[kind]))
			continue;
		*uprobe = (struct needed_uprobe){need, kind,
						 .fields = need->name + strlen(prefixes[kind])};
		uprobe->name = need_next_word(&uprobe->fields);
		uprobe->functions = need_next_word(&uprobe->fields);
		return true;
	}
	return false;
}

static void add_value(struct buffer *out, const struct call_abi *abi, struct bytes value,
		      uint64_t detail)
{
	const char *argument = value.data + strlen("$arg");

	if (bytes_equal(value, "$retval") && detail == RESULT_IS_FIRST_ARGUMENT)
		fetch_add_place(out, call_abi_place(abi, 0));
	else if (bytes_equal(value, "$retval"))
		buffer_printf(out, "%%%s", abi->result);
	else if (bytes_equal(value, "$stored"))
		buffer_printf(out, "+0(%%%s)", kept_register_name(detail));
	else if (starts_with(value.data, "$arg") && *argument > '0' && *argument <= '9')
		fetch_add_place(out, call_abi_place(abi, *argument - '1'));
	else
		buffer_printf(out, "%s%.*s", isdigit((uint8_t)*value.data) ? "\\" : "",
			      (int)value.size, value.data);
}

static void add_fields(struct buffer *out, const struct call_abi *abi, const char *fields,
		       uint64_t detail)
{
	while (*fields) {
		struct bytes word = need_next_word(&fields);
		size_t name = MIN(strcspn(word.data, "=") + 1, word.size);

		buffer_printf(out, " %.*s", (int)name, word.data);
		add_value(out, abi, (struct bytes){word.data + name, word.size - name}, detail);
		buffer_printf(out, ":x%d", abi->word_size * 8);
	}
}

/*
 * All places of one name make one event, since the kernel takes long to remove each. The binary is
 * named by our descriptor, as its path may by now be another file's. False when out of memory.
 */
static bool define(struct placer *placer, const struct needed_uprobe *uprobe, uint64_t offset,
		   uint64_t detail)
{
	struct journal *journal = placer->context->journal;
	CLEANUP(buffer_free) struct buffer line = {0};
	const char *name = TEXT("%.*s", (int)uprobe->name.size, uprobe->name.data);
	const char *key = TEXT("%s %" PRIx64, name, offset);

	if (strings_contain(&placer->done, key))
		return true;
	if (!strings_add(&placer->done, key))
		return false;
	if (!journal)
		return true;
	const char *group = journal_name(journal), *event = TEXT("%s/%s", group, name);

	buffer_printf(&line, "p:%s /proc/self/fd/%d:0x%" PRIx64, event, placer->binary->fd, offset);
	add_fields(&line, placer->abi, uprobe->fields, detail);
	if (line.failed)
		return false;
	if (!journal_add_dynamic_event(journal, "uprobe_events", event, buffer_text(&line),
				       &placer->refusal)) {
		placer->has_placed = true;
		return event_set_add_needed(placer->chosen, TEXT("%s:%s", group, name),
					    uprobe->need);
	}
	placer->refused++;
	return true;
}

static int place_one(struct placer *placer, const struct needed_uprobe *uprobe, struct error *err)
{
	CLEANUP(buffer_free) struct buffer question = {0}, answer = {0};

	buffer_printf(&question, "%d%.*s", uprobe->kind, (int)uprobe->functions.size,
		      uprobe->functions.data);
	if (question.failed)
		return fail_memory(err);
	if (guarded_elf_ask(placer->binary, find_needed_places, buffer_bytes(&question), &answer,
			    err))
		return -1;
	for (struct cursor in = cursor_over(buffer_bytes(&answer), false); in.left && !in.failed;) {
		uint64_t offset = cursor_varint(&in), detail = cursor_varint(&in);

		if (!in.failed && !define(placer, uprobe, offset, detail))
			return fail_memory(err);
	}
	return 0;
}

static void describe(const struct placer *placer)
{
	struct buffer *out = &placer->context->description;

	buffer_printf(out, "%zu uprobe%s for an analysis in ", placer->done.count,
		      plural(placer->done.count));
	escape_for_terminal(out, bytes_of(placer->binary->path));
	buffer_add_char(out, '\n');
}

static void place_in(struct placer *placer, struct guarded_elf *binary)
{
	const struct warnings *warnings = placer->context->warnings;
	struct needed_uprobe uprobe;
	struct error err;

	placer->binary = binary;
	placer->abi = call_abi_of(binary->machine);
	placer->refused = 0;
	array_each (need, &placer->context->plan->needs) {
		if (placer->abi && parse(need, &uprobe) && place_one(placer, &uprobe, &err)) {
			warn(warnings, "%s is not probed in full: %s", binary->path, err.message);
			break;
		}
	}
	if (placer->refused)
		warn(warnings, "the kernel refused %zu of the %zu probes in %s: %s",
		     placer->refused, placer->done.count, binary->path, placer->refusal.message);
	if (placer->done.count)
		describe(placer);
	strings_free(&placer->done);
	guarded_elf_rest(binary);
}

static const struct event_need *first_uprobe(const struct plan *plan)
{
	struct needed_uprobe uprobe;

	array_each (need, &plan->needs)
		if (parse(need, &uprobe))
			return need;
	return NULL;
}

/* One event with many places, and a field that is a constant, came together. */
static bool kernel_has_uprobes(const struct tracedir *top)
{
	CLEANUP(buffer_free) struct buffer readme = {0};
	struct error ignored;

	return tracedir_has(top, "uprobe_events") &&
	       !tracedir_read(top, "README", &readme, &ignored) &&
	       strstr(buffer_text(&readme), "\\imm-value");
}

int place_needed_uprobes(struct part_context *context, const struct part_targets *targets,
			 struct event_set *chosen, struct error *err)
{
	const struct event_need *need = first_uprobe(context->plan);
	CLEANUP(elf_files_free) struct elf_files binaries = {0};
	struct placer placer = {context, chosen};

	if (!need)
		return 0;
	if (!kernel_has_uprobes(context->top)) {
		warn(context->warnings,
		     "%s goes without its uprobes, which need CONFIG_UPROBE_EVENTS and Linux 5.4",
		     need->analysis);
		return 0;
	}
	if (!list_program_files(context->plan->command, &targets->processes,
				plan_covers_machine(context->plan), &binaries))
		return fail_memory(err);
	array_each (binary, &binaries)
		place_in(&placer, *binary);
	if (context->journal && !placer.has_placed)
		warn(context->warnings,
		     "%s goes without its uprobes, since no binary of the program has a place for them",
		     need->analysis);
	return 0;
}
