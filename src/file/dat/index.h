/* Everything in a trace.dat but its pages: the metadata, and where each lane's pages lie. */
#pragma once

#include "event/page.h"
#include "file/dat/clock.h"
#include "file/dat/input.h"
#include "file/dat/layout.h"
#include "file/source.h"

#define DAT_MAX_LANES 65536
#define DAT_CLOCK_SIZE sizeof(((struct trace_buffer *)0)->clock)

/* The pages of one CPU of one buffer. */
struct dat_extent {
	uint32_t buffer, cpu;
	uint64_t offset;
	uint64_t size;  /* as stated; only a hint if compressed */
	uint64_t limit; /* where the next extent starts, or the file ends */
	uint32_t page_size;
	bool compressed;
};

/* A BUFFER option of version 6. */
struct dat_instance {
	uint32_t buffer;
	uint64_t offset;
};

struct dat_index {
	struct source *source; /* takes the metadata, faults and remarks */
	struct dat_file file;
	int version;
	struct page_layout layout; /* of the main buffer */
	struct dat_clock clock;
	ARRAY(struct dat_extent) extents;

	/* What the options said. */
	uint32_t cpus;
	bool has_clock_option;
	char announced_clock[DAT_CLOCK_SIZE];
	bool has_main_buffer;
	bool is_latency_text;
	uint64_t body_offsets[DAT_LAST_BODY + 1];
	ARRAY(struct dat_instance) instances;
	struct map data_sections;  /* the offsets of those that an option describes */
	struct buffer stats;       /* the text of all CPUSTAT options */
	struct ids busy_cpus;      /* those that had events, by that text, buffer after buffer */
	struct strings last_boots; /* the text of each LAST_BOOT option */
	struct buffer notes;       /* ktr's own metadata */
};

/* Fails only if nothing can be read; damage goes to the source's faults. */
int dat_index_read(struct dat_index *index, struct source *source, int fd, uint64_t size,
		   struct error *err);
void dat_index_free(struct dat_index *index);

/* A perf.data has the start of a version 6 file, up to `end`, for the formats of its events. */
int dat_read_tracing_data(struct source *source, int fd, uint64_t offset, uint64_t end,
			  struct error *err);

/* The rest is shared by the parts that build the index. */

/* Passes on the result of an allocation, and remembers a failure. */
static inline bool dat_allocated(struct dat_index *index, bool succeeded)
{
	if (!succeeded)
		index->file.failure = ENOMEM;
	return succeeded;
}

static inline bool dat_is_page_size(uint64_t size)
{
	return size >= 256 && size <= MAX_PAGE_SIZE && !(size & (size - 1));
}

/* The new buffer's number, or -1. The empty name is that of buffer 0. */
int dat_add_buffer(struct dat_index *index, const char *name);
void dat_add_extent(struct dat_index *index, struct dat_extent extent);
/* Takes the name in brackets from the text of trace_clock. */
void dat_parse_clock(char clock[DAT_CLOCK_SIZE], struct bytes text);

/* `in` stands after the page size. */
void dat_read_v6(struct dat_index *index, struct dat_input *in);
/* `in` stands at the offset of the first options. */
void dat_read_v7(struct dat_index *index, struct dat_input *in);

struct dat_section {
	uint64_t offset; /* of its header */
	uint64_t size;   /* of what follows that */
	uint16_t id;
	uint16_t flags;
};

/* False if the file ends within the header. */
bool dat_section_at(struct dat_index *index, uint64_t offset, struct dat_section *section);
/* Finds the lanes in a data section whose BUFFER option is lost. */
void dat_salvage(struct dat_index *index, const struct dat_section *section);

/* These fail `in` if it is malformed. */
void dat_read_body(struct dat_index *index, enum dat_id id, struct dat_input *in);
void dat_read_notes(struct dat_index *index, struct dat_input *in, uint64_t size);
const char *dat_body_name(enum dat_id id);
/* Returns the offset of the next options section, or 0. */
uint64_t dat_read_options(struct dat_index *index, struct dat_input *in);
/* Once all buffers have their names. */
void dat_apply_stats(struct dat_index *index);
void dat_apply_last_boot(struct dat_index *index);
