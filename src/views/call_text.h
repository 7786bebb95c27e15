/* A call's arguments and result as text, where its events hold them. Else these add nothing. */
#pragma once

#include "model/model.h"

/* `a=1, name="world"` */
void describe_arguments(const struct ktr_event *entry, struct buffer *out);
void describe_result(const struct ktr_event *exit, struct buffer *out);
