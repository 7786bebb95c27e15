/* `ktr record --last` and `--when`: a recording that stays in memory until it is worth saving. */
#pragma once

#include "cli/record/flags.h"
#include "session/flight/condition.h"

struct flight_settings {
	uint64_t last_ns, last_bytes; /* either may be 0 */
	struct condition when;
	char sign[3];      /* of its comparison, as in ">="; "" for none */
	const char *limit; /* what follows that */
	uint64_t keep;
	bool watches_self;
};

/* Fills a struct flight_settings. */
extern const struct flag flight_flags[];

static inline bool flight_is_asked(const struct flight_settings *flight)
{
	return flight->last_ns || flight->last_bytes || flight->when.text || flight->keep ||
	       flight->watches_self;
}

/* Before recording_settle(). Under -a, --pid and --comm say whose incidents count. */
int flight_narrow(struct flight_settings *flight, struct plan *plan, struct error *err);
/* For flight_run(): checks the flags together, and adds what the condition needs to the plan. */
int flight_settle(struct flight_settings *flight, struct recording_settings *recording,
		  struct error *err);
/* As recording_run(). */
int flight_run(struct flight_settings *flight, struct recording_settings *recording,
	       struct error *err);
void flight_settings_free(struct flight_settings *flight);

/* Prints the percentiles and the histogram of all the spans that the watch saw. */
int flight_sum_up(const struct condition_watch *watch, struct error *err);
