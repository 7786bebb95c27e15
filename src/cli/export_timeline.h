/* The exports that show a trace along its time axis: the Chrome trace and the HTML report. */
#pragma once

#include "cli/export.h"

int export_chrome(struct export_job *job, struct error *err);
int export_html(struct export_job *job, struct error *err);
