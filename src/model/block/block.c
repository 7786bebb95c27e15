/* Block I/O. Requests have no id, so they are paired by device, operation and sector, oldest first.
 */
#include "model/block/block.h"

#include "model/block/state.h"
#include "model/sched/history.h"

#define SECTOR_SIZE 512
#define OPERATION_SHIFT 54
#define NO_SECTOR (1ULL << (OPERATION_SHIFT - 1))

enum operation {
	OP_READ,
	OP_WRITE,
	OP_FLUSH,
	OP_DISCARD,
	OP_OTHER
};

struct block_event {
	struct block *block;
	transfer_handler *handle;
	const struct field *device, *sector, *sectors, *bytes, *flags, *error;
	const struct field *old_device, *old_sector;
};

const char *block_device_name(struct model *model, const char *number)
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
		device->number = arena_format(arena, "%u:%u", id >> 20, id & 0xfffff);
		device->name = block_device_name(block->model, device->number);
	}
	return device;
}

/* The letters of rwbs: a leading F asks for a flush first, and the next is the operation. */
static enum operation operation_of(struct bytes flags)
{
	static const char letters[] = "RWFDN";
	size_t at = flags.size > 1 && flags.data[0] == 'F' && strchr(letters, flags.data[1]);
	const char *letter = flags.size ? strchr(letters, flags.data[at]) : NULL;

	return letter ? MIN(letter - letters, OP_OTHER) : OP_OTHER;
}

static void land(struct device *device, const struct request *request)
{
	device->in_flight -= request->opening.is_open && device->in_flight &&
			     request->opening.ts >= device->counted_since;
}

/*
 * One that dm or md passes down ends just after the last of its parts. If that took most of its
 * time, the device below is what was slow: "md0, mostly sdb".
 */
static const char *slow_devices(struct block *block, const struct device *device,
				const struct request *request)
{
	const struct origin *origin = &request->origin;
	const struct part_below *below = &device->below;
	uint64_t now = block->model->now, began = request->opening.ts;
	const char *slow = device->name;

	if (below->task == origin->task && below->start >= began &&
	    below->end - below->start > (now - began) / 2)
		slow = below->slow;
	if (request->io.is_passed_down)
		origin->above->below =
			(struct part_below){origin->task, MIN(origin->ts, began), now, slow};
	return slow == device->name
		       ? slow
		       : arena_format(block->model->arena, "%s, mostly %s", device->name, slow);
}

static void close_request(struct block *block, struct device *device, struct request *request,
			  const struct ktr_event *end)
{
	const struct origin *origin = &request->origin;

	land(device, request);
	request->io.reached_member = device->passes > request->passes_before;
	request->io.is_passed_down =
		origin->above && !(origin->is_inferred && origin->above->has_requests);
	if (block->model->history && end && request->opening.is_open)
		history_note_io(end, origin->task, slow_devices(block, device, request),
				&request->io);
	span_close(block->model, block->audience, &request->opening, end,
		   &(struct ktr_span){.name = device->name, .io = &request->io});
	request_recycle(block, request);
}

/* One whose completion was lost must not take that of the next at its sector. */
static struct request *take_in_flight(struct block *block, struct device *device,
				      struct extents *set, uint64_t start, uint64_t end)
{
	for (struct request *request; (request = request_find(set, start, end));) {
		extents_remove(set, &request->extent);
		if ((!block->is_filtered &&
		     model_intact_since(block->model, request->opening.ts)) ||
		    !request_find(set, start, end))
			return request;
		close_request(block, device, request, NULL);
	}
	return NULL;
}

static void issue(struct block *block, const struct ktr_event *event,
		  const struct transfer *transfer, struct request *request)
{
	struct device *device = transfer->device;
	bool knows_wait = model_intact_since(block->model, request->origin.ts);

	/* Those whose completions were lost would stay in flight for ever. */
	if (!model_intact_since(block->model, device->counted_since)) {
		device->in_flight = 0;
		device->counted_since = block->model->now;
	}
	span_open(&request->opening, event);
	request->opening.task = request->origin.task;
	request->sectors_left = transfer->sectors;
	request->passes_before = device->passes;
	/* A request that is issued again may be only the rest of what was asked for. */
	if (!request->is_requeued)
		request->io = (struct ktr_io){
			.device = device->number,
			.direction =
				arena_intern(block->model->arena, bytes_of(transfer->direction)),
			.sector = transfer->sector,
			.bytes = transfer->bytes,
			.is_bio = !device->has_requests,
		};
	request->io.has_queued_ns = knows_wait;
	request->io.queued_ns = knows_wait ? block->model->now - request->origin.ts : 0;
	request->io.depth = ++device->in_flight;
}

static void close_lone(struct block *block, struct device *device, const struct ktr_event *end)
{
	close_request(block, device, request_new(block, (struct origin){end->task}), end);
}

/* Until its first request, a device could not be told from one that has only bios. */
static void note_requests(struct device *device)
{
	if (!device->has_requests)
		device->in_flight = 0;
	device->has_requests = true;
}

static void on_insert(struct block *block, const struct ktr_event *event,
		      const struct transfer *transfer)
{
	struct device *device = transfer->device;
	const struct request *known = request_find(&device->inserted, transfer->start, 0);

	note_requests(device);
	if (!known || !known->is_requeued)
		request_put(block, &device->inserted,
			    request_assemble(block, event, transfer, false), transfer->start,
			    transfer->length);
}

static void on_issue(struct block *block, const struct ktr_event *event,
		     const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct request *request = request_assemble(block, event, transfer, true);
	struct request *unended =
		block->is_filtered
			? take_in_flight(block, device, &device->issued, transfer->start, 0)
			: NULL;

	note_requests(device);
	if (unended)
		close_request(block, device, unended, NULL);
	issue(block, event, transfer, request);
	request_put(block, &device->issued, request, transfer->start, 1);
}

static void on_requeue(struct block *block, const struct ktr_event *event,
		       const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct request *request =
		take_in_flight(block, device, &device->issued, transfer->start, 0);

	if (!request)
		return;
	land(device, request);
	request->opening.is_open = false;
	request->is_requeued = true;
	request_put(block, &device->inserted, request, transfer->start, transfer->length);
}

static void on_complete(struct block *block, const struct ktr_event *event,
			const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct request *request =
		take_in_flight(block, device, &device->issued, transfer->start, 0);

	note_requests(device);
	if (!request) {
		/* An empty write that asked for a flush completes without ever being issued. */
		if (transfer->sectors)
			close_lone(block, device, event);
		return;
	}
	request->io.failed |= transfer->failed;
	if (transfer->sectors && transfer->sectors < request->sectors_left) {
		request->sectors_left -= transfer->sectors;
		request_put(block, &device->issued, request, transfer->start + transfer->sectors,
			    1);
	} else {
		close_request(block, device, request, event);
	}
}

static void on_bio_queue(struct block *block, const struct ktr_event *event,
			 const struct transfer *transfer)
{
	struct device *device = transfer->device;
	struct origin origin = origin_of_bio(block, event, transfer);

	device->has_bios = true;
	if (transfer->asks_for_flush)
		device->flusher = origin;
	if (device->has_requests && !transfer->sectors)
		return;
	struct request *bio = request_new(block, origin);

	if (!device->has_requests)
		issue(block, event, transfer, bio);
	request_put(block, &device->bios, bio, transfer->start, transfer->length);
}

/*
 * A bio that is split goes on as its own last piece, so it completes with the end that it had, and
 * after the other pieces. Of those, md reports each, and dm none.
 */
static void on_bio_complete(struct block *block, const struct ktr_event *event,
			    const struct transfer *transfer)
{
	struct device *device = transfer->device;
	uint64_t start = transfer->start, end = start + transfer->length;

	device->completes_bios = true;
	if (device->has_requests) {
		origins_forget_bio(block, transfer);
		return;
	}
	struct request *bio = take_in_flight(block, device, &device->bios, start, end);

	if (bio) {
		bio->io.failed = transfer->failed;
		close_request(block, device, bio, event);
	} else if (transfer->sectors && !request_find(&device->bios, start, 0)) {
		close_lone(block, device, event);
	}
}

static void on_event(void *context, const struct ktr_event *event)
{
	static const char *const directions[] = {"read", "write", "flush", "discard", "other"};
	const struct block_event *kind = context;
	struct bytes flags = field_string(kind->flags, &event->item.record);
	enum operation operation = operation_of(flags);
	uint64_t sector = number_in(event, kind->sector),
		 range = (uint64_t)operation << OPERATION_SHIFT;
	/* A command for the drive is issued as "0 + 0", and completes with its size at sector -1.
	 */
	uint32_t sectors = sector >= NO_SECTOR || (sector == UINT32_MAX && kind->sector->size == 4)
				   ? 0
				   : number_in(event, kind->sectors);
	struct device *old =
		kind->old_device ? map_get(kind->block->devices, number_in(event, kind->old_device))
				 : NULL;
	struct transfer transfer = {
		.device = device_of(kind->block, number_in(event, kind->device)),
		/* The empty write that asks for a flush must not take the completion of one. */
		.direction = directions[!sectors && operation == OP_WRITE ? OP_FLUSH : operation],
		.sector = sectors ? sector : 0,
		.sectors = sectors,
		.bytes = sectors ? (uint64_t)sectors * SECTOR_SIZE : number_in(event, kind->bytes),
		.start = range + (sectors ? sector : NO_SECTOR),
		.length = MAX(sectors, 1),
		.asks_for_flush = flags.size && memchr(flags.data, 'F', flags.size),
		.failed = number_in(event, kind->error),
		.old_device = old && (old->has_bios || old->has_requests) ? old : NULL,
		.old_start = range +
			     (sectors ? number_in(event, kind->old_sector) % NO_SECTOR : NO_SECTOR),
	};

	kind->handle(kind->block, event, &transfer);
}

struct leftovers {
	struct block *block;
	struct device *device;
};

static void close_leftover(void *context, struct io_extent *extent)
{
	const struct leftovers *leftovers = context;

	close_request(leftovers->block, leftovers->device,
		      container_of(extent, struct request, extent), NULL);
}

static void finish(void *context)
{
	struct block *block = context;

	map_each (slot, block->devices) {
		struct device *device = slot->value;
		struct leftovers leftovers = {block, device};

		extents_drain(&device->issued, close_leftover, &leftovers);
		if (device->completes_bios && !device->has_requests)
			extents_drain(&device->bios, close_leftover, &leftovers);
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
		{"block:block_bio_remap", origins_note_remap},
		{"block:block_rq_remap", origins_note_remap},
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
					     format_field(format, "bytes"),
					     format_field(format, "rwbs"),
					     format_field(format, "error"),
					     format_field(format, "old_dev"),
					     format_field(format, "old_sector")};
		model_listen(model, format, on_event, kind);
		array_each (buffer, &model->meta->buffers)
			block->is_filtered |= format && buffer->coverage == COVERS_TASKS &&
					      ids_contain(&buffer->enabled, format->id);
	}
	model_at_end(model, finish, block);
}
