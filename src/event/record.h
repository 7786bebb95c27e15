/* Events as every layer passes them on: a timestamp and the kernel's payload, untouched. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define MAX_CPUS 8192
#define MAX_BUFFERS 256
#define MAX_RECORD_SIZE (1U << 20)

/* Kinds below these are the ids of event formats. */
enum {
	RECORD_LOSS = 0x10000, /* the kernel dropped events here */
	RECORD_DAMAGE,         /* the file lacks events here */
	RECORD_KINDS,
	RECORD_PAUSE, /* in no file or batch: the merge makes these of the metadata's pauses */
};

/*
 * A loss or damage marks a hole. Its `ts` is when the hole may have begun: the time of the lane's
 * previous event, or 0 if there is none. The hole ends with the next record of the batch.
 */
struct record {
	uint64_t ts;
	union {
		const char *data; /* starts with the common fields; may be misaligned */
		uint64_t lost;    /* of a loss: how many events, or 0 if unknown */
		uint64_t cause;   /* of a pause: an `enum pause_cause` */
	};
	uint32_t size; /* a multiple of 4 */
	uint32_t kind;
};

static inline bool record_is_event(const struct record *record)
{
	return record->kind < RECORD_LOSS;
}

/* Consecutive records of one lane: one CPU of one buffer. A zeroed one is empty. */
struct batch {
	uint32_t buffer; /* an index into the trace's buffers */
	uint32_t cpu;
	ARRAY(struct record) records;
	struct buffer storage; /* what the records point into, unless the maker keeps that */
};

/* Adds a record with a copy of its payload. False when out of memory. */
bool batch_add_copy(struct batch *batch, const struct record *record);
/* Empties the batch and keeps its memory. */
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);
