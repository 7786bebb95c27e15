/* The numbers and tags of trace-cmd's file format. docs/trace-dat.md has an outline. */
#pragma once

#include <stdint.h>

#define DAT_MAGIC "\x17\x08\x44tracing"
#define DAT_MAGIC_SIZE 10

/* Version 6 announces its parts with these. The NUL counts. */
#define DAT_TAG_OPTIONS "options  "
#define DAT_TAG_LATENCY "latency  "
#define DAT_TAG_PAGES "flyrecord"
#define DAT_TAG_KTR                                                                  \
	"ktr-notes" /* in the padding before the first page, where nobody else looks \
		     */
#define DAT_TAG_SIZE 10

/* Options, and the version 7 sections that go with them. */
enum dat_id {
	DAT_OPTIONS = 0, /* as an option, it ends the list */
	DAT_DATE,
	DAT_CPUSTAT,
	DAT_BUFFER,
	DAT_TRACECLOCK,
	DAT_UNAME,
	DAT_HOOK,
	DAT_OFFSET,
	DAT_CPUCOUNT,
	DAT_VERSION,
	DAT_PROCMAPS,
	DAT_TRACEID,
	DAT_TIME_SHIFT,
	DAT_GUEST,
	DAT_TSC2NSEC,
	DAT_STRINGS,
	DAT_HEADER_INFO,
	DAT_FTRACE_FORMATS,
	DAT_EVENT_FORMATS,
	DAT_KALLSYMS,
	DAT_PRINTK,
	DAT_CMDLINES,
	DAT_BUFFER_TEXT,
	DAT_BTF,
	DAT_LAST_BOOT,
	DAT_MODULES,
	DAT_KNOWN_IDS,
	/* A section that no option points to: other readers warn of unknown options only. */
	DAT_KTR = 0x4b54,
};

/* The metadata bodies, which are the same in both versions. */
#define DAT_FIRST_BODY DAT_HEADER_INFO
#define DAT_LAST_BODY DAT_CMDLINES

#define DAT_SECTION_HEADER_SIZE 16
#define DAT_SECTION_COMPRESSED 1
#define DAT_CHUNK_HEADER_SIZE 8
/* How the compressed bytes of a chunk begin. */
#define DAT_ZSTD_START "\x28\xb5\x2f\xfd"
#define DAT_ZLIB_START "\x78"

static inline uint64_t dat_align(uint64_t offset, uint32_t page_size)
{
	return (offset + page_size - 1) / page_size * page_size;
}
