/* The values that --by groups spans and samples by, other than their task and CPU. */
#pragma once

#include "model/model.h"

/* Each is interned, or NULL. */
struct label {
	const char *fields[MOST_LABEL_FIELDS];
	const char *object, *cgroup;
};

void labels_start(struct model *model);

/* A label is NULL, or a text that is equal for equal values and then has one address. */

/* Fills in those fields that `label` lacks and the event has. */
const char *label_with_fields(const char *label, const struct ktr_event *event);
/* These change nothing unless --by has that key. A cgroup that the label has stays. */
const char *label_with_object(struct model *model, const char *label, const char *object);
const char *label_with_cgroup(struct model *model, const char *label, const struct ktr_task *task);
/* Any other text counts as the value of the first field. */
struct label label_parts(const struct model *model, const char *label);

/* Where the task's process is now; NULL if the trace does not say. */
const char *cgroup_of_task(const struct model *model, const struct ktr_task *task);
