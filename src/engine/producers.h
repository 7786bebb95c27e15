/*
 * The plugins that add spans and counters to one model. Each runs at most once, however many
 * listen, and lasts as long as the model does.
 */
#pragma once

#include "engine/registry.h"
#include "model/spans.h"

struct analysis;

/* Set by the caller, the rest being zero. It must not move. */
struct producers {
	struct model *model;
	const struct registry *registry; /* NULL for the built-in kinds of span alone */
	struct analysis *analysis;       /* NULL if the model has none... */
	const struct warnings *warnings; /* ...and then, where ktr_warn() goes */

	ARRAY(struct ktr_run *) runs;
};

/* Unless it runs already. */
struct ktr_run *producers_start(struct producers *producers, const struct ktr_plugin *plugin);
/* As spans_listen(), for the kinds of plugins too. */
void producers_listen(struct producers *producers, const char *spec, span_handler *handle,
		      void *context);
