/* What users of perf, trace-cmd and bcc type out of habit, and what to tell them. */
#pragma once

#include "cli/command.h"

/* A list is of words, each between spaces. */
bool is_among(const char *list, const char *word);

/* Adds how ktr does what another tool's command of this name does. False if there is none. */
bool advise_on_command(const char *name, struct error *err);
/* The same for a flag that `command` lacks. `spelling` is "-x" or "--name". */
bool advise_on_flag(const struct command *command, const char *spelling, struct error *err);
/* The same for a long flag that another command has. */
bool advise_on_owner(const char *spelling, struct error *err);
/*
 * Fails if a flag that ktr has is clearly meant as another tool's. `next` is the rest of its word
 * if `is_joined`, and else the next word, or NULL.
 */
int refuse_habit(const struct command *command, const char *spelling, const char *next,
		 bool is_joined, struct error *err);
/* Fails if the latest word, which comes before any "--", is clearly meant as something else. */
int refuse_operand(const struct command *command, const struct arguments *arguments,
		   struct error *err);
