/* What each of perf's events becomes, and what the trace says was recorded. */
#include "file/perf/conversion.h"

#include "event/format.h"

/* Above the kernel's events and the outbox's. */
#define FIRST_OWN_ID 0x8000

static uint16_t free_id(const struct meta *meta)
{
	uint16_t id = FIRST_OWN_ID + meta->catalog.formats.count % FIRST_OWN_ID;

	while (id < UINT16_MAX && catalog_get(&meta->catalog, id))
		id++;
	return id;
}

static bool is_counter(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_TRACEPOINT &&
	       (attr->type != PERF_TYPE_SOFTWARE ||
		(attr->config != PERF_COUNT_SW_DUMMY && attr->config != PERF_COUNT_SW_BPF_OUTPUT));
}

static struct perf_event *choose_profile(const struct perf_header *header)
{
	struct perf_event *best = NULL;

	array_each (event, &header->events)
		if (is_counter(&(*event)->attr) &&
		    (!best || counter_rank((*event)->name.text) > counter_rank(best->name.text)))
			best = *event;
	return best;
}

/* Such as cycles on each kind of core, or in user space and in the kernel. */
static bool is_other_share(const struct perf_event *a, const struct perf_event *b)
{
	return !strcmp(a->name.text, b->name.text) &&
	       (a->attr.type != b->attr.type || a->attr.config != b->attr.config ||
		(a->attr.exclude_user && b->attr.exclude_kernel) ||
		(a->attr.exclude_kernel && b->attr.exclude_user));
}

static bool enable(struct trace_buffer *buffer, uint32_t id)
{
	return ids_contain(&buffer->enabled, id) || array_add(&buffer->enabled, id);
}

/* Two that are no shares of one count must not be summed, so the later gets its number. */
static struct counter_name distinct_name(const struct perf_header *header,
					 const struct perf_event *event)
{
	bool is_taken = false;
	size_t at = 0;

	for (const struct perf_event *other; (other = header->events.items[at++]) != event;)
		is_taken |= other->role == PERF_COUNTER &&
			    !strcmp(other->name.text, event->name.text) &&
			    !is_other_share(other, event);
	return counter_event_name(is_taken ? TEXT("%.40s_%zu", event->name.text, at)
					   : event->name.text);
}

static int declare_counter(struct conversion *conversion, struct perf_event *event,
			   struct error *err)
{
	struct meta *meta = conversion->meta;
	struct counter_name name = distinct_name(&conversion->header, event);
	const struct format *known = catalog_find(&meta->catalog, TEXT("perf:%s", name.text));

	event->role = PERF_COUNTER;
	event->kind = known ? known->id : free_id(meta);
	if (!enable(meta->buffers.items, event->kind))
		return fail_memory(err);
	if (known)
		return 0;
	source_remark(&conversion->import->draft,
		      "the profile is of %s; for %s, add: --weight perf:%s.period",
		      meta_get(meta, META_PROFILE_EVENT), event->name.text, name.text);
	return catalog_add(
		&meta->catalog, "perf",
		bytes_of(TEXT("name: %s\nID: %u\nformat:\n" COMMON_FIELD_LINES FIELD_LINE(
				      "u64 period", 8, 8,
				      0) "\nprint fmt: \"period=%%llu\", REC->period\n",
			      name.text, event->kind)),
		meta->abi, err);
}

static bool declare_tracepoint(struct conversion *conversion, struct perf_event *event)
{
	struct trace_buffer *buffer = conversion->meta->buffers.items;
	const struct format *format =
		catalog_get(&conversion->meta->catalog, MIN(event->attr.config, UINT32_MAX));
	bool is_thinned = event->attr.freq || event->attr.sample_period > 1;

	event->role = PERF_TRACEPOINT;
	conversion->has_tracepoints = true;
	if (!format)
		return true;
	event->kind = format->id;
	if (!strcmp(format->full_name, "sched:sched_switch")) {
		conversion->sched_switch = format;
		conversion->has_switch_tracepoint = true;
	}
	if (is_thinned)
		source_remark(&conversion->import->draft,
			      "perf kept only some events of its tracepoints, because of -F or -c");
	return enable(buffer, format->id) && (!(is_thinned || conversion->header.has_filter) ||
					      array_add(&buffer->filtered, format->id));
}

static bool declare_profile(struct meta *meta, const struct perf_event *profile)
{
	const struct perf_event_attr *attr = &profile->attr;
	uint64_t hz = attr->freq ? attr->sample_freq
		      : counter_is_clock(profile->name.text) && attr->sample_period
			      ? NS_PER_S / attr->sample_period
			      : 0;

	return meta_set(meta, META_PROFILE_EVENT, bytes_of(profile->name.text)) &&
	       (!hz || meta_set_number(meta, META_PROFILE_HZ, hz));
}

static int declare_events(struct conversion *conversion, struct error *err)
{
	const struct perf_event *profile = choose_profile(&conversion->header);
	struct meta *meta = conversion->meta;
	unsigned side = SIDE_OF_TASKS | (profile ? SIDE_BIT(SIDE_SAMPLE) : 0);

	if (profile && !declare_profile(meta, profile))
		return fail_memory(err);
	array_each (entry, &conversion->header.events) {
		struct perf_event *event = *entry;

		if (event->attr.type == PERF_TYPE_TRACEPOINT) {
			if (!declare_tracepoint(conversion, event))
				return fail_memory(err);
		} else if (!profile || !is_counter(&event->attr)) {
			continue;
		} else if (event == profile || is_other_share(event, profile)) {
			event->role = PERF_PROFILE;
		} else if (declare_counter(conversion, event, err)) {
			return -1;
		}
		if (event->role == PERF_COUNTER ||
		    (event->role == PERF_TRACEPOINT &&
		     event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
			side |= SIDE_BIT(SIDE_STACK);
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			conversion->binaries.machine = conversion->machine;
	}
	if (conversion->survey.has_switches && !conversion->sched_switch &&
	    declare_switches(conversion, free_id(meta), err))
		return -1;
	conversion->has_events = meta->buffers.items[0].enabled.count;
	return outbox_declare(&conversion->stacks, meta, side, &meta->buffers.items[1].enabled,
			      err);
}

static const char *clock_of(const struct perf_event_attr *attr)
{
	switch (attr->use_clockid ? attr->clockid : -1) {
	case CLOCK_MONOTONIC:
		return "mono";
	case CLOCK_MONOTONIC_RAW:
		return "mono_raw";
	case CLOCK_BOOTTIME:
		return "boot";
	case CLOCK_TAI:
		return "tai";
	case CLOCK_REALTIME:
		return "realtime";
	default:
		return "perf";
	}
}

/* Those of -C. The event that follows tasks is on every CPU all the same. */
static bool list_cpus(const struct conversion *conversion, struct ids *cpus)
{
	bool is_listed[MAX_CPUS] = {0};

	array_each (event, &conversion->header.events) {
		if ((*event)->role == PERF_LEFT_OUT)
			continue;
		array_each (cpu, &(*event)->cpus)
			is_listed[*cpu] = true;
	}
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (is_listed[cpu] && !array_add(cpus, cpu))
			return false;
	if (cpus->count >= meta_get_number(conversion->meta, META_CPUS))
		cpus->count = 0;
	return true;
}

static bool describe_buffer(const struct conversion *conversion, struct trace_buffer *buffer)
{
	const struct perf_header *header = &conversion->header;

	snprintf(buffer->clock, sizeof(buffer->clock), "%s",
		 clock_of(&header->events.items[0]->attr));
	buffer->coverage = header->coverage;
	array_each (pid, &header->pids)
		if (!array_add(&buffer->pids, traced_id(conversion, *pid)))
			return false;
	return list_cpus(conversion, &buffer->cpus);
}

static bool describe_recording(struct conversion *conversion)
{
	const struct perf_header *header = &conversion->header;
	const struct perf_survey *survey = &conversion->survey;
	struct meta *meta = conversion->meta;

	array_each (buffer, &meta->buffers)
		if (!describe_buffer(conversion, buffer))
			return false;
	if (header->wall_ns &&
	    (!meta_set_number(meta, META_START, survey->first_ts) ||
	     !meta_set_number(meta, META_DATE,
			      header->wall_ns + survey->first_ts - header->wall_ts)))
		return false;
	return (meta_get(meta, META_RECORDER) ||
		meta_set(meta, META_RECORDER, bytes_of(PERF_RECORDER))) &&
	       (!survey->throttled || meta_set_number(meta, META_THROTTLED, survey->throttled)) &&
	       perf_kernel_describe(&conversion->kernel, header);
}

/* A file that lacks its end is most likely of this machine. */
static const struct machine *machine_of(const char *arch)
{
	if (!arch)
		return machine_of_host();
	return !strcmp(arch, "x86_64")                              ? &machine_x86_64
	       : !strcmp(arch, "aarch64") || !strcmp(arch, "arm64") ? &machine_arm64
								    : NULL;
}

int conversion_declare(struct conversion *conversion, struct error *err)
{
	struct meta *meta = conversion->meta;
	struct trace_buffer *stacks = meta_buffer(meta, 1);

	if (!stacks)
		return fail_memory(err);
	strcpy(stacks->name, STACKS_BUFFER);
	conversion->stacks.buffer = 1;
	conversion->stacks.earliest = conversion->events.earliest =
		MAX(conversion->survey.first_ts, 1);
	conversion->machine = machine_of(meta_get(meta, META_ARCH));
	if (declare_events(conversion, err))
		return -1;
	return describe_recording(conversion) ? 0 : fail_memory(err);
}
