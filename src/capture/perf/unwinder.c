#include "capture/perf/unwinder.h"

#include <xxhash.h>

#include "capture/perf/tap_kinds.h"

/* They serve only for estimates, and new ones keep coming. */
#define MOST_EXAMPLES 2048
/* The kernel shortens a larger copy to fit its record. */
#define SURELY_COPIED (60 << 10)

struct lookup {
	struct objects *objects;
	const struct mappings *mappings;
};

static const struct place *locate(void *context, uint64_t address)
{
	const struct lookup *lookup = context;

	return objects_locate(lookup->objects, lookup->mappings, address);
}

void unwind_state(struct objects *objects, const struct mappings *mappings,
		  struct thread_state *state, struct chain chain, struct user_stack *stack)
{
	struct lookup lookup = {objects, mappings};

	unwind_by_rules(objects->machine, &(struct address_space){locate, &lookup}, state, chain,
			stack);
}

/* A task that is exiting has registers but no memory, and an io_uring worker's are zero. */
static bool has_live_state(const struct unwinder *unwinder, const struct perf_sample *sample)
{
	if (!sample->has_state || !unwinder->objects->machine)
		return false;
	if (tap_of(sample)->role != TAP_GLIMPSE)
		return sample->user.count && sample->user.addresses[0];
	return sample->state.stack.size &&
	       sample->state.registers[machine_pc(unwinder->objects->machine)];
}

/* With `is_glimpse`, as far as a glimpse would have shown it. */
static void take_user_frames(struct unwinder *unwinder, const struct unwind_job *job,
			     bool is_glimpse, struct user_stack *stack)
{
	const struct perf_sample *sample = &job->sample;
	struct chain chain =
		is_glimpse && unwinder->objects->machine ? (struct chain){0} : sample->user;

	stack->depth = 0;
	stack->is_cut = false;
	if (job->is_in_exec)
		return;
	if (has_live_state(unwinder, sample)) {
		struct thread_state state = sample->state;

		state.stack.size = MIN(state.stack.size, is_glimpse ? GLIMPSE_SIZE : SIZE_MAX);
		unwind_state(unwinder->objects, &job->mappings, &state, chain, stack);
		return;
	}
	struct lookup lookup = {unwinder->objects, &job->mappings};

	unwind_by_chain(&(struct address_space){locate, &lookup}, chain, stack);
	stack->is_cut |= chain.count && sample->kernel.count + chain.count >= PERF_MAX_STACK_DEPTH;
}

static bool note_kernel_frames(struct unwinder *unwinder)
{
	for (uint32_t i = 0; i < unwinder->stack.kernel_depth; i++) {
		uint64_t address = unwinder->stack.kernel[i];

		if (unlikely(!map_get(&unwinder->seen_kernel, address)) &&
		    (!map_put(&unwinder->seen_kernel, address, unwinder) ||
		     !array_add(&unwinder->fresh_kernel, address)))
			return false;
	}
	return true;
}

/* Where outer frames are missing, the stack pointer tells most callers apart. */
static uint64_t key_of(const struct unwind_job *job, const struct user_stack *seen)
{
	const struct perf_sample *sample = &job->sample;
	uint64_t key = job->sleep_state;

	if (seen->is_cut || !seen->depth)
		key ^= (uint64_t)job->at.pid << 32;
	if (seen->is_cut && sample->has_state)
		key += sample->state.stack_address;
	key = XXH3_64bits_withSeed(seen->addresses, seen->depth * sizeof(*seen->addresses), key);
	return XXH3_64bits_withSeed(seen->objects, seen->depth * sizeof(*seen->objects), key);
}

static void copy_stack(struct taken_stack *to, const struct taken_stack *from)
{
	to->kernel_depth = from->kernel_depth;
	to->user.depth = from->user.depth;
	to->user.is_cut = from->user.is_cut;
	memcpy(to->kernel, from->kernel, from->kernel_depth * sizeof(*to->kernel));
	memcpy(to->user.addresses, from->user.addresses, from->user.depth * sizeof(uint64_t));
	memcpy(to->user.objects, from->user.objects, from->user.depth * sizeof(uint32_t));
}

static bool keep_example(struct unwinder *unwinder, const struct unwind_job *job)
{
	struct user_stack seen;

	take_user_frames(unwinder, job, true, &seen);
	if (unwinder->examples.count >= MOST_EXAMPLES)
		map_free_values(&unwinder->examples);

	struct taken_stack *example =
		map_obtain(&unwinder->examples, key_of(job, &seen), sizeof(*example));

	if (example)
		copy_stack(example, &unwinder->stack);
	return example;
}

static void fill_in_from_example(struct unwinder *unwinder, const struct unwind_job *job)
{
	const struct taken_stack *example =
		map_get(&unwinder->examples, key_of(job, &unwinder->stack.user));

	if (example)
		copy_stack(&unwinder->stack, example);
}

static bool run_job(struct unwinder *unwinder, struct unwind_job *job)
{
	const struct perf_sample *sample = &job->sample;
	const struct tap *tap = tap_of(sample);
	struct taken_stack *stack = &unwinder->stack;

	perf_kernel_frames(sample, stack);
	take_user_frames(unwinder, job, false, &stack->user);
	stack->is_estimated = tap->role == TAP_GLIMPSE;
	job->outgrew_copy =
		stack->user.is_cut &&
		sample->state.stack.size >= MIN(tap->attr.sample_stack_user, SURELY_COPIED);
	if (tap->role == TAP_GLIMPSE)
		fill_in_from_example(unwinder, job);
	else if ((tap->needs_modes | tap->shuns_modes) & CPU_LEAN && !keep_example(unwinder, job))
		return false;
	if (!job->outbox)
		return true;
	if (tap->role == TAP_SAMPLE)
		outbox_fill_sample(job->outbox, job->slot, &job->at, stack, sample->period,
				   tap->counts_time ? sample->period : 0);
	else
		outbox_fill_stack(job->outbox, job->slot, &job->at, stack, tap->attr.config);
	return note_kernel_frames(unwinder);
}

bool unwinder_run(struct unwinder *unwinder)
{
	array_each (job, &unwinder->jobs)
		if (!run_job(unwinder, job))
			return false;
	return true;
}

void unwinder_free(struct unwinder *unwinder)
{
	array_free(&unwinder->jobs);
	array_free(&unwinder->fresh_kernel);
	map_free(&unwinder->seen_kernel);
	map_free_values(&unwinder->examples);
}
