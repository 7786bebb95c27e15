/*
 * Calls of malloc's family and of new, from the probes that plugins/memory.c asks for. Only a
 * thread's outermost call is the program's, and the stack pointer tells which that is.
 */
#include "model/memory/state.h"

/* The field `how`. */
enum {
	HOW_MALLOC,
	HOW_NEW,
	HOW_STORED, /* it returns a status, and stores the address */
};

struct call_fields {
	struct memory *memory;
	const struct field *size, *count, *old, *how, *place, *entry_pointer;
	const struct field *result, *return_pointer;
	const struct field *stored, *freed;
};

static struct ktr_allocation *take_block(struct space *space, uint64_t address)
{
	return space->blocks ? map_remove(space->blocks, address) : NULL;
}

static void put_block(struct memory *memory, struct space *space, uint64_t address,
		      struct ktr_allocation *block)
{
	struct arena *arena = memory->model->arena;
	struct ktr_allocation *former = take_block(space, address);

	arena_delete(arena, former);
	if (!block)
		return;
	if (!space->blocks)
		space->blocks = memory->spare_maps.count
					? memory->spare_maps.items[--memory->spare_maps.count]
					: arena_map(arena);
	arena_require(arena, map_put(space->blocks, address, block));
}

void memory_call_abandon(struct memory *memory, struct memory_thread *thread)
{
	thread->call.request.is_open = false;
	allocation_escapes(memory, take(thread->call.old));
}

/* The call failed, or went on in another function, and so left the old block as it was. */
static void restore_old(struct memory *memory, struct memory_thread *thread)
{
	if (thread->call.old)
		put_block(memory, thread->space, thread->call.old_address, take(thread->call.old));
}

/* A call that is no longer under way was either a jump to this one, or returned unseen. */
static void supersede(struct memory *memory, struct memory_thread *thread, bool is_jump)
{
	if (!request_close(memory, &thread->call.request)) {
		memory_call_abandon(memory, thread);
	} else if (is_jump) {
		restore_old(memory, thread);
	} else {
		arena_delete(memory->model->arena, thread->call.old);
		allocation_escapes(memory, allocation_make(memory, &thread->call.request));
	}
}

/* The old block is out of the map meanwhile, as another thread may get its address at once. */
static void on_entry(void *context, const struct ktr_event *event)
{
	const struct call_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t pointer = number_in(event, fields->entry_pointer), bytes;
	uint64_t place = number_in(event, fields->place), how = number_in(event, fields->how);

	if (!thread)
		return;
	typeof(thread->call) *call = &thread->call;

	thread->space->has_calls = true;
	if (call->request.is_open && pointer < call->stack_pointer &&
	    model_intact_since(event->model, call->request.allocation.time_ns))
		return;
	if (call->request.is_open)
		supersede(fields->memory, thread,
			  pointer == call->stack_pointer && place != call->place);
	if (__builtin_mul_overflow(number_in(event, fields->size), number_in(event, fields->count),
				   &bytes))
		bytes = UINT64_MAX;
	*call = (typeof(*call)){.stack_pointer = pointer,
				.place = place,
				.stores_result = how == HOW_STORED,
				.old_address = number_in(event, fields->old)};
	call->old = call->old_address ? take_block(thread->space, call->old_address) : NULL;
	request_open(&call->request, event,
		     how == HOW_NEW ? fields->memory->new_kind : fields->memory->malloc_kind,
		     bytes);
}

static void conclude(struct memory *memory, struct memory_thread *thread, uint64_t result)
{
	typeof(thread->call) *call = &thread->call;
	bool has_failed = call->stores_result ? (uint32_t)result != 0 : !result;
	uint64_t address = call->stores_result ? call->stored : result;

	/* realloc() to no bytes frees. */
	if (has_failed && call->request.allocation.bytes)
		restore_old(memory, thread);
	arena_delete(memory->model->arena, call->old);
	if (has_failed)
		return;
	struct ktr_allocation *block = allocation_make(memory, &call->request);

	if (address)
		put_block(memory, thread->space, address, block);
	else
		allocation_escapes(memory, block);
}

static void on_return(void *context, const struct ktr_event *event)
{
	const struct call_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t pointer = number_in(event, fields->return_pointer);
	uint64_t result = number_in(event, fields->result);

	if (!thread || !thread->call.request.is_open)
		return;
	/* posix_memalign() often has another function get the block. */
	if (pointer < thread->call.stack_pointer)
		thread->call.stored = result;
	else if (pointer > thread->call.stack_pointer)
		supersede(fields->memory, thread, false);
	else if (request_close(fields->memory, &thread->call.request))
		conclude(fields->memory, thread, result);
	else
		memory_call_abandon(fields->memory, thread);
}

static void on_stored(void *context, const struct ktr_event *event)
{
	const struct call_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);

	if (thread)
		thread->call.stored = number_in(event, fields->stored);
}

static void on_free(void *context, const struct ktr_event *event)
{
	const struct call_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t address = number_in(event, fields->freed);

	if (!thread || !address)
		return;
	put_block(fields->memory, thread->space, address, NULL);
	/* realloc() may end by jumping here, and then has no return of its own. */
	if (thread->call.request.is_open && address == thread->call.old_address &&
	    !thread->call.request.allocation.bytes) {
		thread->call.request.is_open = false;
		arena_delete(event->model->arena, thread->call.old);
	}
}

/* A new that fails throws, and never returns. */
static void on_throw(void *memory, const struct ktr_event *event)
{
	struct memory_thread *thread = memory_thread_of(event);

	if (thread)
		memory_call_abandon(memory, thread);
}

void memory_calls_start(struct memory *memory)
{
	struct model *model = memory->model;
	const struct format *entry = model_format(model, "memory_alloc");
	const struct format *leave = model_format(model, "memory_return");
	const struct format *stored = model_format(model, "memory_stored");
	const struct format *freed = model_format(model, "memory_free");
	struct call_fields *fields = arena_new(model->arena, struct call_fields);

	*fields = (struct call_fields){
		.memory = memory,
		.size = format_field(entry, "size"),
		.count = format_field(entry, "count"),
		.old = format_field(entry, "old"),
		.how = format_field(entry, "how"),
		.place = format_field(entry, "__probe_ip"),
		.entry_pointer = format_field(entry, "sp"),
		.result = format_field(leave, "result"),
		.return_pointer = format_field(leave, "sp"),
		.stored = format_field(stored, "address"),
		.freed = format_field(freed, "address"),
	};
	memory->malloc_kind = arena_format(model->arena, "malloc");
	memory->new_kind = arena_format(model->arena, "new");
	model_listen(model, entry, on_entry, fields);
	model_listen(model, leave, on_return, fields);
	model_listen(model, stored, on_stored, fields);
	model_listen(model, freed, on_free, fields);
	model_listen(model, model_format(model, "memory_throw"), on_throw, memory);
}
