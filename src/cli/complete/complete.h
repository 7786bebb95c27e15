/*
 * `ktr complete WORD...`, which the scripts of completions/ call with the words after "ktr", up to
 * the cursor. The first line of its answer is "words", "files", "folders", or "command N" if a
 * program's own command line starts at the Nth word. Each further line is a candidate for the whole
 * last word, then a tab and what it means.
 */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

struct completion {
	const char *word;  /* the one being completed */
	const char *part;  /* its tail that candidates are for: what follows "--name=" or a comma */
	const char *trace; /* the file that the command would read; NULL if it asks the kernel */
	const char *action;
	struct strings lines;
};

int run_completion(char **words, struct error *err);

/* Keeps the candidate if it continues `part`. `meaning` may be NULL. */
void offer(struct completion *completion, const char *candidate, const char *meaning);
/* The same for each word of "a|b|c". */
void offer_choices(struct completion *completion, const char *choices);
/* `kind` is a word of a usage line or a flag's value: "EVENT", "dwarf|fp". */
void offer_values(struct completion *completion, const char *kind);

void offer_events(struct completion *completion);
void offer_functions(struct completion *completion);
void offer_tracers(struct completion *completion);
void offer_clocks(struct completion *completion);
void offer_instances(struct completion *completion);
void offer_ftrace_options(struct completion *completion);
void offer_user_probes(struct completion *completion);
