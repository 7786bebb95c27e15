/* A command line, such as "ktr report trace.ktr --sched", as a list of its words. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* A zeroed one is empty. */
struct words {
	struct strings list;
	bool failed; /* out of memory */
};

/* Takes words up to a NULL. */
void words_add(struct words *words, ...) __attribute__((sentinel));
/* The same for an argv. It leaves "--" out, so that options may follow. */
void words_add_arguments(struct words *words, char *const *argv);
/* As a shell would split it, with '', "", $'' and \. */
int words_parse(struct words *words, const char *line, struct error *err);
/* For a shell, and in printable characters. */
void words_quote(const struct words *words, struct buffer *out);

struct option_words {
	size_t first, count; /* its words */
	char name[64];       /* the long one, or else its letter; "" for an operand */
	const char *value;
};

typedef bool option_test(const char *name);

/* Each option in turn, from a zeroed one. False past the last. */
bool words_next(const struct words *words, struct option_words *option);
/* Adds the options of `from` that pass, each with its value. */
void words_copy(struct words *to, const struct words *from, option_test *passes);
/* The last value of an option, "" if it takes none, or NULL if it is absent. */
const char *words_value(const struct words *words, const char *name);
void words_free(struct words *words);
