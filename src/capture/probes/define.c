#include "capture/probes/define.h"

#include <ctype.h>

#define STEM_SIZE 48 /* leaves room for suffixes, within the kernel's 63 characters */

/* All tasks share a kretprobe's slots, and each that sleeps in the function holds one. */
#define MOST_RETURN_SLOTS 4096
#define FEWEST_RETURN_SLOTS 512
#define RETURN_SLOT_BUDGET (64 * MOST_RETURN_SLOTS)

struct definer {
	struct part_context *context;
	struct sites *sites;
	struct probe_events *events;
	struct map names; /* those in use */
	const char *kretprobe;
	bool can_append; /* one event may have several probes */
	struct site *site;
	uint32_t number;   /* of the site, which all places of a USDT probe share */
	struct map shapes; /* such a probe's events, by their fields' names and types */
};

/* "ns::Box<int>::get" gives "ns_Box_int_get". Of a long name, the end says the most. */
static const char *event_stem(struct sites *sites, const char *function)
{
	char stem[STEM_SIZE];
	size_t length = 0, whole = strlen(function);

	function += whole - MIN(whole, sizeof(stem) - 2);
	if (isdigit((uint8_t)*function))
		stem[length++] = '_';
	for (const char *at = function; *at; at++) {
		if (isalnum((uint8_t)*at) || *at == '_')
			stem[length++] = *at;
		else if (length && isalnum((uint8_t)at[1]))
			stem[length++] = '_';
	}
	return length ? sites_text(sites, "%.*s", (int)length, stem) : "probe";
}

static const char *claim_name(struct definer *definer, const char *stem, const char *suffix)
{
	struct sites *sites = definer->sites;
	const char *name = sites_text(sites, "%s%s", stem, suffix);
	/* An event is a folder, beside its group's own files. */
	bool is_file = !strcmp(name, "enable") || !strcmp(name, "filter");

	for (int i = 2; *name && (is_file || map_get(&definer->names, (uintptr_t)name)); i++) {
		name = sites_text(sites, "%s%s_%d", stem, suffix, i);
		is_file = false;
	}
	sites->out_of_memory |= !map_put(&definer->names, (uintptr_t)name, definer);
	return name;
}

static int add_probe(struct definer *definer, const char *type, const char *name, const char *place,
		     const char *fields, struct error *err)
{
	struct journal *journal = definer->context->journal;
	const char *event = sites_text(definer->sites, "%s/%s", journal_name(journal), name);
	const char *definition =
		sites_text(definer->sites, "%s:%s %s%s", type, event, place, fields);

	if (definer->sites->out_of_memory)
		return fail_memory(err);
	return journal_add_dynamic_event(
		journal, definer->site->note.is_user ? "uprobe_events" : "kprobe_events", event,
		definition, err);
}

static int note_event(struct definer *definer, const char *name, enum probe_role role,
		      struct error *err)
{
	struct part_context *context = definer->context;
	struct sites *sites = definer->sites;
	const char *group = journal_name(context->journal);
	struct probe_event event = {.name = name, .note = definer->site->note};
	uint64_t id;

	if (tracedir_read_number(context->top, sites_text(sites, "events/%s/%s/id", group, name),
				 &id, err))
		return -1;
	event.id = id;
	event.site = definer->site;
	event.note.site = definer->number;
	event.note.role = role;
	if (!array_add(definer->events, event) || !meta_set_probe(context->news, id, &event.note) ||
	    !strings_add(&context->defined_events, sites_text(sites, "%s:%s", group, name)))
		return fail_memory(err);
	return 0;
}

/* Before Linux 5.4, a second probe of one name replaces the first, and the write succeeds. */
static bool kernel_appends_probes(const struct tracedir *top)
{
	CLEANUP(buffer_free) struct buffer readme = {0};
	struct error ignored;

	return !tracedir_read(top, "README", &readme, &ignored) &&
	       strstr(buffer_text(&readme), "Create/append/");
}

/* One event takes all the places where it can, since each event is slow to remove. */
static int define_exits(struct definer *definer, const char *stem, const char *suffix,
			const struct strings *places, const char *fields, struct error *err)
{
	const char *name = NULL;

	array_each (place, places) {
		if (name && definer->can_append &&
		    !add_probe(definer, "p", name, *place, fields, err))
			continue;
		name = claim_name(definer, stem, suffix);
		if (add_probe(definer, "p", name, *place, fields, err) ||
		    note_event(definer, name, PROBE_RETURN, err))
			return -1;
	}
	return 0;
}

static int define_return_hook(struct definer *definer, const char *stem, struct error *err)
{
	struct site *site = definer->site;
	const char *name = claim_name(definer, stem, "_ret");

	if (!add_probe(definer, site->note.is_user ? "r" : definer->kretprobe, name, site->entry,
		       site->fields.exit, err))
		return note_event(definer, name, PROBE_RETURN, err);
	if (!site->is_one_of_many)
		return -1;
	site->hooks_return = false;
	site->remark = "only entries are recorded, since the kernel refused a return probe";
	return 0;
}

static int handle_refusal(struct definer *definer, struct error *err)
{
	const struct site *site = definer->site;

	if (site->is_one_of_many) {
		const char *remark =
			sites_text(definer->sites, "%s is left out: the kernel refused it",
				   site->note.function);

		return strings_add(&definer->sites->left_out, remark) ? 0 : fail_memory(err);
	}
	if (!site->note.is_user && err->code == EINVAL &&
	    (!strchr(err->message, '\n') || strstr(err->message, "Failed to register")))
		error_hint(
			err,
			"Code that runs only at boot, or that tracing itself needs, cannot be probed.");
	return -1;
}

/* Of " a=%di:s32 b=+0(%si):string", " a:s32 b:string". Equal ones have equal addresses. */
static uintptr_t shape_of(struct sites *sites, const char *fields)
{
	CLEANUP(buffer_free) struct buffer shape = {0};
	bool is_place = false;

	for (const char *at = fields; *at; at++) {
		is_place = *at == '=' || (is_place && *at != ':' && *at != ' ');
		if (!is_place)
			buffer_add_char(&shape, *at);
	}
	sites->out_of_memory |= shape.failed;
	return (uintptr_t)sites_text(sites, "%s", buffer_text(&shape));
}

static int define_site(struct definer *definer, struct error *err)
{
	const struct site *site = definer->site;
	uintptr_t shape = shape_of(definer->sites, site->fields.entry);

	if (!site->continues) {
		definer->number++;
		map_free(&definer->shapes);
	}
	const char *name = definer->can_append ? map_get(&definer->shapes, shape) : NULL;

	if (name && !add_probe(definer, "p", name, site->entry, site->fields.entry, err))
		return 0;
	name = claim_name(definer, event_stem(definer->sites, site->stem ?: site->note.function),
			  "");
	if (add_probe(definer, "p", name, site->entry, site->fields.entry, err))
		return handle_refusal(definer, err);
	if (!map_put(&definer->shapes, shape, (void *)name))
		return fail_memory(err);
	if ((site->hooks_return && define_return_hook(definer, name, err)) ||
	    define_exits(definer, name, "_ret", &site->returns, site->fields.exit, err) ||
	    define_exits(definer, name, "_tail", &site->tail_calls, site->fields.tail_call, err))
		return -1;
	return note_event(definer, name, site_has_exit(site) ? PROBE_ENTRY : PROBE_POINT, err);
}

int define_sites(struct part_context *context, struct sites *sites, struct probe_events *events,
		 struct error *err)
{
	size_t slots = RETURN_SLOT_BUDGET / MAX(sites->all.count, 1);
	struct definer definer = {context, sites, events,
				  .can_append = kernel_appends_probes(context->top)};
	int status = 0;

	definer.kretprobe =
		sites_text(sites, "r%zu", MIN(MAX(slots, FEWEST_RETURN_SLOTS), MOST_RETURN_SLOTS));
	for (size_t i = 0; !status && i < sites->all.count; i++) {
		definer.site = &sites->all.items[i];
		if (define_site(&definer, err))
			status = error_context(err, "cannot probe %s", definer.site->note.function);
	}
	map_free(&definer.names);
	map_free(&definer.shapes);
	if (!status && !events->count)
		return error_context(err, "the kernel refused every probe");
	return status;
}
