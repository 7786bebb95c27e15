/* The part of --hist for a number that events carry. */
#pragma once

#include <ktr/plugin.h>

/* Text draws the buckets of only so many rows. */
#define DRAWN_ROWS 3

void hist_add_value(struct ktr_run *run, struct ktr_tally *rows, const struct ktr_value *value);
/* The tables `values` and `buckets`. */
void hist_make_value_tables(struct ktr_run *run, struct ktr_tally *rows);
