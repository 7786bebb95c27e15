#include "capture/perf/naming.h"

#include <time.h>

#include "base/io.h"

#define SYMBOLS_PATIENCE_NS (10 * NS_PER_S)
#define DWARF_PATIENCE_NS (20 * NS_PER_S)

static int ask_for_names(struct namer *namer, struct object *object, const struct name_sink *sink,
			 struct error *err)
{
	bool with_dwarf = object->detail == NAMES_WITH_DWARF;

	namer->parser.sandbox.job.patience_ns =
		patience_after(with_dwarf ? DWARF_PATIENCE_NS : SYMBOLS_PATIENCE_NS, namer->hangs);
	if (namer->wants_variables && !object->has_variables &&
	    parser_symbols(&namer->parser, &object->file, ONLY_VARIABLES, sink, err))
		return -1;
	object->has_variables = true;
	return parser_names(&namer->parser, &object->file, object->unnamed.items,
			    object->unnamed.count, with_dwarf, sink, err);
}

/* DWARF is the larger and the more intricate part, so the symbols alone get a second try. */
static void name_file_code(struct namer *namer, struct object *object, struct object_note *note,
			   struct buffer *complaint)
{
	struct name_sink sink = {&note->symbols, &note->nameless, &note->inlines, &object->named};
	struct error why;

	addresses_sort(&object->unnamed);
	while (object->detail != NO_NAMES && object_is_intact(object) &&
	       ask_for_names(namer, object, &sink, &why)) {
		namer->hangs += why.code == ETIMEDOUT;
		object->detail++;
		complaint->size = 0;
		buffer_printf(complaint, "%s is shown %s: %s", object->path,
			      object->detail == NO_NAMES ? "by addresses"
							 : "without inlined functions and sources",
			      why.message);
	}
	object->unnamed.count = 0;
}

static int64_t lead_over_monotonic(clockid_t clock)
{
	uint64_t now = clock == CLOCK_MONOTONIC ? 0 : clock_ns(clock);

	return now ? (int64_t)(now - monotonic_ns()) : 0;
}

/*
 * Some runtimes write their map late, or only as they exit, so the unnamed are tried again. A
 * jitdump may also tell late that code was replaced, so with one, all are.
 */
static bool name_jit_code(struct namer *namer, struct object *object, struct object_note *note)
{
	struct jit_map *jit = object->jit;
	struct addresses *seen = &object->unnamed;
	bool lacks_names = false;
	size_t left = 0;

	if (!jit_map_refresh(jit, lead_over_monotonic(namer->clock)) ||
	    !symbol_history_store(&jit->code, seen, &note->symbols))
		return false;
	array_each (address, seen) {
		bool is_named = symbol_history_find(&jit->code, *address);

		lacks_names |= !is_named;
		if ((!is_named || jit->dump.read_to) &&
		    !(left && seen->items[left - 1] == *address))
			seen->items[left++] = *address;
	}
	seen->count = left;
	if (lacks_names == object->lacks_names)
		return true;
	object->lacks_names = lacks_names;
	note->jit = jit->process;
	note->jit.lacks_names = lacks_names;
	return true;
}

bool name_object(struct namer *namer, struct object *object, struct meta *news,
		 struct buffer *complaint)
{
	struct object_note *note = meta_object(news, object->id);

	if (note && object->jit)
		return name_jit_code(namer, object, note);
	if (note)
		name_file_code(namer, object, note, complaint);
	return note;
}
