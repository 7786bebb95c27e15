/*
 * -l FUNC:COMMAND. In set_ftrace_filter, a command fires for every task, ktr included, and leaves
 * no trace of when it did. So each becomes a kprobe with the trigger of the same name.
 */
#pragma once

#include "base/buffer.h"
#include "capture/plan.h"

struct setup;

/* Takes one -l: its commands become choices, and the rest the tracer's filter. */
int plan_add_functions(struct plan *plan, const char *list, struct error *err);
bool plan_has_function_commands(const struct plan *plan);

/* Makes the probes, and chooses their events. A dry run only finds and describes them. */
int function_commands_define(struct setup *setup, struct error *err);
/* Adds their triggers. Call it before tracing goes on, and again after. */
int function_commands_arm(struct setup *setup, bool is_on, struct error *err);
/* Fills an empty buffer with their triggers' condition, which keeps ktr from setting them off. */
void function_commands_condition(const struct setup *setup, struct buffer *filter);
