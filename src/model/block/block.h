/* What the other parts of the model ask about block devices. */
#pragma once

#include "model/model.h"

/* "sda" for "8:0", if the trace knows; else `number` itself. */
const char *block_device_name(struct model *model, const char *number);
