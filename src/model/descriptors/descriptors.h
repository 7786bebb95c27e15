/* Which file or connection each descriptor stands for, and what is done with those. */
#pragma once

#include "model/model.h"

typedef void traffic_handler(void *context, const struct ktr_traffic *traffic);

/* Whether the trace has events that only --files and --net record. */
bool descriptors_were_asked_for(const struct meta *meta);
void descriptors_listen_for_traffic(struct model *model, traffic_handler *handle, void *context);
/* Call it before the first event, to use the next one. */
void descriptors_keep_subjects(struct model *model);
/* The path or address that the latest event was about, once; or NULL. It lasts as the model does.
 */
const char *descriptors_take_subject(struct model *model);
const struct ktr_descriptor_gaps *descriptors_gaps(const struct model *model);
