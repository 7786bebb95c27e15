/* The records of tracepoints, probes and samples. Their stacks are left to the unwinders. */
#include "capture/perf/decode.h"

#define CAUSE_RESERVED "isolated"
/* Of prev_state: TASK_INTERRUPTIBLE, TASK_UNINTERRUPTIBLE, and the two of being stopped. */
#define SLEEPING_STATES 0xf

static uint64_t number_of(const struct field *field, const struct perf_sample *sample)
{
	return field_number(field,
			    &(struct record){.data = sample->raw.data, .size = sample->raw.size});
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

static bool is_repeat(struct repeat *last, const struct perf_sample *sample)
{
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

static uint64_t user_pc_of(const struct decoder *decoder, const struct perf_sample *sample)
{
	if (sample->has_state)
		return sample->state.registers[machine_pc(decoder->taps.machine)];
	return sample->user.count ? sample->user.addresses[0] : 0;
}

static bool has_old_registers(const struct decoder *decoder, struct process *process,
			      const struct perf_sample *sample)
{
	if (process->is_in_exec && mappings_find(&process->mappings, user_pc_of(decoder, sample)))
		process->is_in_exec = false;
	return process->is_in_exec;
}

static bool note_switch(struct decoder *decoder, const struct unwind_job *job)
{
	const struct perf_sample *sample = &job->sample;
	struct thread *thread = processes_thread(&decoder->processes, sample->task.thread);

	if (!thread)
		return false;
	thread->switched_at = job->at.ts;
	thread->process = sample->task.process;
	if (tap_of(sample)->role == TAP_GLIMPSE && job->sleep_state & SLEEPING_STATES &&
	    sample->task.thread)
		return sleepers_add(&decoder->sleepers, sample->task, job->at.ts, sample);
	sleepers_remove(&decoder->sleepers, sample->task.thread);
	return true;
}

/* `outbox` is NULL for a stack that is only an example. */
static bool add_stack(struct decoder *decoder, const struct perf_sample *sample,
		      const struct occasion *at, struct outbox *outbox)
{
	struct process *process;

	if (!processes_current(&decoder->processes, sample->task.process, &process))
		return false;
	struct unwind_job *job = unwinders_add(&decoder->unwinders, at->cpu);

	if (!job)
		return false;
	*job = (struct unwind_job){*sample, *at, .outbox = outbox};
	if (process) {
		restate(decoder, process, at);
		job->mappings = processes_lend(&decoder->processes, process);
		job->is_in_exec = has_old_registers(decoder, process, sample);
	}
	if (tap_of(sample)->is_of_switches)
		job->sleep_state = number_of(&decoder->prev_state, sample);
	if (!outbox)
		return true;
	job->slot = outbox_reserve(outbox, at);
	return !tap_of(sample)->is_of_switches || note_switch(decoder, job);
}

/* A look from outside is not bound by the size of the copy. */
static bool review(void *context, const struct unwind_job *job)
{
	struct decoder *decoder = context;
	const struct perf_sample *sample = &job->sample;

	if (!job->outgrew_copy || tap_of(sample)->role != TAP_STACK ||
	    !(job->sleep_state & SLEEPING_STATES))
		return true;
	const struct thread *thread = map_get(&decoder->processes.threads, sample->task.thread);

	return !thread || thread->defies_unwinding || thread->switched_at != job->at.ts ||
	       sleepers_add(&decoder->sleepers, sample->task, job->at.ts, sample);
}

int decoder_settle(struct decoder *decoder, struct error *err)
{
	if (unwinders_run(&decoder->unwinders, review, decoder, err))
		return -1;
	processes_end_round(&decoder->processes);
	return decoder->objects.failed ? fail_memory(err) : 0;
}

bool decoder_add_sleep(struct decoder *decoder, struct perf_task task, const struct sleep *sleep)
{
	struct occasion at = {MIN(sleep->ts, decoder->until), sleep->cpu};
	struct process *process = map_get(&decoder->processes.by_pid, task.process);
	struct thread *thread = processes_thread(&decoder->processes, task.thread);

	identify(decoder, task, &at);
	if (!thread || !at.pid || !taps_record_on(&decoder->taps, at.cpu))
		return thread;
	thread->defies_unwinding = sleep->stack.user.is_cut;
	if (process)
		restate(decoder, process, &at);
	outbox_add_asleep(&decoder->outbox, &at, &sleep->stack, sleep->state,
			  buffer_bytes(&sleep->kernel));
	return note_thread(decoder, task, &at);
}

static bool finish_fork(struct decoder *decoder, struct thread *parent,
			const struct perf_sample *sample, const struct occasion *at)
{
	struct perf_task made = {parent->new_process, parent->new_thread};

	if (!made.thread)
		return true;
	struct thread *child = processes_thread(&decoder->processes, made.thread);

	if (!child)
		return false;
	parent->new_thread = 0;
	child->traced_id = number_of(&decoder->new_task, sample);
	chosen_note_thread(&decoder->chosen, child, at->ts);
	return add_fork(decoder, made, at);
}

/* Within one period, no sample can have been missed. */
static bool wake_cpu(struct decoder *decoder, const struct occasion *at)
{
	if (!(taps_modes(&decoder->taps, at->cpu) & CPU_DORMANT))
		return true;
	if (!taps_set_mode(&decoder->taps, at->cpu, CPU_DORMANT, false))
		return false;
	if (taps_now(&decoder->taps) > at->ts + decoder->sample_period_ns)
		decoder_add_gap(decoder, &decoder->outbox, at->cpu, 0, CAUSE_RESERVED, at->ts);
	return true;
}

static bool keep_budget(struct decoder *decoder, struct budget *budget, const struct tap *tap,
			const struct occasion *at)
{
	if (!((tap->needs_modes | tap->shuns_modes) & CPU_LEAN) || tap->role == TAP_EXAMPLE ||
	    !budget_spend(budget, at->ts) || taps_modes(&decoder->taps, at->cpu) & CPU_LEAN)
		return true;
	return taps_set_mode(&decoder->taps, at->cpu, CPU_LEAN, true);
}

static bool is_wanted(const struct decoder *decoder, const struct perf_sample *sample,
		      const struct occasion *at)
{
	const struct process *process = map_get(&decoder->processes.by_pid, sample->task.process);

	if (tap_of(sample)->spares_recorder && sample->task.process == decoder->own_pid &&
	    !(at->flags & FLAGS_CONTEXT))
		return false;
	return at->ts >= decoder->from &&
	       (tap_of(sample)->by_task || !process || !process->is_held);
}

static bool add_probe(struct decoder *decoder, const struct perf_sample *sample,
		      const struct occasion *at)
{
	outbox_add_event(&decoder->probes, at, sample->attr->config, sample->raw);
	return !(sample->attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	       add_stack(decoder, sample, at, &decoder->probes);
}

static bool add_event(struct decoder *decoder, const struct perf_sample *sample,
		      const struct occasion *at)
{
	enum tap_role role = tap_of(sample)->role;

	if (!is_wanted(decoder, sample, at))
		return true;
	if (!note_thread(decoder, sample->task, at))
		return false;
	return role == TAP_PROBE ? add_probe(decoder, sample, at)
				 : add_stack(decoder, sample, at,
					     role == TAP_EXAMPLE ? NULL : &decoder->outbox);
}

static bool on_tracepoint(struct decoder *decoder, const struct perf_sample *sample,
			  struct occasion *at)
{
	const struct tap *tap = tap_of(sample);
	struct decoded_cpu *cpu = array_at(&decoder->cpus, at->cpu);
	struct common_fields common;

	if (!cpu || sample->raw.size < sizeof(common))
		return cpu;
	memcpy(&common, sample->raw.data, sizeof(common));
	if (!keep_budget(decoder, &cpu->budget, tap, at))
		return false;
	if (tap->role == TAP_NEW_TASK && !chosen_is_everyone(&decoder->chosen))
		pid_filter_note_birth(&decoder->chosen.filter,
				      number_of(&decoder->new_task, sample));
	if (!tap->by_task && !chosen_has(&decoder->chosen, sample->task.process))
		return !tap->pid_field ||
		       pid_filter_note_stranger(&decoder->chosen.filter, common.pid);

	struct thread *thread = processes_thread(&decoder->processes, sample->task.thread);

	if (!thread)
		return false;
	if (sample->task.thread)
		thread->traced_id = common.pid;
	identify(decoder, sample->task, at);
	at->pid = common.pid;
	at->flags = common.flags;
	at->preempt_count = common.preempt_count;
	if (tap->role == TAP_NEW_TASK)
		return finish_fork(decoder, thread, sample, at);
	return tap->role == TAP_IDENTITY ||
	       (tap->comes_twice && tap->by_task && is_repeat(&cpu->repeat, sample)) ||
	       add_event(decoder, sample, at);
}

static bool is_chosen_thread(const struct processes *processes, uint32_t traced_id)
{
	const struct thread *thread = map_get(&processes->threads, traced_id);

	if (!processes->ids_differ)
		return thread && thread->is_chosen;
	map_each (slot, &processes->threads) {
		thread = slot->value;
		if (thread->is_chosen && (uint32_t)thread->traced_id == traced_id)
			return true;
	}
	return false;
}

/* The filter also passes some strangers, whose coming must not bring a timer to the CPU. */
static bool on_arrival(struct decoder *decoder, const struct perf_sample *sample,
		       const struct occasion *at)
{
	uint32_t id = number_of(&decoder->next_pid, sample);

	return is_chosen_thread(&decoder->processes, id)
		       ? wake_cpu(decoder, at)
		       : pid_filter_note_stranger(&decoder->chosen.filter, id);
}

bool decode_sample(struct decoder *decoder, struct bytes record, struct occasion *at)
{
	struct perf_sample sample;

	if (!taps_read_sample(&decoder->taps, record, &sample))
		return true;
	if (tap_of(&sample)->role == TAP_ARRIVAL)
		return on_arrival(decoder, &sample, at);
	if (tap_of(&sample)->role != TAP_SAMPLE)
		return on_tracepoint(decoder, &sample, at);
	if (!tap_of(&sample)->by_task && !chosen_has(&decoder->chosen, sample.task.process))
		return true;
	identify(decoder, sample.task, at);
	if (at->pid || !decoder->processes.ids_differ)
		return add_event(decoder, &sample, at);
	decoder->strangers++;
	return true;
}
