/* Page faults, and the names of the regions that they fall in. */
#include "model/memory/state.h"
#include "model/spans.h"

#define FAULT_BY_WRITE 2 /* in x86's error code */

struct fault_fields {
	const struct field *address, *code, *instruction;
};

struct region_fields {
	const struct field *start, *end, *name;
};

struct move_fields {
	const struct field *address, *new_size, *result;
};

static void set_region(struct arena *arena, struct space *space, uint64_t start, uint64_t end,
		       const char *name)
{
	ranges_cut(arena, &space->regions, start, end, NULL, NULL);
	ranges_add(arena, &space->regions, start, end, (void *)name);
}

static const char *region_at(const struct space *space, uint64_t address)
{
	const struct range *region = ranges_find(space->regions, address);

	return region ? region->value : NULL;
}

/* A stack grows after the fault that asks for it, so its region may be known only now. */
void memory_fault_settle(struct memory *memory, struct memory_thread *thread)
{
	struct ktr_fault *fault = &thread->fault;

	if (!fault->task)
		return;
	fault->mapping = fault->mapping ?: region_at(thread->space, fault->address);
	fault->mapping = fault->mapping ?: arena_format(memory->model->arena, "[unknown]");
	fault->stack = read_memory_stack(memory, fault->stack)->user;
	fault->is_inferred = !fault->stack && thread->sweep.stack;
	fault->stack = fault->stack ?: thread->sweep.stack;
	array_each (listener, &memory->fault_listeners)
		listener->handle(listener->context, fault);
	fault->task = NULL;
}

/* A loop that goes through new memory can fault faster than its stacks are read. */
static void follow_sweep(struct memory_thread *thread, uint64_t instruction, uint64_t address)
{
	uint64_t page = address / SMALLEST_PAGE, last = thread->fault.address / SMALLEST_PAGE;
	bool goes_on =
		instruction == thread->sweep.instruction && (page == last + 1 || page + 1 == last);

	thread->sweep.instruction = instruction;
	thread->sweep.stack = goes_on ? thread->fault.stack : NULL;
}

static void on_fault(void *context, const struct ktr_event *event)
{
	const struct fault_fields *fields = context;
	struct model *model = event->model;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t address = number_in(event, fields->address);

	if (!thread || (int64_t)address < 0 ||
	    !selects_item(&model->stream->selector, &event->item))
		return;
	memory_fault_settle(model->memory, thread);
	follow_sweep(thread, number_in(event, fields->instruction), address);
	thread->fault = (struct ktr_fault){event->task,
					   event->item.cpu,
					   number_in(event, fields->code) & FAULT_BY_WRITE,
					   address,
					   region_at(thread->space, address),
					   spans_label(event)};
	stacks_claim(event, &thread->fault.stack);
}

static void on_region(void *context, const struct ktr_event *event)
{
	const struct region_fields *fields = context;
	struct arena *arena = event->model->arena;
	struct memory_thread *thread = memory_thread_of(event);

	if (!thread)
		return;
	const char *name = text_in(event, fields->name);

	if (!*name || !strcmp(name, "//anon"))
		name = arena_format(arena, "[anon]");
	set_region(arena, thread->space, number_in(event, fields->start),
		   number_in(event, fields->end), name);
}

/* The kernel tells of no region that mremap moves or grows. */
static void on_move(void *context, const struct ktr_event *event)
{
	const struct move_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);

	if (!thread)
		return;
	thread->move.name = region_at(thread->space, number_in(event, fields->address));
	thread->move.size = number_in(event, fields->new_size);
}

static void on_moved(void *context, const struct ktr_event *event)
{
	const struct move_fields *fields = context;
	struct memory_thread *thread = memory_thread_of(event);
	uint64_t start = number_in(event, fields->result);

	if (thread && thread->move.name && start < (uint64_t)-HIGHEST_ERRNO)
		set_region(event->model->arena, thread->space, start, start + thread->move.size,
			   take(thread->move.name));
}

static void listen_to_faults(struct model *model, const char *name)
{
	const struct format *format = model_format(model, name);
	struct fault_fields *fields = arena_new(model->arena, struct fault_fields);

	*fields = (struct fault_fields){format_field(format, "address"),
					format_field(format, "error_code"),
					format_field(format, "ip")};
	model_listen(model, format, on_fault, fields);
}

static void listen_to_regions(struct model *model)
{
	const struct format *format = model_format(model, "ktr:region");
	struct region_fields *fields = arena_new(model->arena, struct region_fields);

	*fields = (struct region_fields){format_field(format, "start"), format_field(format, "end"),
					 format_field(format, "name")};
	model_listen(model, format, on_region, fields);
}

static void listen_to_moves(struct model *model)
{
	const struct format *enter = model_format(model, "syscalls:sys_enter_mremap");
	const struct format *leave = model_format(model, "syscalls:sys_exit_mremap");
	struct move_fields *fields = arena_new(model->arena, struct move_fields);

	*fields = (struct move_fields){format_field(enter, "addr"), format_field(enter, "new_len"),
				       format_field(leave, "ret")};
	model_listen(model, enter, on_move, fields);
	model_listen(model, leave, on_moved, fields);
}

void memory_on_fault(struct model *model, void (*handle)(void *, const struct ktr_fault *),
		     void *context)
{
	struct memory *memory = memory_of(model);
	typeof(memory->fault_listeners.items) listener =
		arena_push(model->arena, &memory->fault_listeners);

	listener->handle = handle;
	listener->context = context;
	if (memory->fault_listeners.count > 1)
		return;
	stacks_start(model);
	listen_to_faults(model, "exceptions:page_fault_user");
	listen_to_faults(model, "exceptions:page_fault_kernel");
	listen_to_regions(model);
	listen_to_moves(model);
}
