/* Histograms that the kernel keeps, with hist triggers and synthetic events: the way in. */
#pragma once

#include "capture/plan.h"
#include "result/table.h"

/* The kernel's limits, and then ktr's choice. */
#define SMALLEST_HIST_SIZE 128
#define LARGEST_HIST_SIZE 131072
#define DEFAULT_HIST_SIZE 32768

struct hist_request {
	const char *subject; /* a SPAN, an EVENT.FIELD or a statement */
	const char *by;      /* or NULL */
	const char *filter;  /* of an EVENT.FIELD; or NULL */
	uint64_t size;       /* the entries of a table; a power of two */
	bool has_own_probes; /* from flags, and not from the span */
};

/* All that has been summed up so far. Start one with its arena's `err`. It outlasts the summing. */
struct hist_reading {
	struct arena arena;
	struct section section;
	uint64_t elapsed_ns;
	uint64_t dropped; /* for lack of room in a table */
	uint64_t unpaired;
	bool knows_unpaired;
	ARRAY(const char *) warnings;
};

void hist_reading_free(struct hist_reading *reading);

/* Whether it is in the language of `trace-cmd sqlhist`. */
bool hist_is_statement(const char *subject);
bool hist_is_field(const char *subject);
/* Fails for a span that the kernel cannot sum up. */
int hist_check_span(const char *span, struct error *err);
/* Whether the span ends where no pid filter would see it. */
bool hist_needs_machine(const char *span);

struct summing;

/* Sets the kernel up, with the triggers paused and the command held. Blocks signals.h's signals. */
struct summing *summing_open(const struct plan *plan, const struct hist_request *request,
			     const struct warnings *warnings, struct error *err);
int summing_begin(struct summing *summing, struct error *err);
/* Returns 0 at each multiple of `interval_ns`, if that is not 0; 1 once it has ended; or -1. */
int summing_wait(struct summing *summing, uint64_t interval_ns, struct error *err);
/* Fails through the reading's arena. */
int summing_read(struct summing *summing, struct hist_reading *reading);
/* Restores the kernel, and ends a command that still runs. Returns its status, or 0 for none. */
int summing_close(struct summing *summing);
