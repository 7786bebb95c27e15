/* A sample becomes a ktr:sample, or an event and its ktr:stack. */
#include "file/perf/conversion.h"

struct lookup {
	struct perf_binaries *binaries;
	const struct mappings *mappings;
};

static const struct place *locate(void *context, uint64_t address)
{
	const struct lookup *lookup = context;

	return perf_binaries_locate(lookup->binaries, lookup->mappings, address);
}

/* The processor's own record of the calls that have not returned: --call-graph lbr. */
static struct chain chain_of_branches(const struct perf_sample *sample, uint64_t pc,
				      uint64_t room[MAX_USER_FRAMES])
{
	struct chain chain = {room, 1};

	room[0] = pc;
	for (size_t at = 0; at < sample->branches.size && chain.count < MAX_USER_FRAMES;
	     at += sizeof(struct perf_branch_entry))
		room[chain.count++] =
			load_uint(sample->branches.data + at, 8, HOST_IS_BIG_ENDIAN) + 1;
	return chain;
}

static struct chain user_chain(const struct conversion *conversion,
			       const struct perf_sample *sample, bool is_in_user,
			       uint64_t room[MAX_USER_FRAMES])
{
	const uint64_t *deferred =
		sample->cookie ? map_get(&conversion->survey.deferred, sample->cookie) : NULL;
	struct chain chain = deferred ? (struct chain){deferred + 1, *deferred} : sample->user;

	if (!chain.count && is_in_user)
		chain = (struct chain){&sample->ip, 1};
	if (chain.count && sample->branches.size &&
	    sample->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return chain_of_branches(sample, chain.addresses[0], room);
	return chain;
}

static void take_user_frames(struct conversion *conversion, struct perf_sample *sample,
			     bool is_in_user, const struct occasion *at)
{
	struct lookup lookup = {&conversion->binaries,
				mappings_in_use(conversion, sample->task.process, at)};
	struct address_space space = {locate, &lookup};
	struct user_stack *stack = &conversion->stack.user;
	uint64_t room[MAX_USER_FRAMES];
	struct chain chain = user_chain(conversion, sample, is_in_user, room);

	if (sample->state.stack.size) {
		unwind_by_rules(conversion->machine, &space, &sample->state, sample->user, stack);
	} else {
		size_t limit = sample->attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;

		unwind_by_chain(&space, chain, stack);
		stack->is_cut |=
			chain.count && (sample->kernel.count + chain.count == limit ||
					sample->attr->sample_type & PERF_SAMPLE_STACK_USER);
	}
	if (!is_in_user)
		return;
	/* A precise event names an instruction before the one at which the registers were taken. */
	const struct place *place = locate(&lookup, sample->ip);

	stack->depth = MAX(stack->depth, 1);
	stack->addresses[0] = place ? place->address : sample->ip;
	stack->objects[0] = place ? place->object : 0;
}

static void take_stack(struct conversion *conversion, struct perf_sample *sample, uint16_t mode,
		       const struct occasion *at)
{
	struct taken_stack *stack = &conversion->stack;
	bool has_ip = sample->attr->sample_type & PERF_SAMPLE_IP;

	perf_kernel_frames(sample, stack);
	if (has_ip && mode == PERF_RECORD_MISC_KERNEL) {
		stack->kernel_depth = MAX(stack->kernel_depth, 1);
		stack->kernel[0] = sample->ip;
	} else if (has_ip) {
		stack->kernel_depth = 0;
	}
	if (!has_ip || mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_USER) {
		take_user_frames(conversion, sample, has_ip && mode == PERF_RECORD_MISC_USER, at);
		return;
	}
	/* In a guest or the hypervisor, whose addresses mean nothing here. */
	stack->user.depth = 1;
	stack->user.is_cut = false;
	stack->user.addresses[0] = sample->ip;
	stack->user.objects[0] = 0;
}

static void add_stack(struct conversion *conversion, uint16_t cause, const struct occasion *at)
{
	outbox_fill_stack(&conversion->stacks, outbox_reserve(&conversion->stacks, at), at,
			  &conversion->stack, cause);
}

/* At a frequency, each sample of cycles stands for about as much time. */
static uint64_t cpu_time_of(const struct perf_event *event, uint64_t period)
{
	if (counter_is_clock(event->name.text))
		return period;
	return counter_rank(event->name.text) && event->attr.freq && event->attr.sample_freq
		       ? NS_PER_S / event->attr.sample_freq
		       : 0;
}

static void add_count(struct conversion *conversion, const struct perf_event *event,
		      uint64_t period, const struct occasion *at)
{
	if (event->role == PERF_PROFILE) {
		outbox_fill_sample(&conversion->stacks, outbox_reserve(&conversion->stacks, at), at,
				   &conversion->stack, period, cpu_time_of(event, period));
	} else if (event->role == PERF_COUNTER) {
		struct {
			struct common_fields common;
			uint64_t period;
		} payload = {{event->kind, at->flags, at->preempt_count, at->pid}, period};

		outbox_add_event(&conversion->events, at, event->kind,
				 (struct bytes){(const char *)&payload, sizeof(payload)});
		add_stack(conversion, event->kind, at);
	}
}

/* The leader's sample has each member's running total: -e '{a,b}:S'. */
static bool add_group(struct conversion *conversion, const struct perf_sample *sample,
		      const struct occasion *at)
{
	for (size_t i = 0; i < sample->counts.size; i += perf_count_size(sample->attr)) {
		uint64_t value = load_uint(sample->counts.data + i, 8, HOST_IS_BIG_ENDIAN);
		uint64_t number = load_uint(sample->counts.data + i + 8, 8, HOST_IS_BIG_ENDIAN);
		const struct perf_id *id = map_get(&conversion->header.ids, number);
		uint64_t key = map_pair(sample->attr->inherit ? sample->task.thread : 0, number);
		uint64_t *last = map_obtain(&conversion->counts, key, sizeof(*last));

		if (!last)
			return false;
		if (id && value > *last)
			add_count(conversion, id->event, value - *last, at);
		*last = value;
	}
	return true;
}

static bool add_tracepoint(struct conversion *conversion, const struct perf_event *event,
			   struct bytes raw, struct occasion *at)
{
	struct common_fields common;

	if (!event->kind || raw.size < sizeof(common) || raw.size % 4)
		return false;
	memcpy(&common, raw.data, sizeof(common));
	at->pid = common.pid;
	at->flags = common.flags;
	at->preempt_count = common.preempt_count;
	outbox_add_event(&conversion->events, at, event->kind, raw);
	if (conversion->sched_switch && event->kind == conversion->sched_switch->id)
		note_traced_switch(conversion, raw, at->cpu);
	return true;
}

bool convert_sample(struct conversion *conversion, struct bytes record,
		    const struct perf_event *event, struct occasion *at)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_tracepoint = event->role == PERF_TRACEPOINT;
	bool has_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
	struct perf_sample sample;

	if (event->role == PERF_LEFT_OUT && !(attr->sample_type & PERF_SAMPLE_READ))
		return true;
	if (!perf_read_sample(record, attr, conversion->machine, &sample) ||
	    (is_tracepoint && !add_tracepoint(conversion, event, sample.raw, at))) {
		conversion->survey.unreadable++;
		return true;
	}
	if (is_tracepoint && !has_chain && !sample.counts.size)
		return true;
	take_stack(conversion, &sample, perf_record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK,
		   at);
	if (!perf_kernel_use(&conversion->kernel, &conversion->stack))
		return false;
	if (is_tracepoint && has_chain)
		add_stack(conversion, event->kind, at);
	if (sample.counts.size)
		return add_group(conversion, &sample, at);
	add_count(conversion, event,
		  attr->sample_type & PERF_SAMPLE_PERIOD ? sample.period
		  : attr->freq                           ? 1
							 : attr->sample_period,
		  at);
	return true;
}
