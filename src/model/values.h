/* EVENT.FIELD: a number that events carry. */
#pragma once

#include "model/model.h"

typedef void value_handler(void *context, const struct ktr_value *value);

/* What comes before the field; empty if `spec` is not of that form. */
struct bytes values_event(const char *spec);
/* Whether the trace has such an event, with such a field. */
bool values_exist(struct model *model, const char *spec);
/* For those of the selected events. Escapes with an error if there is no such number. */
void values_listen(struct model *model, const char *spec, value_handler *handle, void *context);
