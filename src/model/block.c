/* Block I/O. Requests have no id, so they are paired by device and sector, oldest first. */
#include "model/history.h"
#include "model/spans.h"

#define SECTOR_SIZE 512
#define NO_SECTOR (UINT64_MAX - UINT8_MAX) /* plus the operation's initial */
#define RECENT_BIOS 4096

struct request {
	struct opening opening; /* at its issue */
	struct ktr_io io;
	struct ktr_task *submitter;
	uint64_t queued_at;
	uint64_t sectors_left;
	bool is_requeued;
	struct request *next; /* at the same sector, or spare */
	struct request *last; /* of those in flight at the sector, if this is the first */
};

struct device {
	uint32_t id;
	const char *name, *number;
	struct map *waiting, *requests, *bios; /* by sector; the last two are in flight */
	uint32_t in_flight;
	uint64_t counted_since; /* `in_flight` has only those issued since then */
	bool has_requests, completes_bios;
	struct ktr_task *flusher; /* the last to ask for a flush, which a worker may issue */
};

/* Who submitted a bio: its request may be issued by a worker. */
struct recent_bio {
	const struct device *device;
	uint64_t sector, ts;
	struct ktr_task *task;
};

struct block {
	struct model *model;
	struct audience *audience;
	struct map *devices;
	struct request *spare;
	bool is_filtered; /* a pid filter hid most completions */
	struct recent_bio recent[RECENT_BIOS];
};

/* What any of the events says. */
struct transfer {
	struct device *device;
	uint64_t sector, sectors;
	const char *direction;
	bool failed, asks_for_flush;
};

typedef void transfer_handler(struct block *block, const struct ktr_event *event,
			      const struct transfer *transfer);

struct block_event {
	struct block *block;
	transfer_handler *handle;
	const struct field *device, *sector, *sectors, *flags, *error;
};

static const char *name_device(struct model *model, const char *number)
{
	const char *known = meta_get(model->meta, "block_devices");
	struct bytes rest = bytes_of(known ? known : ""), line;
	size_t length = strlen(number);

	while (bytes_next_line(&rest, &line))
		if (line.size > length + 1 && !memcmp(line.data, number, length) &&
		    line.data[length] == ' ')
			return arena_intern(model->arena, (struct bytes){line.data + length + 1,
									 line.size - length - 1});
	return number;
}

static struct device *device_of(struct block *block, uint32_t id)
{
	struct arena *arena = block->model->arena;
	struct device *device = arena_map_at(arena, block->devices, id, sizeof(*device));

	if (!device->name) {
		device->id = id;
		device->number = arena_format(arena, "%u:%u", id >> 20, id & 0xfffff);
		device->name = name_device(block->model, device->number);
		device->waiting = arena_map(arena);
		device->requests = arena_map(arena);
		device->bios = arena_map(arena);
	}
	return device;
}

/* The letters of rwbs: a leading F asks for a flush first, and the next is the operation. */
static const char *direction_of(struct bytes flags)
{
	size_t at = flags.size > 1 && flags.data[0] == 'F' && strchr("RWDFN", flags.data[1]);

	switch (flags.size ? flags.data[at] : 'N') {
	case 'R':
		return "read";
	case 'W':
		return "write";
	case 'F':
		return "flush";
	case 'D':
		return "discard";
	default:
		return "other";
	}
}

static void enqueue(struct block *block, struct map *queues, uint64_t sector,
		    struct request *request)
{
	struct request *first = map_get(queues, sector);

	request->next = NULL;
	if (first)
		first->last->next = request;
	else
		arena_require(block->model->arena, map_put(queues, sector, first = request));
	first->last = request;
}

static struct request *dequeue(struct block *block, struct map *queues, uint64_t sector)
{
	struct request *first = map_remove(queues, sector);

	if (first && first->next) {
		first->next->last = first->last;
		arena_require(block->model->arena, map_put(queues, sector, first->next));
	}
	return first;
}

/* Newest first: one that was merged into another is never issued, and must not be taken later. */
static void await_issue(struct block *block, const struct transfer *transfer,
			struct request *request)
{
	struct map *waiting = transfer->device->waiting;

	request->next = map_get(waiting, transfer->sector);
	arena_require(block->model->arena, map_put(waiting, transfer->sector, request));
}

static struct recent_bio *recent_bio_at(struct block *block, const struct device *device,
					uint64_t sector)
{
	return &block->recent[((sector >> 3) + (uint64_t)device->id * 1021) % RECENT_BIOS];
}

/* The bio that starts where the transfer does, if no request has been made of it yet. */
static struct recent_bio *unclaimed_bio(struct block *block, const struct transfer *transfer)
{
	struct recent_bio *bio = recent_bio_at(block, transfer->device, transfer->sector);

	return bio->device == transfer->device && bio->sector == transfer->sector ? bio : NULL;
}

/* Those that were merged into a request must not be taken for the start of a later one. */
static void forget_merged_bios(struct block *block, const struct transfer *transfer)
{
	for (uint64_t step = 0; step <= MIN(transfer->sectors / 8, RECENT_BIOS); step++) {
		struct recent_bio *bio =
			recent_bio_at(block, transfer->device, transfer->sector + 8 * step);

		if (bio->device == transfer->device &&
		    bio->sector - transfer->sector < transfer->sectors)
			bio->device = NULL;
	}
}

static struct request *new_request(struct block *block, const struct ktr_event *event,
				   const struct transfer *transfer)
{
	struct request *request =
		block->spare ? block->spare : arena_new(block->model->arena, struct request);
	struct recent_bio *bio = unclaimed_bio(block, transfer);

	block->spare = request->next;
	*request = (struct request){.submitter = bio ? bio->task : event->task,
				    .queued_at = bio ? bio->ts : block->model->now};
	if (bio)
		bio->device = NULL;
	if (!transfer->sectors && transfer->device->flusher &&
	    !strcmp(transfer->direction, "flush"))
		request->submitter = transfer->device->flusher;
	return request;
}

static void recycle(struct block *block, struct request *request)
{
	request->next = block->spare;
	block->spare = request;
}

static void land(struct device *device, const struct request *request)
{
	device->in_flight -= request->opening.is_open && device->in_flight &&
			     request->opening.ts >= device->counted_since;
}

static void close_request(struct block *block, struct device *device, struct request *request,
			  const struct ktr_event *end)
{
	land(device, request);
	if (block->model->history && end && request->opening.is_open)
		history_note_io(end, request->submitter, device->name, &request->io);
	span_close(block->model, block->audience, &request->opening, end,
		   &(struct ktr_span){.name = device->name, .io = &request->io});
	recycle(block, request);
}

static void issue(struct block *block, const struct ktr_event *event,
		  const struct transfer *transfer, struct request *request, struct map *queues)
{
	struct device *device = transfer->device;
	bool knows_wait = model_intact_since(block->model, request->queued_at);

	/* Those whose completions were lost would stay in flight for ever. */
	if (!model_intact_since(block->model, device->counted_since)) {
		device->in_flight = 0;
		device->counted_since = block->model->now;
	}
	if (block->is_filtered && map_get(queues, transfer->sector))
		close_request(block, device, dequeue(block, queues, transfer->sector), NULL);
	span_open(&request->opening, event);
	request->opening.task = request->submitter;
	request->sectors_left = transfer->sectors;
	/* A request that is issued again may be only the rest of what was asked for. */
	if (!request->is_requeued)
		request->io = (struct ktr_io){
			.device = device->number,
			.direction =
				arena_intern(block->model->arena, bytes_of(transfer->direction)),
			.sector = transfer->sector,
			.bytes = transfer->sectors * SECTOR_SIZE,
			.is_bio = queues == device->bios,
		};
	request->io.has_queued_ns = knows_wait;
	request->io.queued_ns = knows_wait ? block->model->now - request->queued_at : 0;
	request->io.depth = ++device->in_flight;
	enqueue(block, queues, transfer->sector, request);
}

static void complete(struct block *block, const struct ktr_event *event,
		     const struct transfer *transfer, struct map *queues)
{
	struct device *device = transfer->device;
	struct request *request;

	/* One whose completion was lost must not take that of the next at its sector. */
	while ((request = dequeue(block, queues, transfer->sector)) &&
	       !model_intact_since(block->model, request->opening.ts) &&
	       map_get(queues, transfer->sector))
		close_request(block, device, request, NULL);
	/* An empty write that asked for a flush completes without ever being issued. */
	if (!request && !transfer->sectors)
		return;
	if (!request)
		request = new_request(block, event, transfer);
	request->io.failed |= transfer->failed;
	if (transfer->sectors && transfer->sectors < request->sectors_left && !request->io.is_bio) {
		request->sectors_left -= transfer->sectors;
		enqueue(block, queues, transfer->sector + transfer->sectors, request);
	} else {
		close_request(block, device, request, event);
	}
}

static void empty_queues(struct block *block, struct device *device, struct map *queues,
			 bool report)
{
	map_each (slot, queues) {
		for (struct request *request = slot->value, *next; request; request = next) {
			next = request->next;
			request->opening.is_open &= report;
			close_request(block, device, request, NULL);
		}
	}
	map_free(queues);
}

/* Until its first request, a device could not be told from one that has only bios. */
static void note_requests(struct block *block, struct device *device)
{
	if (device->has_requests)
		return;
	device->has_requests = true;
	empty_queues(block, device, device->bios, false);
	device->in_flight = 0;
}

static void on_insert(struct block *block, const struct ktr_event *event,
		      const struct transfer *transfer)
{
	const struct request *newest = map_get(transfer->device->waiting, transfer->sector);

	note_requests(block, transfer->device);
	if (!newest || !newest->is_requeued)
		await_issue(block, transfer, new_request(block, event, transfer));
}

static void on_issue(struct block *block, const struct ktr_event *event,
		     const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct request *request = unclaimed_bio(block, transfer)
					  ? NULL
					  : dequeue(block, device->waiting, transfer->sector);

	note_requests(block, device);
	issue(block, event, transfer, request ? request : new_request(block, event, transfer),
	      device->requests);
	forget_merged_bios(block, transfer);
}

static void on_requeue(struct block *block, const struct ktr_event *event,
		       const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct request *request = dequeue(block, device->requests, transfer->sector);

	if (!request)
		return;
	land(device, request);
	request->opening.is_open = false;
	request->is_requeued = true;
	await_issue(block, transfer, request);
}

static void on_complete(struct block *block, const struct ktr_event *event,
			const struct transfer *transfer)
{
	note_requests(block, transfer->device);
	complete(block, event, transfer, transfer->device->requests);
}

static void on_bio_queue(struct block *block, const struct ktr_event *event,
			 const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct recent_bio *bio = recent_bio_at(block, device, transfer->sector);

	bio->device = NULL;
	if (transfer->asks_for_flush)
		device->flusher = event->task;
	if (!device->has_requests)
		issue(block, event, transfer, new_request(block, event, transfer), device->bios);
	if (transfer->sectors)
		*bio = (struct recent_bio){device, transfer->sector, block->model->now,
					   event->task};
}

static void on_bio_complete(struct block *block, const struct ktr_event *event,
			    const struct transfer *transfer)
{
	transfer->device->completes_bios = true;
	if (!transfer->device->has_requests)
		complete(block, event, transfer, transfer->device->bios);
}

static void on_event(void *context, const struct ktr_event *event)
{
	const struct block_event *kind = context;
	struct bytes flags = field_string(kind->flags, &event->item.record);
	struct transfer transfer = {
		.device = device_of(kind->block, number_in(event, kind->device)),
		.sectors = number_in(event, kind->sectors),
		.direction = direction_of(flags),
		.asks_for_flush = flags.size && memchr(flags.data, 'F', flags.size),
		.failed = number_in(event, kind->error),
	};

	/*
	 * A flush has no sector, and its events disagree on how to say so. The empty write that
	 * asks for one completes too, and must not take the completion of the next.
	 */
	transfer.sector = transfer.sectors ? number_in(event, kind->sector)
					   : NO_SECTOR + (uint8_t)*transfer.direction;
	if (!transfer.sectors && !strcmp(transfer.direction, "write"))
		transfer.direction = "flush";
	kind->handle(kind->block, event, &transfer);
}

static void finish(void *context)
{
	struct block *block = context;

	map_each (slot, block->devices) {
		struct device *device = slot->value;

		empty_queues(block, device, device->requests, true);
		empty_queues(block, device, device->bios, device->completes_bios);
	}
}

void block_start(struct model *model)
{
	static const struct {
		const char *name;
		transfer_handler *handle;
	} events[] = {
		{"block:block_rq_insert", on_insert},
		{"block:block_rq_issue", on_issue},
		{"block:block_rq_requeue", on_requeue},
		{"block:block_rq_complete", on_complete},
		{"block:block_bio_queue", on_bio_queue},
		{"block:block_bio_complete", on_bio_complete},
	};
	struct block *block = arena_new(model->arena, struct block);

	block->model = model;
	block->audience = spans_audience(model, SPAN_IO);
	block->devices = arena_map(model->arena);
	for (size_t i = 0; i < COUNT_OF(events); i++) {
		const struct format *format = model_format(model, events[i].name);
		struct block_event *kind = arena_new(model->arena, struct block_event);

		*kind = (struct block_event){block,
					     events[i].handle,
					     format_field(format, "dev"),
					     format_field(format, "sector"),
					     format_field(format, "nr_sector"),
					     format_field(format, "rwbs"),
					     format_field(format, "error")};
		model_listen(model, format, on_event, kind);
		array_each (buffer, &model->meta->buffers)
			block->is_filtered |= format && buffer->coverage == COVERS_TASKS &&
					      ids_contain(&buffer->enabled, format->id);
	}
	model_at_end(model, finish, block);
}
