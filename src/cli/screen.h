/* Standard output as an outlet for results, with colour and a pager on a terminal. */
#pragma once

#include <sys/types.h>

#include "cli/command.h"
#include "render/outlet.h"

struct screen_options {
	enum output_format format;
	bool no_pager;
};

/* Fills a struct screen_options. */
extern const struct flag screen_flags[];

struct screen {
	struct outlet outlet;
	pid_t pager;
};

void screen_open(struct screen *screen, const struct screen_options *options);
/* For a merge's before_read. `screen` is a struct screen. False once its reader has gone. */
bool screen_flush(void *screen);
/* Waits for the pager. Returns `result` if it is a failure, else whether all was written. */
int screen_close(struct screen *screen, int result, struct error *err);
