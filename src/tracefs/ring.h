/* The per-CPU ring buffers of one instance. */
#pragma once

#include "base/units.h"
#include "event/page.h"
#include "tracefs/tracedir.h"

/*
 * With this option, an instance gets what is written to the top level's trace_marker. Each such
 * write then fails, for everybody, whenever the instance cannot take it.
 */
#define COPY_MARKERS "options/copy_trace_marker"

/* One CPU's `stats` file. */
struct ring_stats {
	uint64_t entries, bytes; /* still unread */
	uint64_t read, overrun;
	uint64_t dropped; /* refused, or lost to nested writers */
	uint64_t now;     /* on the instance's clock, rounded down to a microsecond */
};

/* Every CPU that could come online, in order. */
int ring_list_cpus(const struct tracedir *dir, struct ids *cpus, struct error *err);
int ring_read_layout(const struct tracedir *dir, struct page_layout *layout, struct error *err);
int ring_read_stats(const struct tracedir *dir, uint32_t cpu, struct ring_stats *stats,
		    struct error *err);
struct ring_stats ring_parse_stats(const char *text);
/* The unread events of all CPUs. */
int ring_count_entries(const struct tracedir *dir, uint64_t *entries, struct error *err);

/* Whether it is an instance with COPY_MARKERS on. */
bool ring_copies_markers(const struct tracedir *dir);
/* Stops the writing to a buffer of ktr's. One that copies markers holds nothing else. */
int ring_stop(const struct tracedir *dir, struct error *err);

/* The clocks on offer, without the brackets of the chosen one. */
int ring_list_clocks(const struct tracedir *dir, struct strings *clocks, struct error *err);
/* As tracing_cpumask wants it: hexadecimal, with a comma between words of 32 bits. */
void ring_format_cpumask(const struct ids *cpus, struct buffer *out);
/* The reverse, with "0x" allowed and commas optional. A failure is a usage error. */
int ring_parse_cpumask(const char *text, struct ids *cpus, struct error *err);
