/* Candidates that come from the running kernel, or from the trace that the command would read. */
#include "capture/probes/kernel_functions.h"
#include "cli/complete/complete.h"
#include "file/source.h"
#include "tracefs/events.h"
#include "tracefs/functions.h"
#include "tracefs/ring.h"

/* The shell is seldom root's, even if the command will be: 'sudo ktr record -e <Tab>'. */
static struct tracedir *open_tracefs(void)
{
	struct error ignored;

	return tracedir_open_top(&ignored);
}

static struct source *open_trace(const struct completion *completion)
{
	struct error ignored;

	return *completion->trace ? source_open(completion->trace, SOURCE_ONCE, &ignored) : NULL;
}

/* Anyone may read these names. Offers those of functions that start with `prefix`, less it. */
static void offer_kallsyms(struct completion *completion, const char *prefix)
{
	CLEANUP(kernel_functions_free) struct kernel_functions functions = {0};
	struct error ignored;

	kernel_functions_read(&functions, &ignored);
	array_each (function, &functions.all)
		if (starts_with(function->name, prefix))
			offer(completion, function->name + strlen(prefix), NULL);
}

/* Systems come first, as they are few; events once something is typed. */
static void offer_event(struct completion *completion, const char *name)
{
	size_t system_length = strcspn(name, ":");

	if (strchr(completion->part, ':')) {
		offer(completion, name, NULL);
		return;
	}
	offer(completion, TEXT("%.*s", (int)system_length, name), NULL);
	if (*completion->part && name[system_length])
		offer(completion, name + system_length + 1, NULL);
}

static void offer_trace_events(struct completion *completion)
{
	AUTO(source_close) struct source *source = open_trace(completion);

	if (source)
		array_each (format, &source->meta.catalog.formats)
			offer_event(completion, (*format)->full_name);
}

void offer_events(struct completion *completion)
{
	if (completion->trace) {
		offer_trace_events(completion);
		return;
	}
	AUTO(tracedir_close) struct tracedir *top = open_tracefs();
	CLEANUP(strings_free) struct strings names = {0};
	struct error ignored;

	if (!top || events_list(top, &names, &ignored))
		offer_kallsyms(completion, "__traceiter_");
	array_each (name, &names)
		offer_event(completion, *name);
}

static void offer_symbols(struct completion *completion, struct symtab *table)
{
	symtab_settle(table);
	array_each (symbol, &table->symbols)
		if (symbol->is_code)
			offer(completion, symbol->name, NULL);
}

static void offer_trace_functions(struct completion *completion)
{
	AUTO(source_close) struct source *source = open_trace(completion);

	if (!source)
		return;
	offer_symbols(completion, &source->meta.kernel);
	map_each (slot, &source->meta.objects)
		offer_symbols(completion, &((struct object_note *)slot->value)->symbols);
	map_each (slot, &source->meta.probes)
		offer(completion, ((const struct probe_note *)slot->value)->function, NULL);
}

void offer_functions(struct completion *completion)
{
	if (completion->trace) {
		offer_trace_functions(completion);
		return;
	}
	/* Tens of thousands of names would only stall the shell. */
	if (!*completion->part)
		return;
	AUTO(tracedir_close) struct tracedir *top = open_tracefs();
	CLEANUP(traceables_free) struct traceables functions = {0};
	bool has_module = strchr(completion->part, ':');
	struct error ignored;

	if (!top || traceables_load(top, &functions, &ignored))
		offer_kallsyms(completion, "");
	array_each (function, &functions.all)
		offer(completion,
		      has_module ? TEXT("%s:%s", function->module, function->name) : function->name,
		      NULL);
}

typedef int name_reader(const struct tracedir *top, const char *file, struct strings *names,
			struct error *err);

/* `usual` stands in where tracefs is out of reach. */
static void offer_from(struct completion *completion, name_reader *read_names, const char *file,
		       const char *usual)
{
	AUTO(tracedir_close) struct tracedir *top = open_tracefs();
	CLEANUP(strings_free) struct strings names = {0};
	struct error ignored;

	if (!top || read_names(top, file, &names, &ignored))
		offer_choices(completion, usual);
	array_each (name, &names)
		offer(completion, *name, NULL);
}

static int read_clocks(const struct tracedir *top, const char *file, struct strings *names,
		       struct error *err)
{
	return ring_list_clocks(top, names, err);
}

void offer_tracers(struct completion *completion)
{
	offer_from(completion, tracedir_read_words, "available_tracers", "function|function_graph");
}

void offer_clocks(struct completion *completion)
{
	offer_from(completion, read_clocks, NULL, "local|global|mono|mono_raw|boot");
}

void offer_instances(struct completion *completion)
{
	offer_from(completion, tracedir_list, "instances", "");
}

void offer_ftrace_options(struct completion *completion)
{
	offer_from(completion, tracedir_list, "options", "");
}
