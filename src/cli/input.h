/* What the commands that read a trace share: FILE, SELECT, and the verdict on the file. */
#pragma once

#include "cli/command.h"
#include "stream/stream.h"

struct input {
	const char *path;
	const char *sysroot, *vmlinux; /* or NULL */
	bool strict, shows_arguments;
	bool needs_no_names; /* of code, so none are sought beyond the trace */
	struct selection selection;

	const struct source *source; /* once it is open; the caller closes it */
	struct relay *relay;         /* that of its arguments */
	unsigned percent_shown;
	bool has_warnings; /* an analysis of it gave some */
};

/* Each fills a struct input. */
extern const struct flag input_flags[], strict_flags[], select_flags[];

/* Applies a flag whose target is a struct moment. */
int set_moment(void *target, const char *value, struct error *err);

/* Opens FILE, or -i, or the default. Leaves the name chosen in `path`. */
struct source *input_open(struct input *input, const struct arguments *arguments,
			  enum source_access access, struct error *err);
/* Two steps of that, for a command that opens files itself. */
int input_choose_path(struct input *input, const struct arguments *arguments, struct error *err);
int input_prepare(const struct input *input, struct source *source, struct error *err);
/* Fails if writing to `output` would destroy the trace. */
int input_protect(const struct input *input, const char *output, struct error *err);
/* Says what was wrong with an input that has been read. Returns the exit status, or -1. */
int input_verdict(const struct input *input, struct error *err);
/* Warns that the selection matched nothing, and why if it can tell. */
void input_explain_nothing(const struct stream *stream);
/* For a merge's before_read: shows on a terminal how far a long read of a struct input has come. */
bool input_show_progress(void *input);
/* Makes a stream of the input call that. */
void input_follow(struct input *input, struct stream *stream);
void input_free(void *input);
