/*
 * Text from libtraceevent and its plugins. The library trusts formats and records, so it runs in a
 * sandbox, which is started for the first event that needs it. If that crashes or hangs, there is a
 * warning, and the call fails.
 */
#pragma once

#include "file/meta.h"

/* Stands after each value of a kind's `calls`. The library takes only printable ones. */
#define CALL_SEPARATOR "<~ktr~>"

enum traceevent_use {
	USE_NONE,
	USE_CALLS,   /* the text is the values of `calls` */
	USE_HANDLER, /* the text is a plugin's for the whole event */
};

enum traceevent_result {
	TEXT_FAILED,
	TEXT_WHOLE,
	TEXT_PREFIX, /* the plugin wants the usual text after its own */
};

struct traceevent;

/* For one thread. NULL when out of memory, or in a build without it. */
struct traceevent *traceevent_new(struct meta *meta, const struct warnings *warnings);
void traceevent_free(struct traceevent *client);
DEFINE_AUTO(struct traceevent *, traceevent_free)

/*
 * `calls` is a print format for the values that need a function which ktr lacks, or empty. A
 * handler of the user's own plugins is always used, and one of the system's only if `has_gaps`.
 */
enum traceevent_use traceevent_offer(struct traceevent *client, const struct format *format,
				     struct bytes calls, bool has_gaps);
/* For a kind that has a use. `text` lasts until the next call. */
enum traceevent_result traceevent_print(struct traceevent *client, const struct format *format,
					const struct record *record, uint32_t cpu,
					struct bytes *text);
