/* The export of a dataset's tables, as a folder of Parquet files. */
#pragma once

#include "cli/dataset.h"

/* `names` chooses tables; if it is empty, all are written. Returns the exit status, or -1. */
int export_parquet(struct opened_dataset *opened, const struct strings *names, const char *folder,
		   struct error *err);
