/* Watches a recording that may never end for a condition, in bounded memory. */
#pragma once

#include "file/source.h"
#include "model/spans.h"
#include "result/histogram.h"
#include "session/flight/incident.h"

struct condition_watch {
	/* Set by the caller, the rest being zero. */
	const struct condition *condition;
	void (*on_incident)(void *context, const struct incident *incident);
	void *context;
	/* In place of spans_listen(), for kinds that the model lacks; may be NULL. */
	void (*listen)(void *context, struct model *model, span_handler *handle, void *listener);
	bool watches_self;

	struct ktr_stats spans; /* all that ended, whatever their length */
	uint64_t unpaired;
	struct arena arena; /* of `spans` */
};

/* Reads the source to its end. */
int condition_watch_run(struct condition_watch *watch, struct source *source, struct error *err);
void condition_watch_free(struct condition_watch *watch);
