/* The flags that the commands that record have in common. */
#pragma once

#include "cli/command.h"
#include "session/recording.h"

/* Each fills a struct recording_settings. */
extern const struct flag what_flags[];       /* -e and its kin, and probes */
extern const struct flag short_call_flags[]; /* --min, where that shapes no table */
extern const struct flag tracer_flags[];     /* -p and its kin */
extern const struct flag analysis_flags[];   /* --sched, --profile and so on */
extern const struct flag who_flags[];
extern const struct flag service_flags[];   /* --cgroup and --comm */
extern const struct flag how_flags[];       /* without -o */
extern const struct flag placement_flags[]; /* --recorder-cpus and -r */
extern const struct flag output_flags[];    /* -o */

int set_limit(void *target, const char *value, struct error *err); /* a duration above 0 */

/* The groups of a command whose struct recording_settings lies at `offset`, without -o. */
/* clang-format off */
#define WHAT_GROUPS(offset) \
	{"What: events and probes", what_flags, offset}, \
	OTHER_WHAT_GROUPS(offset)
#define WHAT_GROUPS_WITH_MIN(offset) \
	{"What: events and probes", what_flags, offset}, \
	{NULL, short_call_flags, offset}, \
	OTHER_WHAT_GROUPS(offset)
#define OTHER_WHAT_GROUPS(offset) \
	{"What: tracers", tracer_flags, offset}, \
	{"What: analyses", analysis_flags, offset}
#define WHO_AND_HOW_GROUPS(offset) \
	{"Who", who_flags, offset}, {NULL, service_flags, offset}, {"How", how_flags, offset}, \
	{NULL, placement_flags, offset}
/* clang-format on */
