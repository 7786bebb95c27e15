/* The machine that ktr records on, and what a trace keeps about it. */
#pragma once

#include "file/meta.h"
#include "tracefs/tracedir.h"

/* Fills an empty list, in rising order. */
int read_online_cpus(struct ids *cpus, struct error *err);
/* Buffers and counters take a file for each CPU or thread, and there may be thousands. */
void allow_many_files(void);

/* These add to `meta`. Those without `err` are false when out of memory. */

/* The kernel, the CPUs, and the command that records. */
bool describe_host(struct meta *meta, char **command_line);
bool describe_block_devices(struct meta *meta);
/* The ABI, the printk formats and the tracers' event formats. */
int describe_ftrace(struct meta *meta, const struct tracedir *top, struct error *err);
/* A property that holds the text of a tracefs file. */
int describe_by_file(struct meta *meta, const char *key, const struct tracedir *dir,
		     const char *file, struct error *err);
/* From the text of printk_formats. */
bool printk_formats_parse(struct meta *meta, struct bytes text);
