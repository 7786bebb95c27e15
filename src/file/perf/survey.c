/* The first reading: all that must be known before the first record can be converted. */
#include "file/perf/conversion.h"

#include <inttypes.h>

#define MISC_LOST_BY_FILTER (1U << 15)

/* A tracepoint has the kernel's own id for the thread, which its fields use too. */
static bool learn_id(struct conversion *conversion, struct bytes record,
		     const struct perf_origin *origin)
{
	struct perf_sample sample;

	/* The record may have been skimmed, and so lack its end. */
	perf_read_sample(record, &origin->event->attr, NULL, &sample);
	if (sample.raw.size < USUAL_PID_OFFSET + 4)
		return true;
	uint32_t id = load_uint(sample.raw.data + USUAL_PID_OFFSET, 4, HOST_IS_BIG_ENDIAN);

	return id == sample.task.thread || !id || !sample.task.thread ||
	       map_put(&conversion->survey.traced_ids, sample.task.thread, (void *)(uintptr_t)id);
}

static bool see_sample(struct conversion *conversion, struct bytes record,
		       const struct perf_origin *origin)
{
	struct perf_survey *survey = &conversion->survey;
	const struct perf_event_attr *attr = origin->event ? &origin->event->attr : NULL;

	if (attr && attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
		survey->off_cpu++;
	else if (!attr || (!origin->ts && attr->sample_type & PERF_SAMPLE_TIME))
		survey->unreadable++;
	survey->has_samples = true;
	return !attr || attr->type != PERF_TYPE_TRACEPOINT || learn_id(conversion, record, origin);
}

static bool see_mmap(struct conversion *conversion, struct bytes record)
{
	uint16_t mode = perf_record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mapped_file file;
	struct perf_task task;

	if (!perf_read_mmap(record, &task, &file))
		return true;
	if (mode == PERF_RECORD_MISC_KERNEL)
		return perf_kernel_map(&conversion->kernel, &file);
	if (file.is_code)
		perf_binaries_survey(&conversion->binaries, &file);
	return true;
}

/* It comes when the thread leaves the kernel, which may be long after the samples that need it. */
static bool see_deferred_chain(struct perf_survey *survey, struct bytes record)
{
	struct cursor in = perf_record_body(record);
	uint64_t cookie = cursor_uint(&in, 8);
	struct cursor ahead = in;
	uint64_t count = cursor_uint(&ahead, 8);
	struct bytes chain = cursor_bytes(&in, 8 + 8 * MIN(count, UINT16_MAX));
	const char *kept = in.failed ? NULL : intern(&survey->chains, chain);

	return in.failed || (kept && map_put(&survey->deferred, cookie, (void *)kept));
}

/* The kernel tells of a loss with the next record that fits, so only these sums have the last. */
static bool see_sum_of_losses(struct conversion *conversion, struct bytes record,
			      const struct perf_origin *origin)
{
	struct cursor in = perf_record_body(record);

	if (origin->ts || perf_record_misc(record) & MISC_LOST_BY_FILTER)
		return true;
	struct perf_cpu *cpu =
		array_at(&conversion->cpus, origin->cpu == PERF_NO_CPU ? 0 : origin->cpu);

	if (cpu)
		cpu->lost_in_all += cursor_uint(&in, 8);
	return cpu;
}

static int see(void *context, const struct perf_input *input, struct bytes record,
	       const struct perf_origin *origin, struct error *err)
{
	struct conversion *conversion = context;
	struct perf_survey *survey = &conversion->survey;
	bool ok = true;

	if (origin->ts && (!survey->first_ts || origin->ts < survey->first_ts))
		survey->first_ts = origin->ts;
	switch (perf_record_type(record)) {
	case PERF_RECORD_SAMPLE:
		ok = see_sample(conversion, record, origin);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		ok = see_mmap(conversion, record);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		survey->has_switches = true;
		break;
	case PERF_RECORD_THROTTLE:
		survey->throttled++;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		ok = see_sum_of_losses(conversion, record, origin);
		break;
	case PERF_DEFERRED_CHAIN:
		ok = see_deferred_chain(survey, record);
		break;
	case PERF_STAT:
		survey->has_counts = true;
		break;
	case PERF_AUXTRACE:
		survey->has_aux = true;
		break;
	case PERF_TRACING_DATA:
		if (input->fd != conversion->import->fd)
			break;
		return perf_header_read_formats(&conversion->header,
						input->offset - input->payload_size,
						input->payload_size, err);
	default:
		return perf_header_note(&conversion->header, record, err);
	}
	return ok ? 0 : fail_memory(err);
}

static void tell_of_damage(struct conversion *conversion)
{
	struct source *draft = &conversion->import->draft;

	array_each (part, &conversion->order.parts) {
		size_t number = part - conversion->order.parts.items;

		if (part->input.is_damaged)
			source_fault(draft,
				     "%s cut or damaged at byte %" PRIu64
				     ", and what follows is left out",
				     number ? TEXT("data.%zu is", number - 1) : "its records are",
				     part->input.offset);
	}
}

int conversion_survey(struct conversion *conversion, struct error *err)
{
	const struct perf_survey *survey = &conversion->survey;

	if (perf_order_survey(&conversion->order, see, conversion, err))
		return -1;
	if (!conversion->header.events.count)
		return fail(err, "this perf.data is cut or damaged before its list of events");
	if (survey->has_counts && !survey->has_samples)
		return fail(err, "it holds the counts of 'perf stat record', and no samples\n"
				 "Read it with: perf stat report");
	tell_of_damage(conversion);
	return 0;
}
