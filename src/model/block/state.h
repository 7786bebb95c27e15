/* The state of block devices, shared by the files that keep it. */
#pragma once

#include "model/block/extents.h"
#include "model/spans.h"

/* Who asked for some I/O, and when. */
struct origin {
	struct ktr_task *task;
	uint64_t ts;
	struct device *above; /* the dm or md device that passed it down, or NULL */
	bool is_inferred;     /* no event says so: that holds only if `above` has no requests */
};

/* A bio or a request, at any stage. */
struct request {
	struct io_extent extent;
	struct origin origin;
	struct opening opening; /* at its issue */
	struct ktr_io io;
	uint64_t sectors_left;
	uint64_t passes_before; /* its device's, at its issue */
	bool is_requeued;
	struct request *next_spare;
};

/* What a dm or md device passed down. */
struct part_below {
	const struct ktr_task *task;
	uint64_t start, end;
	const char *slow; /* the device that took most of that time */
};

struct device {
	const char *name, *number;
	struct extents remapped; /* on their way here from another device */
	struct extents bios;     /* in no request yet; in flight, if the device has none */
	struct extents inserted;
	struct extents issued; /* by their first sector that is not complete */
	uint32_t in_flight;
	uint64_t counted_since; /* `in_flight` has only those issued since then */
	bool has_requests, has_bios, completes_bios;
	struct device *above;    /* the last to pass something down to it, or NULL */
	uint64_t passes;         /* how often it was seen to do so itself */
	struct origin flusher;   /* the last to ask for a flush, which a worker may issue */
	struct part_below below; /* the last to complete */
};

struct block {
	struct model *model;
	struct audience *audience;
	struct map *devices;
	struct request *spare;
	bool is_filtered; /* a pid filter hid most completions */
	bool has_remaps;
};

/* What any of the events says. */
struct transfer {
	struct device *device;
	const char *direction;
	uint64_t sector, sectors, bytes; /* 0 for a flush; a command has only bytes */
	/* Each operation has a range of extents to itself, and in it a place for "no sector". */
	uint64_t start, length;
	bool failed, asks_for_flush;
	/* Of a remap. The device is NULL for a partition, which has no events of its own. */
	struct device *old_device;
	uint64_t old_start;
};

typedef void transfer_handler(struct block *block, const struct ktr_event *event,
			      const struct transfer *transfer);

/* origins.c: the way from a task's bio to a request. */

struct request *request_new(struct block *block, struct origin origin);
void request_recycle(struct block *block, struct request *request);
void request_put(struct block *block, struct extents *set, struct request *request, uint64_t start,
		 uint64_t length);
/* As extents_find(). */
struct request *request_find(const struct extents *set, uint64_t start, uint64_t end);

transfer_handler origins_note_remap;
struct origin origin_of_bio(struct block *block, const struct ktr_event *event,
			    const struct transfer *transfer);
/* For one that ended before it became a request, as when it was refused. */
void origins_forget_bio(struct block *block, const struct transfer *transfer);
/* A request made of what awaited it: bios, and for an issue also those inserted before. */
struct request *request_assemble(struct block *block, const struct ktr_event *event,
				 const struct transfer *transfer, bool is_issue);
