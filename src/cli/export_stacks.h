/* The exports that are made of stacks. */
#pragma once

#include "cli/export.h"

int export_flame_graph(struct export_job *job, struct error *err);
int export_folded(struct export_job *job, struct error *err);
int export_callgrind(struct export_job *job, struct error *err);
