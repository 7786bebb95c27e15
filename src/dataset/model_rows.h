/* Between the passes of the model, and the rows that they give. */
#pragma once

#include "dataset/maker.h"

/* The state of one pass. */
struct modelling {
	struct scan *scan;
	struct ktr_run *run;
	struct map *stacks, *lives;
	uint64_t left_out; /* spans or intervals whose length is not known */
};

extern const struct row_maker model_passes;
/* Each value that the column `kind` can have. NULL past the last. */
const char *model_span_kind(const struct dataset *dataset, size_t index);

/* Each gets a struct modelling, and queues a row in its scan. */
void put_span(void *state, const struct ktr_span *span);
void put_interval(void *state, const struct ktr_interval *interval);
void put_sample(void *state, const struct ktr_event *event);
void put_loss(void *state, const struct ktr_event *event);

void count_event_of_task(void *state, const struct ktr_event *event);
/* Once all its events are counted. */
void put_task(const struct modelling *modelling, const struct ktr_task *task);
