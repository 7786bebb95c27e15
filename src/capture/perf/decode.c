#include "capture/perf/decode.h"

#include <stdio.h>

#include "capture/tasks.h"

/* Every tracepoint's record starts so, as do ours. */
struct common_fields {
	uint16_t type;
	uint8_t flags, preempt_count;
	int32_t pid;
};

struct lookup {
	struct objects *objects;
	const struct mappings *mappings;
};

void decoder_init(struct decoder *decoder, const struct machine *machine)
{
	decoder->taps.machine = decoder->objects.machine = machine;
	decoder->objects.news = &decoder->news;
	decoder->processes.objects = &decoder->objects;
	decoder->taps.takes_stacks = true;
	decoder->until = UINT64_MAX;
}

void decoder_free(struct decoder *decoder)
{
	taps_close(&decoder->taps);
	processes_free(&decoder->processes);
	strays_free(&decoder->strays);
	objects_free(&decoder->objects);
	outbox_free(&decoder->outbox);
	meta_free(&decoder->news);
	array_free(&decoder->fresh_kernel);
	map_free(&decoder->seen_kernel);
	symtab_free(&decoder->kernel_changes);
	map_each (slot, &decoder->repeats) {
		struct repeat *repeat = slot->value;

		array_free(&repeat->streams);
		buffer_free(&repeat->raw);
	}
	map_free_values(&decoder->repeats);
}

static void identify(const struct decoder *decoder, struct perf_task task, struct occasion *at)
{
	at->pid = processes_traced_id(&decoder->processes, task.thread);
	at->tgid = processes_traced_id(&decoder->processes, task.process);
}

/* Without sched events, nothing else would tell the trace a task's name. */
static bool note_thread(struct decoder *decoder, struct perf_task task, const struct occasion *at)
{
	struct thread *thread = processes_thread(&decoder->processes, task.thread);

	if (!thread || thread->is_noted || !task.thread || !at->pid)
		return thread;
	if (!*thread->name) {
		struct task_facts note = {0};

		task_describe(task.thread, &note);
		snprintf(thread->name, sizeof(thread->name), "%.*s", TASK_NAME_SIZE - 1, note.comm);
	}
	thread->is_noted = true;
	return meta_set_task(&decoder->news, at->pid, at->tgid, bytes_of(thread->name));
}

static bool take_kernel_frames(struct decoder *decoder, const struct perf_sample *sample)
{
	struct taken_stack *stack = &decoder->stack;
	struct chain chain = sample->kernel;

	/* On arm64, a tracepoint's caller comes as the program counter, and again from the frame.
	 */
	if (sample->raw.size && chain.count > 1 && chain.addresses[0] == chain.addresses[1])
		chain.addresses++, chain.count--;
	stack->kernel_depth = MIN(chain.count, MAX_KERNEL_FRAMES);
	for (uint32_t i = 0; i < stack->kernel_depth; i++) {
		uint64_t address = chain.addresses[i] - !!i;

		stack->kernel[i] = address;
		if (unlikely(!map_get(&decoder->seen_kernel, address)) &&
		    (!map_put(&decoder->seen_kernel, address, decoder) ||
		     !array_add(&decoder->fresh_kernel, address)))
			return false;
	}
	return true;
}

static const struct place *locate(void *context, uint64_t address)
{
	const struct lookup *lookup = context;

	return objects_locate(lookup->objects, lookup->mappings, address);
}

static void take_user_frames(struct decoder *decoder, struct perf_sample *sample,
			     const struct process *process)
{
	static const struct mappings none;
	struct lookup lookup = {&decoder->objects, process ? &process->mappings : &none};
	struct address_space space = {locate, &lookup};
	struct user_stack *stack = &decoder->stack.user;

	/* A task that is exiting has registers but no chain, and an io_uring worker's are zero. */
	if (sample->has_state && sample->user.count && sample->user.addresses[0]) {
		unwind_by_rules(decoder->taps.machine, &space, &sample->state, sample->user, stack);
		return;
	}
	unwind_by_chain(&space, sample->user, stack);
	stack->is_cut |= sample->kernel.count + sample->user.count >= PERF_MAX_STACK_DEPTH;
}

static void drop_old_program(struct process *process, struct user_stack *stack)
{
	if (stack->depth && stack->objects[0])
		process->is_in_exec = false;
	if (process->is_in_exec) {
		stack->depth = 0;
		stack->is_cut = false;
	}
}

/* A busy process's mappings are stated again, so that a window of the trace can name its locks. */
static void restate(struct decoder *decoder, struct process *process, const struct occasion *at)
{
	if (!at->tgid || (process->stated_at && at->ts < process->stated_at + RESTATE_AFTER_NS))
		return;
	process->stated_at = at->ts;
	array_each (mapping, &process->mappings)
		outbox_add_mmap(&decoder->outbox, at, mapping);
}

static bool is_repeat(struct decoder *decoder, const struct perf_sample *sample, uint32_t cpu)
{
	struct repeat *last = map_obtain(&decoder->repeats, cpu, sizeof(*last));

	if (!last)
		return false;
	bool is_same = !addresses_contain(&last->streams, sample->stream) &&
		       last->raw.size == sample->raw.size && last->raw.size &&
		       !memcmp(last->raw.data, sample->raw.data, last->raw.size);

	if (!is_same) {
		last->streams.count = last->raw.size = 0;
		buffer_add(&last->raw, sample->raw.data, sample->raw.size);
	}
	(void)array_add(&last->streams, sample->stream);
	return is_same;
}

static bool add_stack(struct decoder *decoder, struct perf_sample *sample,
		      const struct occasion *at)
{
	const struct tap *tap = sample->tap;
	struct process *process;

	if ((tap->comes_twice && is_repeat(decoder, sample, at->cpu)) || at->ts < decoder->from)
		return true;
	if (!processes_current(&decoder->processes, sample->task.process, &process) ||
	    !note_thread(decoder, sample->task, at) || !take_kernel_frames(decoder, sample))
		return false;
	take_user_frames(decoder, sample, process);
	if (process) {
		drop_old_program(process, &decoder->stack.user);
		restate(decoder, process, at);
	}
	if (tap->role == TAP_STACK)
		outbox_add_stack(&decoder->outbox, at, &decoder->stack, tap->attr.config);
	else
		outbox_add_sample(&decoder->outbox, at, &decoder->stack, sample->period,
				  tap->counts_time ? sample->period : 0);
	return !decoder->objects.failed;
}

static bool add_fork(struct decoder *decoder, struct perf_task child, const struct occasion *at)
{
	struct occasion of_child = *at;

	identify(decoder, child, &of_child);
	if (at->pid)
		outbox_add_fork(&decoder->outbox, at, of_child.pid, of_child.tgid);
	return note_thread(decoder, child, &of_child);
}

static bool finish_fork(struct decoder *decoder, struct thread *parent,
			const struct perf_sample *sample, const struct occasion *at)
{
	struct perf_task made = {parent->new_process, parent->new_thread};
	struct record raw = {.data = sample->raw.data, .size = sample->raw.size};

	if (!made.thread)
		return true;
	struct thread *child = processes_thread(&decoder->processes, made.thread);

	if (!child)
		return false;
	parent->new_thread = 0;
	child->traced_id = field_number(&decoder->new_task, &raw);
	return add_fork(decoder, made, at);
}

static bool on_tracepoint(struct decoder *decoder, struct perf_sample *sample, struct occasion *at)
{
	struct thread *thread = processes_thread(&decoder->processes, sample->task.thread);
	struct common_fields common;

	if (!thread || sample->raw.size < sizeof(common))
		return thread;
	memcpy(&common, sample->raw.data, sizeof(common));
	if (sample->task.thread)
		thread->traced_id = common.pid;
	identify(decoder, sample->task, at);
	at->pid = common.pid;
	at->flags = common.flags;
	at->preempt_count = common.preempt_count;
	if (sample->tap->role == TAP_NEW_TASK)
		return finish_fork(decoder, thread, sample, at);
	return sample->tap->role != TAP_STACK || add_stack(decoder, sample, at);
}

static bool on_sample(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct perf_sample sample;

	if (!perf_read_sample(record, &decoder->taps, &sample))
		return true;
	if (sample.tap->role != TAP_SAMPLE)
		return on_tracepoint(decoder, &sample, at);
	identify(decoder, sample.task, at);
	if (at->pid || !decoder->processes.ids_differ)
		return add_stack(decoder, &sample, at);
	decoder->strangers++;
	return true;
}

static bool on_mmap(struct decoder *decoder, struct bytes record, struct occasion *at,
		    uint64_t age_ns)
{
	struct perf_task task;
	struct mapped_file file;
	struct mapping mapping;

	if (!perf_read_mmap(record, &task, &file) || !task.process)
		return true;
	file.age_ns = age_ns;
	if (!processes_map(&decoder->processes, &file, &mapping))
		return false;
	identify(decoder, task, at);
	if (at->pid && at->tgid)
		outbox_add_mmap(&decoder->outbox, at, &mapping);
	return true;
}

static bool on_comm(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct perf_comm comm;

	if (!perf_read_comm(record, &comm) || !comm.task.thread)
		return true;
	struct thread *thread = processes_thread(&decoder->processes, comm.task.thread);
	struct process *process = processes_process(&decoder->processes, comm.task.process);

	if (!thread || !process)
		return false;
	if (comm.is_exec) {
		process->mappings.count = 0;
		process->jit = 0;
		process->is_stale = false;
		process->is_in_exec = true;
		process->stated_at = at->ts;
	}
	snprintf(thread->name, sizeof(thread->name), "%s", comm.name);
	thread->is_noted = false;
	identify(decoder, comm.task, at);
	if (at->pid)
		outbox_add_comm(&decoder->outbox, at, comm.name, comm.is_exec);
	return note_thread(decoder, comm.task, at);
}

static bool on_fork(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct processes *processes = &decoder->processes;
	struct perf_fork fork;

	if (!perf_read_fork(record, &fork) || !fork.child.thread)
		return true;
	struct thread *parent = processes_thread(processes, fork.parent.thread);
	struct thread *child = processes_thread(processes, fork.child.thread);

	if (!parent || !child ||
	    (fork.child.process != fork.parent.process &&
	     !processes_fork_process(processes, fork.parent.process, fork.child.process)))
		return false;
	map_free(&child->sources);
	*child = (struct thread){0};
	memcpy(child->name, parent->name, sizeof(child->name));
	if (processes->ids_differ) {
		parent->new_thread = fork.child.thread;
		parent->new_process = fork.child.process;
		return true;
	}
	identify(decoder, fork.parent, at);
	return add_fork(decoder, fork.child, at);
}

static bool on_ksymbol(struct decoder *decoder, struct bytes record)
{
	struct symbol symbol;

	return !perf_read_ksymbol(record, &symbol) || symtab_add(&decoder->kernel_changes, &symbol);
}

/* A thread may have one kind of event twice. The first that is heard from speaks for it. */
static bool is_duplicate(struct decoder *decoder, uint32_t cpu, struct bytes record)
{
	uint32_t type = perf_record_type(record), id = perf_record_thread(record);
	uint64_t event = perf_record_event(record);
	const struct tap *tap = map_get(&decoder->taps.by_id, event);
	struct thread *thread = id && tap ? processes_thread(&decoder->processes, id) : NULL;

	if (!thread || tap->comes_twice || type == PERF_RECORD_LOST)
		return false;
	if (type == PERF_RECORD_EXIT) {
		map_free(&thread->sources);
		return false;
	}
	void *source = map_get(&thread->sources, map_pair(tap->number, cpu));

	if (!source)
		map_put(&thread->sources, map_pair(tap->number, cpu), (void *)(uintptr_t)event);
	return source && source != (void *)(uintptr_t)event;
}

bool translate(struct decoder *decoder, const struct ring *ring, struct bytes record,
	       uint64_t age_ns)
{
	struct occasion at = {.ts = perf_record_time(record), .cpu = ring->cpu};
	uint32_t type = perf_record_type(record);

	/* A loss is told only after it is over. */
	if (at.ts > decoder->until && type != PERF_RECORD_LOST)
		return true;
	if (!decoder->taps.targets->whole_machine && ring_holds_tasks(&decoder->taps, ring) &&
	    !strays_note(&decoder->strays, ring, record))
		return false;
	if (unlikely(decoder->taps.may_overlap) && is_duplicate(decoder, ring->cpu, record))
		return true;
	switch (type) {
	case PERF_RECORD_SAMPLE:
		return on_sample(decoder, record, &at);
	case PERF_RECORD_MMAP2:
		return on_mmap(decoder, record, &at, age_ns);
	case PERF_RECORD_COMM:
		return on_comm(decoder, record, &at);
	case PERF_RECORD_FORK:
		return on_fork(decoder, record, &at);
	case PERF_RECORD_KSYMBOL:
		return on_ksymbol(decoder, record);
	case PERF_RECORD_LOST:
		outbox_add_loss(&decoder->outbox, ring->cpu, perf_record_lost(record));
		if (ring_holds_tasks(&decoder->taps, ring))
			processes_distrust(&decoder->processes);
		return true;
	case PERF_RECORD_THROTTLE:
		decoder->throttled++;
		return true;
	default:
		return true;
	}
}
