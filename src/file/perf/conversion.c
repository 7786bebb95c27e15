/* A perf.data from start to end: its header, a survey of its records, their conversion, and names.
 */
#include "file/perf/conversion.h"

#include <sys/stat.h>

#include "file/readers.h"
#include "symbols/user/root_path.h"

#define MOST_MAPPINGS (1U << 25)

bool is_perf_data(struct bytes start)
{
	return start.size >= 8 &&
	       (!memcmp(start.data, "PERFILE2", 8) || !memcmp(start.data, "2ELIFREP", 8));
}

static void conversion_free(struct conversion *conversion)
{
	conversion_free_tasks(conversion);
	perf_order_free(&conversion->order);
	perf_header_free(&conversion->header);
	perf_binaries_free(&conversion->binaries);
	perf_kernel_free(&conversion->kernel);
	outbox_free(&conversion->events);
	outbox_free(&conversion->stacks);
	map_free(&conversion->survey.traced_ids);
	map_free(&conversion->survey.deferred);
	intern_free(&conversion->survey.chains);
	map_free_values(&conversion->counts);
	array_free(&conversion->cpus);
}

/* With --threads, each of perf's threads writes a file of bare records. One may be empty. */
static int add_thread_files(struct conversion *conversion, struct error *err)
{
	const char *folder = TEXT("/proc/self/fd/%d", conversion->import->folder);

	for (unsigned number = 0; number < MAX_CPUS; number++) {
		int fd = open_under_root(folder, TEXT("/data.%u", number));
		struct stat status = {0};

		if (fd < 0 && errno == ENOENT)
			break;
		if (fd < 0 && errno != ENODATA)
			return fail_errno(err, "cannot open data.%u", number);
		if (fd >= 0)
			fstat(fd, &status);
		conversion->import->draft.size += status.st_size;
		if (!array_add(&conversion->order.parts,
			       (struct perf_part){{fd, 0, status.st_size}})) {
			close_at(&fd);
			return fail_memory(err);
		}
	}
	return 0;
}

static int list_parts(struct conversion *conversion, struct error *err)
{
	const struct perf_header *header = &conversion->header;
	const struct import *import = conversion->import;

	if (header->is_folder && import->folder < 0)
		return fail(err,
			    "it is only a part of a perf.data\nName the folder that holds it.");
	if (!array_add(&conversion->order.parts,
		       (struct perf_part){{import->fd, header->data_at, header->data_end}}))
		return fail_memory(err);
	return import->folder < 0 ? 0 : add_thread_files(conversion, err);
}

/* All events of a CPU share one buffer. Its losses count once, where pairs must not cross them. */
static void add_loss(struct conversion *conversion, uint32_t cpu, uint64_t count)
{
	outbox_add_loss(conversion->has_events ? &conversion->events : &conversion->stacks, cpu,
			count);
	conversion->cpus.items[cpu].lost += count;
	conversion->cpus.items[cpu].current = -1;
}

static bool convert_record(struct conversion *conversion, struct bytes record,
			   const struct perf_origin *origin, struct occasion *at)
{
	struct cursor in = perf_record_body(record);
	struct symbol symbol;

	switch (perf_record_type(record)) {
	case PERF_RECORD_SAMPLE:
		conversion->lacks_cpus |= origin->cpu == PERF_NO_CPU;
		return convert_sample(conversion, record, origin->event, at);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return convert_mmap(conversion, record, at);
	case PERF_RECORD_COMM:
		return convert_comm(conversion, record, at);
	case PERF_RECORD_FORK:
		return convert_fork(conversion, record, at);
	case PERF_RECORD_EXIT:
		return convert_exit(conversion, record, at);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		conversion->lacks_cpus |= origin->cpu == PERF_NO_CPU;
		convert_switch(conversion, record, origin->task, at);
		return true;
	case PERF_RECORD_LOST:
		add_loss(conversion, at->cpu, perf_record_lost(record));
		return true;
	case PERF_RECORD_LOST_SAMPLES: /* by the processor itself */
		outbox_add_loss(&conversion->stacks, at->cpu, cursor_uint(&in, 8));
		return true;
	default:
		return !perf_read_ksymbol(record, at->ts, &symbol) ||
		       symtab_add(&conversion->meta->kernel, &symbol);
	}
}

static int consume(void *context, struct bytes record, const struct perf_origin *origin,
		   struct error *err)
{
	struct conversion *conversion = context;
	struct perf_thread *thread = perf_thread_of(conversion, origin->task.thread);
	struct sink *sink = conversion->import->sink;

	if (!thread)
		return fail_memory(err);
	if (origin->cpu != PERF_NO_CPU)
		thread->cpu = origin->cpu;
	else if (conversion->survey.has_switches && origin->ts && !thread->holds_cpu &&
		 !make_up_cpu(conversion, thread))
		return fail_memory(err);
	struct occasion at = {origin->ts, thread->cpu, traced_id(conversion, origin->task.thread),
			      traced_id(conversion, origin->task.process)};

	if ((at.cpu >= conversion->cpus.count && !array_at(&conversion->cpus, at.cpu)) ||
	    !convert_record(conversion, record, origin, &at) || conversion->binaries.failed)
		return fail_memory(err);
	if (conversion->mapping_count > MOST_MAPPINGS)
		return fail(err, "its processes have more mappings than the limit of %s",
			    show_count(MOST_MAPPINGS).text);
	return outbox_send_full(&conversion->events, at.cpu, sink, err)
		       ? -1
		       : outbox_send_full(&conversion->stacks, at.cpu, sink, err);
}

static void add_last_losses(struct conversion *conversion)
{
	uint64_t told = 0, in_all = 0;

	array_each (cpu, &conversion->cpus)
		told += cpu->lost, in_all += cpu->lost_in_all;
	/* Where records lack their CPU, only the sums can be compared. */
	array_each (cpu, &conversion->cpus) {
		uint64_t more = MIN(cpu->lost_in_all - MIN(cpu->lost, cpu->lost_in_all),
				    in_all - MIN(told, in_all));

		add_loss(conversion, cpu - conversion->cpus.items, more);
		told += more;
	}
}

static int send_rest(struct outbox *outbox, struct sink *sink, struct error *err)
{
	outbox_set_aside(outbox, true);
	return outbox_send_aside(outbox, sink, err);
}

/* The kernel takes as long to list its symbols as the parser does to find the others. */
struct kernel_job {
	struct job job;
	struct conversion *conversion;
	bool has_failed, is_named;
};

static void name_kernel(struct job *job)
{
	struct kernel_job *kernel = container_of(job, struct kernel_job, job);
	struct conversion *conversion = kernel->conversion;

	/* Any field of a tracepoint may hold an address. */
	kernel->has_failed = !perf_kernel_name(&conversion->kernel, &conversion->header,
					       conversion->has_tracepoints, &kernel->is_named);
}

static bool add_names(struct conversion *conversion, struct pool *pool)
{
	const struct binary_search *search = conversion->import->search;
	bool has_frames = conversion->kernel.used.count;
	struct kernel_job kernel = {{name_kernel}, conversion};

	if (search && (has_frames || conversion->has_tracepoints))
		pool_add(pool, &kernel.job);
	bool ok = perf_binaries_describe(
		&conversion->binaries, catalog_find(&conversion->meta->catalog, "sys_enter_futex"));

	pool_await(pool, &kernel.job);
	if (search && has_frames && !kernel.is_named && !search->has_vmlinux)
		source_remark(
			&conversion->import->draft,
			"the kernel is shown by addresses, as its symbols are not to be had here\n"
			"Name what 'perf archive' made with --sysroot DIR, or use --vmlinux FILE.");
	return ok && !kernel.has_failed;
}

static void tell_of_gaps(const struct conversion *conversion)
{
	const struct perf_survey *survey = &conversion->survey;
	struct source *draft = &conversion->import->draft;

	if (survey->unreadable)
		source_fault(draft, "%s sample%s damaged, or without the event's format",
			     show_count(survey->unreadable).text,
			     survey->unreadable == 1 ? " is" : "s are");
	if (survey->off_cpu)
		source_remark(draft, "%s sample%s from BPF, as of --off-cpu, %s left out",
			      show_count(survey->off_cpu).text, plural(survey->off_cpu),
			      survey->off_cpu == 1 ? "is" : "are");
	if (survey->has_aux)
		source_remark(draft, "its hardware trace is left out\n"
				     "'perf inject --itrace' turns that into samples.");
	if (survey->has_samples && !survey->first_ts)
		source_remark(draft, "its samples have no times, which 'perf record -T' would add");
	if (conversion->lacks_cpus && meta_get_number(conversion->meta, META_CPUS) != 1)
		source_remark(draft, "perf recorded no CPUs (--sample-cpu), so %s",
			      survey->has_switches ? "they are made up" : "all is shown on CPU 0");
	if (survey->has_switches && !conversion->has_switch_tracepoint)
		source_remark(draft, "the switches of --switch-events do not tell kinds of sleep "
				     "apart, so all are shown as S");
	if (conversion->has_switch_tracepoint && !survey->has_switches &&
	    conversion->header.coverage == COVERS_TASKS)
		source_remark(draft,
			      "perf saw its tasks leave a CPU, but not come back\n"
			      "For the scheduler's views, record with -a or --switch-events.");
}

static void name_kind(const struct conversion *conversion)
{
	struct source *draft = &conversion->import->draft;
	bool is_packed = false;

	array_each (part, &conversion->order.parts)
		is_packed |= part->input.has_packed;
	snprintf(draft->kind, sizeof(draft->kind), "perf.data%s%s",
		 conversion->header.is_pipe ? " from a pipe" : "", is_packed ? ", zstd" : "");
}

int perf_data_import(struct import *import, struct error *err)
{
	CLEANUP(conversion_free)
	struct conversion conversion = {import, &import->draft.meta, .header = {import},
					.order = {&conversion.header},
					.binaries = {&conversion.header}};
	AUTO(pool_free) struct pool *pool = pool_new(1);

	if (!pool)
		return fail_memory(err);
	if (perf_header_read(&conversion.header, err) || list_parts(&conversion, err) ||
	    conversion_survey(&conversion, err) || conversion_declare(&conversion, err) ||
	    sink_meta(import->sink, conversion.meta, err) ||
	    perf_order_read(&conversion.order, pool, consume, &conversion, err))
		return -1;
	add_last_losses(&conversion);
	if (send_rest(&conversion.events, import->sink, err) ||
	    send_rest(&conversion.stacks, import->sink, err))
		return -1;
	tell_of_gaps(&conversion);
	name_kind(&conversion);
	return add_names(&conversion, pool) ? 0 : fail_memory(err);
}
