/* What the model's own loop does about the coming and going of tasks. */
#pragma once

#include "model/model.h"

void threads_start(struct model *model);
/* Between two events. */
void threads_retire_the_due(struct model *model);
/* Runs all endings. The threads stay, for whoever asks about them afterwards. */
void threads_finish(struct model *model);
