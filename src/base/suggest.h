/* Near misses for a name that matched nothing. */
#pragma once

#include "base/error.h"

#define SUGGESTIONS 4

/* Start one as {.wanted = name}, offer it every candidate, then add the result to the error. */
struct suggest {
	const char *wanted;
	int count;
	struct suggestion {
		int distance;
		char text[160];
	} best[SUGGESTIONS];
};

/* Judges by `candidate`, and shows `shown`: "sched_switch" may show as "sched:sched_switch". */
void suggest_offer_as(struct suggest *suggest, const char *candidate, const char *shown);
void suggest_offer(struct suggest *suggest, const char *candidate);
/* Adds "Did you mean ...?" if anything came near. Returns -1. */
int suggest_hint(const struct suggest *suggest, struct error *err);
