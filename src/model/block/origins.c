/*
 * Who asked for a request. On its way a bio may be passed from device to device, split, merged with
 * others and issued by a worker, and only its sectors tie the events together.
 */
#include "model/block/state.h"

/* Where no event has told of a request's next bio, it is looked for a page further on. */
#define SEARCH_STEP 8
#define MOST_SEARCH_STEPS 8192

/* A task's latest bio that was its own. */
struct submitted_bio {
	struct device *device;
	uint64_t start, length;
	bool asks_for_flush;
};

struct request *request_new(struct block *block, struct origin origin)
{
	struct request *request = block->spare ?: arena_new(block->model->arena, struct request);

	block->spare = request->next_spare;
	*request = (struct request){.origin = origin};
	return request;
}

void request_recycle(struct block *block, struct request *request)
{
	request->next_spare = block->spare;
	block->spare = request;
}

void request_put(struct block *block, struct extents *set, struct request *request, uint64_t start,
		 uint64_t length)
{
	request->extent = (struct io_extent){start, length};
	extents_add(block->model->arena, set, &request->extent);
}

struct request *request_find(const struct extents *set, uint64_t start, uint64_t end)
{
	struct io_extent *extent = extents_find(set, start, end);

	return extent ? container_of(extent, struct request, extent) : NULL;
}

/* Takes the oldest with this sector out, but for one that may have been issued unseen. */
static struct request *take_waiting(struct block *block, struct extents *set, uint64_t sector)
{
	for (struct request *request; (request = request_find(set, sector, 0));) {
		extents_remove(set, &request->extent);
		if ((!block->is_filtered && model_intact_since(block->model, request->origin.ts)) ||
		    !request_find(set, sector, 0))
			return request;
		request_recycle(block, request);
	}
	return NULL;
}

/* The same, and leaves what lies outside `start` to `end` for other requests. */
static struct request *take_part(struct block *block, struct extents *set, uint64_t start,
				 uint64_t end)
{
	struct request *whole = take_waiting(block, set, start);

	if (!whole)
		return NULL;
	uint64_t first = whole->extent.start, last = first + whole->extent.length;

	if (first < start)
		request_put(block, set, request_new(block, whole->origin), first, start - first);
	if (last > end)
		request_put(block, set, request_new(block, whole->origin), end, last - end);
	return whole;
}

/* Several tasks may have bios at one sector, and mostly each passes down its own. */
static struct ktr_task *task_above(const struct ktr_event *event, const struct transfer *transfer)
{
	const struct submitted_bio *own = event->task->thread->bio;
	const struct device *above = transfer->old_device;

	if (own && own->device == above && transfer->old_start - own->start < own->length)
		return event->task;
	const struct request *upper = request_find(
		above->has_requests ? &above->issued : &above->bios, transfer->old_start, 0);

	return upper ? upper->origin.task : event->task;
}

void origins_note_remap(struct block *block, const struct ktr_event *event,
			const struct transfer *transfer)
{
	struct extents *remapped = &transfer->device->remapped;
	struct device *above = transfer->old_device;
	struct request *request;

	block->has_remaps = true;
	if (above) {
		transfer->device->above = above;
		above->passes++;
		request = request_new(block, (struct origin){task_above(event, transfer),
							     block->model->now, above});
	} else {
		request = take_waiting(block, remapped, transfer->old_start);
	}
	if (request)
		request_put(block, remapped, request, transfer->start, transfer->length);
}

/*
 * A driver mostly passes a bio down at once, in the task that sent it. That is all there is to go
 * by without remap events, of which md has none for flushes.
 */
static bool seems_passed_down(const struct block *block, const struct submitted_bio *latest,
			      const struct transfer *transfer)
{
	if (!latest || latest->device == transfer->device || latest->device->has_requests ||
	    !request_find(&latest->device->bios, latest->start, latest->start + latest->length))
		return false;
	return transfer->sectors ? !block->has_remaps && transfer->sectors <= latest->length
				 : latest->asks_for_flush;
}

/* md leaves its flushes to a worker. */
static const struct request *flush_above(const struct transfer *transfer)
{
	const struct device *above = transfer->device->above;

	return !transfer->sectors && above && !above->has_requests
		       ? request_find(&above->bios, transfer->start, 0)
		       : NULL;
}

struct origin origin_of_bio(struct block *block, const struct ktr_event *event,
			    const struct transfer *transfer)
{
	struct ktr_task *task = event->task;
	struct submitted_bio **latest = &task->thread->bio;
	struct origin origin = {task, block->model->now};
	struct request *remapped =
		take_waiting(block, &transfer->device->remapped, transfer->start);

	if (remapped) {
		origin = (struct origin){remapped->origin.task, origin.ts, remapped->origin.above};
		request_recycle(block, remapped);
	} else if (seems_passed_down(block, *latest, transfer)) {
		(*latest)->device->passes++;
		origin.above = (*latest)->device;
		origin.is_inferred = true;
	} else if (flush_above(transfer)) {
		origin.task = flush_above(transfer)->origin.task;
		origin.above = transfer->device->above;
	} else {
		*latest = *latest ?: thread_new(block->model, task, struct submitted_bio);
		**latest = (struct submitted_bio){transfer->device, transfer->start,
						  transfer->length, transfer->asks_for_flush};
	}
	return origin;
}

void origins_forget_bio(struct block *block, const struct transfer *transfer)
{
	struct extents *bios = &transfer->device->bios;
	struct request *bio =
		request_find(bios, transfer->start, transfer->start + transfer->length);

	if (bio && transfer->failed) {
		extents_remove(bios, &bio->extent);
		request_recycle(block, bio);
	}
}

static struct request *take_any_part(struct block *block, struct device *device, uint64_t start,
				     uint64_t end, bool is_issue)
{
	struct request *part = is_issue ? take_part(block, &device->inserted, start, end) : NULL;

	part = part ?: take_part(block, &device->bios, start, end);
	if (part)
		return part;
	part = take_part(block, &device->remapped, start, end);
	/* A bio that was not queued anew is the very one from above, and ends unseen there. */
	if (part && !part->origin.above->has_requests)
		part->origin.above = NULL;
	return part;
}

struct request *request_assemble(struct block *block, const struct ktr_event *event,
				 const struct transfer *transfer, bool is_issue)
{
	struct device *device = transfer->device;
	uint64_t at = transfer->start, end = at + transfer->length;
	struct request *request = take_any_part(block, device, at, end, is_issue);

	if (request) {
		at = request->extent.start + request->extent.length;
	} else {
		request = request_new(block, (struct origin){event->task, block->model->now});
		if (device->flusher.task && !strcmp(transfer->direction, "flush"))
			request->origin = device->flusher;
		request->origin.ts = block->model->now;
	}
	for (size_t steps = 0;
	     at < end && steps < MOST_SEARCH_STEPS &&
	     device->inserted.count + device->bios.count + device->remapped.count;) {
		struct request *merged = take_any_part(block, device, at, end, is_issue);

		at = merged ? merged->extent.start + merged->extent.length : at + SEARCH_STEP;
		steps += !merged;
		if (merged)
			request_recycle(block, merged);
	}
	return request;
}
