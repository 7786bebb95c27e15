/* What `ktr sql` and the Parquet export share: traces as tables, by the command line's options. */
#pragma once

#include "cli/input.h"
#include "dataset/dataset.h"

struct table_settings {
	struct strings runs, spans;
	uint64_t top;
	bool stacks;
};

/* Fills a struct table_settings. */
extern const struct flag table_flags[];

/* Start one as {input, {.options = ..., .registry = ...}}. It must not move. */
struct opened_dataset {
	struct input *input;
	struct dataset dataset;
	bool hides_progress;
	bool heeds_interrupts; /* SIGINT is blocked, and ends only what is being read */
};

/* Opens each FILE, or -i, or the default. It is to be closed even if this fails. */
int open_dataset(struct opened_dataset *opened, const struct table_settings *settings,
		 char *const *paths, size_t count, struct error *err);
/* Says the notes, unless they were shown otherwise, and the warnings; and forgets both. */
void say_notes(struct opened_dataset *opened, bool were_shown);
/* As input_verdict(), of all the traces. */
int dataset_verdict(struct opened_dataset *opened, struct error *err);
void close_dataset(struct opened_dataset *opened);

/* Whether any of the flags was given. */
bool tables_are_shaped(const struct table_settings *settings);
void table_settings_free(struct table_settings *settings);
