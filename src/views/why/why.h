/* Explains the longest spans: where their time went, and how the slow ones differ from the rest. */
#pragma once

#include "engine/analysis.h"

#define WHY_THREAD "thread"
/* The spans that are explained where nobody names one. */
#define WHY_USUAL_SPANS \
	"mark", "call", "lock", "io", "timer", "timerlat", "wakeup", "work_delay", "reclaim"

struct why_question {
	/* A SPAN; WHY_THREAD for the selection's pid and window; NULL for the file's incident. */
	const char *span;
	const struct selection *selection; /* NULL for all */
	struct moment at;                  /* if set, the span at that time and not the longest */
	uint64_t count;                    /* how many spans; 0 for one */
	uint64_t min_ns;
	uint64_t depth; /* how many wakers to follow in a row; 0 for the default */
	bool stacks;    /* waits at different stacks stay apart, and text shows the stacks */
	/*
	 * For people: each span has a table `causes` of its own, whose title is the sentence that
	 * sums it up. Otherwise `causes` holds them all, and the sentences are in the table `span`.
	 */
	bool table_for_each;
	bool keeps_span_table; /* even then */
	bool omits_contrast;   /* the table, and its note */
	/* Passes over a span that is most of a longer one, and waits that are no contention. */
	bool is_digest;
	const struct registry *registry; /* for the spans of plugins; may be NULL */
};

/* Start one as {question}. It must not move. */
struct why {
	struct why_question question;
	bool (*before_read)(void *context); /* as for a merge; may be NULL */
	void *context;

	struct analysis analysis; /* its results are the answer */
	struct analysis survey;
	struct stream stream;
	struct findings *findings;
};

/* Rewinds the source, and reads it twice or more. No other stream may be open on it. */
int why_answer(struct why *why, struct source *source, struct error *err);
void why_free(struct why *why);

/* What `record --why` records. */
extern const struct ktr_plugin why_recording;
