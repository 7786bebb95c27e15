/* A program's own mappings, from the events of mmap, mremap and munmap. */
#include <sys/mman.h>

#include "model/memory/state.h"

#define KEEPS_OLD_MAPPING 4 /* MREMAP_DONTUNMAP, which older headers lack */

struct mapping_fields {
	struct memory *memory;
	const struct field *address, *size, *new_size, *protection, *flags, *result;
	const char *anonymous_kind, *file_kind, *reserved_kind;
};

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}

static uint64_t end_of_pages(uint64_t start, uint64_t size)
{
	return end_of(end_of(start, size), -size % SMALLEST_PAGE);
}

static void shrink(void *context, void *value, uint64_t size)
{
	const struct memory *memory = context;
	struct ktr_allocation *mapping = value;

	mapping->bytes -= size;
	if (!mapping->bytes)
		arena_delete(memory->model->arena, mapping);
}

static void unmap(struct memory *memory, struct space *space, uint64_t start, uint64_t size)
{
	ranges_cut(memory->model->arena, &space->mappings, start, end_of_pages(start, size), shrink,
		   memory);
}

/* A mapping that has a hole comes in several pieces, and is told of once. */
static void tell_and_shrink(void *memory, void *value, uint64_t size)
{
	struct ktr_allocation *mapping = value;

	if (mapping->fate == KTR_ALLOCATED)
		allocation_remains(memory, mapping);
	mapping->fate = KTR_LIVE;
	shrink(memory, mapping, size);
}

void memory_mappings_end(struct memory *memory, struct space *space, bool tells)
{
	ranges_cut(memory->model->arena, &space->mappings, 0, UINT64_MAX,
		   tells ? tell_and_shrink : shrink, memory);
}

static void on_mmap(void *context, const struct ktr_event *event)
{
	const struct mapping_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	bool is_reserved = number_in(event, fields->protection) == PROT_NONE;

	if (!thread)
		return;
	request_open(&thread->mapping.request, event,
		     is_reserved                                       ? fields->reserved_kind
		     : number_in(event, fields->flags) & MAP_ANONYMOUS ? fields->anonymous_kind
								       : fields->file_kind,
		     number_in(event, fields->size));
	thread->mapping.request.allocation.is_reserved = is_reserved;
	thread->mapping.old_address = thread->mapping.old_size = 0;
	thread->space->has_mappings = true;
}

static void on_mremap(void *context, const struct ktr_event *event)
{
	const struct mapping_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);

	if (!thread)
		return;
	uint64_t address = number_in(event, fields->address);
	const struct range *range = ranges_find(thread->space->mappings, address);
	const struct ktr_allocation *old = range ? range->value : NULL;

	request_open(&thread->mapping.request, event, old ? old->kind : fields->anonymous_kind,
		     number_in(event, fields->new_size));
	thread->mapping.request.allocation.is_reserved = old && old->is_reserved;
	thread->mapping.old_address = address;
	thread->mapping.old_size = number_in(event, fields->flags) & KEEPS_OLD_MAPPING
					   ? 0
					   : number_in(event, fields->size);
}

/* Another thread may have mapped the old place again, between the move and its return. */
static void unmap_moved(struct memory *memory, const struct memory_thread *thread)
{
	const struct range *range =
		ranges_find(thread->space->mappings, thread->mapping.old_address);
	const struct ktr_allocation *there = range ? range->value : NULL;

	if (!there || there->time_ns <= thread->mapping.request.allocation.time_ns)
		unmap(memory, thread->space, thread->mapping.old_address, thread->mapping.old_size);
}

static bool is_the_programs(struct memory *memory, const struct memory_thread *thread)
{
	const struct stack_reading *reading =
		read_memory_stack(memory, thread->mapping.request.allocation.stack);

	return !reading->is_in_allocator && !reading->is_in_loader &&
	       !(thread->call.request.is_open &&
		 model_intact_since(memory->model, thread->call.request.allocation.time_ns));
}

static void on_mapped(void *context, const struct ktr_event *event)
{
	const struct mapping_fields *fields = context;
	struct memory *memory = fields->memory;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t start = number_in(event, fields->result);

	if (!thread || !request_close(memory, &thread->mapping.request) ||
	    start >= (uint64_t)-HIGHEST_ERRNO)
		return;
	if (event->model->meta->abi.long_size == sizeof(uint32_t))
		start = (uint32_t)start;
	struct request *request = &thread->mapping.request;
	uint64_t end = end_of(start, request->allocation.bytes);

	unmap_moved(memory, thread);
	unmap(memory, thread->space, start, end - start);
	request->allocation.bytes = end - start;

	struct ktr_allocation *mapping = start < end && is_the_programs(memory, thread)
						 ? allocation_make(memory, request)
						 : NULL;

	if (mapping)
		ranges_add(event->model->arena, &thread->space->mappings, start, end, mapping);
}

/* At its start, since the addresses may be another thread's before it returns. */
static void on_munmap(void *context, const struct ktr_event *event)
{
	const struct mapping_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t start = number_in(event, fields->address);

	if (thread && start % SMALLEST_PAGE == 0)
		unmap(fields->memory, thread->space, start, number_in(event, fields->size));
}

static void listen_to(struct memory *memory, const char *call, event_handler *on_enter)
{
	struct model *model = memory->model;
	struct arena *arena = model->arena;
	const struct format *enter =
		model_format(model, arena_format(arena, "syscalls:sys_enter_%s", call));
	const struct format *leave =
		model_format(model, arena_format(arena, "syscalls:sys_exit_%s", call));
	struct mapping_fields *fields = arena_new(arena, struct mapping_fields);

	*fields = (struct mapping_fields){
		.memory = memory,
		.address = format_field(enter, "addr"),
		.size = format_field(enter, "len") ?: format_field(enter, "old_len"),
		.new_size = format_field(enter, "new_len"),
		.protection = format_field(enter, "prot"),
		.flags = format_field(enter, "flags"),
		.result = format_field(leave, "ret"),
		.anonymous_kind = arena_format(arena, "mmap"),
		.file_kind = arena_format(arena, "file"),
		.reserved_kind = arena_format(arena, "reserved"),
	};
	model_listen(model, enter, on_enter, fields);
	if (on_enter != on_munmap)
		model_listen(model, leave, on_mapped, fields);
}

void memory_mappings_start(struct memory *memory)
{
	listen_to(memory, "mmap", on_mmap);
	listen_to(memory, "mmap_pgoff", on_mmap);
	listen_to(memory, "mremap", on_mremap);
	listen_to(memory, "munmap", on_munmap);
}
