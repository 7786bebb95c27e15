/* The lines of /tmp/perf-PID.map: "START SIZE NAME", with the numbers in hex. */
#pragma once

#include "symbols/symtab.h"

/* False for any other line. The name points into it. */
bool perf_map_parse_line(const char *line, struct symbol *symbol);
/* Adds the code that `table` has no name for. Returns how many, or -1 when out of memory. */
ssize_t perf_map_fill_in(int fd, struct symtab *table);
