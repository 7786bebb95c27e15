/* The life of an allocation, whichever call made it, and what cannot be known of it. */
#include "model/memory/state.h"
#include "model/recorded.h"
#include "model/spans.h"

#define MOST_NAMED 4

static void tell(const struct memory *memory, const struct ktr_allocation *allocation)
{
	array_each (listener, &memory->allocation_listeners)
		listener->handle(listener->context, allocation);
}

void request_open(struct request *request, const struct ktr_event *event, const char *kind,
		  uint64_t bytes)
{
	struct model *model = event->model;

	*request = (struct request){true,
				    selects_item(&model->stream->selector, &event->item),
				    {KTR_ALLOCATED, event->item.cpu, kind, bytes, model->now,
				     event->task, spans_label(event)}};
	stacks_claim(event, &request->allocation.stack);
}

bool request_close(struct memory *memory, struct request *request)
{
	bool was_open = request->is_open;

	request->is_open = false;
	return was_open && model_intact_since(memory->model, request->allocation.time_ns);
}

struct ktr_allocation *allocation_make(struct memory *memory, const struct request *request)
{
	if (!request->is_selected)
		return NULL;
	struct ktr_allocation *made = arena_new(memory->model->arena, struct ktr_allocation);
	const struct ktr_stack *whole = request->allocation.stack;
	const struct stack_reading *reading = read_memory_stack(memory, whole);
	const uint64_t *addresses =
		stacks_addresses(memory->model, request->allocation.task, whole);

	*made = request->allocation;
	made->stack = reading->caller;
	if (reading->is_in_new)
		made->kind = memory->new_kind;
	if (addresses && made->stack)
		made->addresses = addresses + (whole->depth - made->stack->depth);
	tell(memory, made);
	return made;
}

/* A free on a CPU that was not recorded is as unseen as a lost one. */
static bool records_all_cpus(const struct meta *meta)
{
	const struct ids *cpus = meta->buffers.count ? &meta->buffers.items->cpus : NULL;

	return !cpus || !cpus->count || cpus->count >= meta_get_number(meta, META_CPUS);
}

void allocation_remains(struct memory *memory, const struct ktr_allocation *allocation)
{
	struct ktr_allocation last = *allocation;
	bool is_sure = last.time_ns >= memory->intact_from && records_all_cpus(memory->model->meta);

	last.fate = is_sure ? KTR_LIVE : KTR_FATE_UNKNOWN;
	memory->unseen_bytes += is_sure || last.is_reserved ? 0 : last.bytes;
	tell(memory, &last);
}

void allocation_escapes(struct memory *memory, struct ktr_allocation *allocation)
{
	if (!allocation)
		return;
	*(model_intact_since(memory->model, allocation->time_ns) ? &memory->unplaced_bytes
								 : &memory->unseen_bytes) +=
		allocation->bytes;
	allocation->fate = KTR_FATE_UNKNOWN;
	tell(memory, allocation);
	arena_delete(memory->model->arena, allocation);
}

static void note_program(struct memory *memory, const struct space *space)
{
	const struct ktr_task *process = space->process;
	const struct task_note *note = map_get(&memory->model->meta->tasks, (uint32_t)process->pid);

	if (!selects_task(&memory->model->stream->selector, process) ||
	    model_hides(memory->model, process))
		return;
	memory->has_32_bit_program |= note && note->bits == 32 && !space->has_mappings;
	if (space->has_calls || !space->has_mappings || memory->unprobed.count > MOST_NAMED)
		return;
	array_each (name, &memory->unprobed)
		if (*name == process->comm)
			return;
	*arena_push(memory->model->arena, &memory->unprobed) = process->comm;
}

/* An exec frees all, and the process goes on without it. */
void allocations_end(struct memory *memory, struct space *space, bool by_exec)
{
	if (!memory->allocation_listeners.count)
		return;
	if (!by_exec && (space->saw_exec || !space->saw_birth))
		note_program(memory, space);
	memory_mappings_end(memory, space, !by_exec);
	if (!space->blocks)
		return;
	map_each (slot, space->blocks) {
		struct ktr_allocation *block = slot->value;

		if (!by_exec)
			allocation_remains(memory, block);
		arena_delete(memory->model->arena, block);
	}
	map_free(space->blocks);
	*arena_push(memory->model->arena, &memory->spare_maps) = take(space->blocks);
}

void memory_on_allocation(struct model *model,
			  void (*handle)(void *, const struct ktr_allocation *), void *context)
{
	struct memory *memory = memory_of(model);
	typeof(memory->allocation_listeners.items) listener =
		arena_push(model->arena, &memory->allocation_listeners);

	listener->handle = handle;
	listener->context = context;
	if (memory->allocation_listeners.count > 1)
		return;
	stacks_start(model);
	memory_calls_start(memory);
	memory_mappings_start(memory);
}

static const char *list_unprobed(const struct memory *memory)
{
	const char *list = memory->unprobed.items[0];

	for (size_t i = 1; i < memory->unprobed.count; i++)
		list = arena_format(memory->model->arena, "%s, %s", list,
				    i < MOST_NAMED ? memory->unprobed.items[i] : "and others");
	return list;
}

#define NOTE(...) note(context, arena_format(model->arena, __VA_ARGS__))

void memory_explain(const struct model *model, void (*note)(void *context, const char *text),
		    void *context)
{
	const struct memory *memory = model->memory;

	if (!memory)
		return;
	if (!trace_has(model, "memory_alloc", true))
		NOTE("malloc and new are missing, since they were not probed. That takes "
		     "--memory, a kernel with uprobes, and a program with symbols for them.");
	else if (memory->unprobed.count)
		NOTE("No call of malloc or new was seen in %s. If there were any, its allocator was not "
		     "probed: give that program itself as the command, or attach with -P.",
		     list_unprobed(memory));
	if (!trace_has(model, "sys_enter_mmap*", true))
		NOTE("mmap is missing: the trace has no syscalls events for it, which need "
		     "CONFIG_FTRACE_SYSCALLS.");
	else if (memory->has_32_bit_program && model->meta->abi.long_size == 8)
		NOTE("mmap is missing for 32-bit programs, for which the kernel has no events.");
	if (memory->unseen_bytes)
		NOTE("%s may have been freed %s, and is unknown, not live.",
		     show_size(memory->unseen_bytes).text,
		     records_all_cpus(model->meta) ? "while events were lost"
						   : "on a CPU that was not recorded");
	if (memory->unplaced_bytes)
		NOTE("%s is unknown, not live, since the address that the allocator gave was not seen.",
		     show_size(memory->unplaced_bytes).text);
	if (memory->allocation_listeners.count && !model_intact_since(model, 0))
		NOTE("Allocations among the lost events are not counted, so all figures may be too "
		     "low. A larger -b loses fewer.");
}
