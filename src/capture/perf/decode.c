#include "capture/perf/decode.h"

#include <stdio.h>

#include "capture/tasks.h"

void decoder_init(struct decoder *decoder, const struct machine *machine)
{
	decoder->taps.machine = decoder->objects.machine = machine;
	decoder->taps.pid_filter = &decoder->chosen.filter;
	decoder->objects.news = &decoder->news;
	decoder->processes.objects = &decoder->objects;
	decoder->chosen = (struct chosen){&decoder->processes, &decoder->taps};
	decoder->until = UINT64_MAX;
	decoder->own_pid = getpid();
}

void decoder_free(struct decoder *decoder)
{
	unwinders_free(&decoder->unwinders);
	taps_close(&decoder->taps);
	chosen_free(&decoder->chosen);
	processes_free(&decoder->processes);
	strays_free(&decoder->strays);
	sleepers_free(&decoder->sleepers);
	objects_free(&decoder->objects);
	outbox_free(&decoder->outbox);
	outbox_free(&decoder->probes);
	meta_free(&decoder->news);
	symtab_free(&decoder->kernel_changes);
	array_each (cpu, &decoder->cpus) {
		array_free(&cpu->repeat.streams);
		buffer_free(&cpu->repeat.raw);
	}
	array_free(&decoder->cpus);
}

void identify(const struct decoder *decoder, struct perf_task task, struct occasion *at)
{
	at->pid = processes_traced_id(&decoder->processes, task.thread);
	at->tgid = processes_traced_id(&decoder->processes, task.process);
}

/* Without sched events, nothing else would tell the trace a task's name. */
bool note_thread(struct decoder *decoder, struct perf_task task, const struct occasion *at)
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

void decoder_add_gap(struct decoder *decoder, struct outbox *outbox, uint32_t cpu, uint32_t process,
		     const char *cause, uint64_t since)
{
	int32_t id = processes_traced_id(&decoder->processes, process);
	struct occasion at = {MIN(taps_now(&decoder->taps), decoder->until), cpu, id, id};

	since = MAX(since, decoder->from);
	if (since >= at.ts || !taps_record_on(&decoder->taps, cpu))
		return;
	outbox_add_gap(outbox, &at, cause, since);
	decoder->gaps++;
}

bool add_fork(struct decoder *decoder, struct perf_task child, const struct occasion *at)
{
	struct occasion of_child = *at;

	identify(decoder, child, &of_child);
	if (at->pid && decoder->has_stacks)
		outbox_add_fork(&decoder->outbox, at, of_child.pid, of_child.tgid);
	return note_thread(decoder, child, &of_child);
}

static void add_region(struct decoder *decoder, const struct mapped_file *file,
		       const struct occasion *at)
{
	if (decoder->has_regions && at->pid && at->tgid)
		outbox_add_region(&decoder->outbox, at, file->start, file->end, file->path);
}

void decoder_add_regions(struct decoder *decoder, uint32_t process)
{
	CLEANUP(buffer_free) struct buffer maps = {0};
	struct occasion at = {decoder->from, decoder->taps.rings.items[0].cpu};
	struct mapped_file file;
	char *rest;

	if (!decoder->has_regions || !proc_read((pid_t)process, "maps", &maps) ||
	    !*buffer_text(&maps))
		return;
	identify(decoder, (struct perf_task){process, process}, &at);
	for (char *line = strtok_r(maps.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		if (proc_parse_mapping(line, &file))
			add_region(decoder, &file, &at);
}

static bool on_mmap(struct decoder *decoder, struct bytes record, struct occasion *at,
		    uint64_t age_ns)
{
	struct perf_task task;
	struct mapped_file file;
	struct mapping mapping;

	if (!decoder->has_stacks || !perf_read_mmap(record, &task, &file) || !task.process ||
	    !chosen_has(&decoder->chosen, task.process))
		return true;
	identify(decoder, task, at);
	add_region(decoder, &file, at);
	if (!file.is_code)
		return true;
	file.age_ns = age_ns;
	if (!processes_map(&decoder->processes, &file, &mapping))
		return false;
	if (at->pid && at->tgid)
		outbox_add_mmap(&decoder->outbox, at, &mapping);
	return true;
}

static bool on_comm(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct perf_comm comm;

	if (!perf_read_comm(record, &comm) || !comm.task.thread ||
	    !chosen_has(&decoder->chosen, comm.task.process))
		return true;
	struct thread *thread = processes_thread(&decoder->processes, comm.task.thread);
	struct process *process = processes_process(&decoder->processes, comm.task.process);

	if (!thread || !process)
		return false;
	if (comm.is_exec) {
		process->mappings.count = 0;
		process->jit = 0;
		process->is_stale = process->is_held = false;
		process->is_in_exec = true;
		thread->defies_unwinding = false;
		process->stated_at = at->ts;
	}
	snprintf(thread->name, sizeof(thread->name), "%s", comm.name);
	thread->is_noted = false;
	identify(decoder, comm.task, at);
	if (at->pid && decoder->has_stacks)
		outbox_add_comm(&decoder->outbox, at, comm.name, comm.is_exec);
	return note_thread(decoder, comm.task, at);
}

static bool on_fork(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct processes *processes = &decoder->processes;
	struct perf_fork fork;

	if (!perf_read_fork(record, &fork) || !fork.child.thread)
		return true;
	if (!chosen_is_everyone(&decoder->chosen) && !processes->ids_differ)
		pid_filter_note_birth(&decoder->chosen.filter, fork.child.thread);
	if (!chosen_has(&decoder->chosen, fork.parent.process)) {
		chosen_forget(&decoder->chosen, fork.child.thread);
		return true;
	}
	struct thread *parent = processes_thread(processes, fork.parent.thread);
	struct thread *child = processes_thread(processes, fork.child.thread);

	if (!parent || !child ||
	    (fork.child.process != fork.parent.process &&
	     !processes_fork_process(processes, fork.parent.process, fork.child.process)))
		return false;
	map_free(&child->sources);
	*child = (struct thread){.process = fork.child.process};
	if (fork.child.process != fork.parent.process)
		processes_process(processes, fork.child.process)->forked_at = at->ts;
	memcpy(child->name, parent->name, sizeof(child->name));
	if (processes->ids_differ) {
		parent->new_thread = fork.child.thread;
		parent->new_process = fork.child.process;
		return true;
	}
	child->traced_id = (int32_t)fork.child.thread;
	chosen_note_thread(&decoder->chosen, child, at->ts);
	identify(decoder, fork.parent, at);
	return add_fork(decoder, fork.child, at);
}

static void on_task_exit(struct decoder *decoder, struct bytes record)
{
	struct perf_fork task;

	if (!decoder->processes.ids_differ && perf_read_fork(record, &task))
		pid_filter_note_exit(&decoder->chosen.filter, task.child.thread);
}

void decoder_add_loss(struct decoder *decoder, const struct ring *ring, uint64_t count)
{
	if (role_of_ring(&decoder->taps, ring) == RING_PROBES)
		outbox_add_loss(&decoder->probes, ring->cpu, count);
	else if (decoder->has_stacks)
		outbox_add_loss(&decoder->outbox, ring->cpu, count);
}

static void on_loss(struct decoder *decoder, const struct ring *ring, struct bytes record)
{
	decoder_add_loss(decoder, ring, perf_record_lost(record));
	decoder->lacks_switches |= role_of_ring(&decoder->taps, ring) == RING_STACKS;
	if (role_of_ring(&decoder->taps, ring) != RING_TASKS)
		return;
	processes_distrust(&decoder->processes);
	if (!decoder->chosen.unseen_from)
		decoder->chosen.unseen_from = perf_record_time(record);
}

static bool on_ksymbol(struct decoder *decoder, struct bytes record)
{
	struct symbol symbol;

	return !perf_read_ksymbol(record, perf_record_time(record), &symbol) ||
	       symtab_add(&decoder->kernel_changes, &symbol);
}

/* A thread may have one kind of event twice. The first that is heard from speaks for it. */
static bool is_duplicate(struct decoder *decoder, const struct tap *tap, uint32_t cpu,
			 struct bytes record)
{
	uint32_t id = perf_record_thread(record);
	uint64_t event = perf_record_event(record);
	struct thread *thread = id ? processes_thread(&decoder->processes, id) : NULL;

	if (!thread || tap->comes_twice)
		return false;
	if (perf_record_type(record) == PERF_RECORD_EXIT) {
		map_free(&thread->sources);
		return false;
	}
	void *source = map_get(&thread->sources, map_pair(tap->number, cpu));

	if (!source)
		map_put(&thread->sources, map_pair(tap->number, cpu), (void *)(uintptr_t)event);
	return source && source != (void *)(uintptr_t)event;
}

static bool decode_type(struct decoder *decoder, struct bytes record, struct occasion *at,
			uint64_t age_ns)
{
	switch (perf_record_type(record)) {
	case PERF_RECORD_SAMPLE:
		return decode_sample(decoder, record, at);
	case PERF_RECORD_MMAP2:
		return on_mmap(decoder, record, at, age_ns);
	case PERF_RECORD_COMM:
		return on_comm(decoder, record, at);
	case PERF_RECORD_FORK:
		return on_fork(decoder, record, at);
	case PERF_RECORD_EXIT:
		on_task_exit(decoder, record);
		return true;
	case PERF_RECORD_KSYMBOL:
		return on_ksymbol(decoder, record);
	case PERF_RECORD_THROTTLE:
		decoder->throttled++;
		return true;
	default:
		return true;
	}
}

bool decode(struct decoder *decoder, const struct ring *ring, struct bytes record, uint64_t age_ns)
{
	struct occasion at = {.ts = perf_record_time(record), .cpu = ring->cpu};
	const struct tap *tap = map_get(&decoder->taps.by_id, perf_record_event(record));
	bool is_of_tasks = role_of_ring(&decoder->taps, ring) == RING_TASKS;

	/* A loss is told only after it is over. */
	if (perf_record_type(record) == PERF_RECORD_LOST) {
		on_loss(decoder, ring, record);
		return !is_of_tasks || strays_note(&decoder->strays, ring, record);
	}
	if (at.ts > decoder->until || !tap)
		return true;
	if (tap->by_task && is_of_tasks && !strays_note(&decoder->strays, ring, record))
		return false;
	if (tap->by_task && unlikely(decoder->taps.may_overlap) &&
	    is_duplicate(decoder, tap, ring->cpu, record))
		return true;
	return tap->role == TAP_HEIRS || decode_type(decoder, record, &at, age_ns);
}
