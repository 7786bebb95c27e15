/* Whom a recording covers, and when it begins. */
#pragma once

#include "capture/command/workload.h"
#include "capture/members/choice.h"
#include "capture/members/pid_list.h"
#include "capture/part.h"

/* A zeroed one is empty. */
struct targets {
	struct part_targets shared;
	pid_t command;      /* as ftrace numbers it, whether or not it is covered; 0 for none */
	pid_t self;         /* the calling thread, likewise */
	struct ids threads; /* of the chosen processes, that the pid filter began with */
	struct choice choice;
	ARRAY(struct pid_list) lists;
};

/* Finds the processes of -P, --cgroup and --comm. Unless `can_watch`, no others will join. */
int targets_check(struct targets *targets, const struct plan *plan, bool can_watch,
		  const struct warnings *warnings, struct error *err);
/* Whether the plan covers, from its start, a 32-bit program on a 64-bit kernel. */
bool targets_have_32_bit(const struct plan *plan);
/* Forks the command, if any, and learns ftrace's ids with the help of `scratch`, if not NULL. */
int targets_launch(struct targets *targets, const struct plan *plan, struct workload *workload,
		   const struct tracedir *scratch, struct error *err);
/* Sets `starts_at_exec` in those instances that can. Before they have a tracer or a pid filter. */
void targets_await_exec(const struct targets *targets, const struct tracedir *top,
			struct instance *const *instances, size_t count);
/* Limits an instance's events, or its tracer, to the targets. */
int targets_follow(struct targets *targets, struct instance *instance, bool tracer,
		   struct error *err);
/* Whether the processes that -P named have ended, and no others can join. */
bool targets_are_gone(const struct targets *targets);
void targets_free(struct targets *targets);

/* Keeps ktr's threads, and those that it starts later, from a tracer. */
int targets_spare_self(const struct targets *targets, const struct instance *instance,
		       struct error *err);
/* A filter that passes all but what ktr's present threads do; empty if there is none. */
void targets_filter_out_self(const struct targets *targets, struct buffer *filter);
