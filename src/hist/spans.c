/* Each kind of span, as the events that start and end it. */
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>

#include "base/io.h"
#include "hist/pairing.h"
#include "model/irqs.h"
#include "model/pair_spec.h"
#include "model/spans.h"
#include "model/syscall_names.h"

#define SWITCH "sched:sched_switch"
#define STATES_OF_SLEEP "255" /* a preempted task has only the bit above these */
#define STATES_OF_DEATH "48"
#define MOST_SYSCALLS 1024
#define MINOR_BITS 20
#define FEW_SLOTS 2048
/* Spreads a small number, so that its sum with another tells both. */
#define SPREAD "15485907386658061715"
#define NO_SECTOR "0x8000000000000000"

static void add_pairing(struct design *design, struct pairing *pairing)
{
	bind_labels(design, one_edge(&pairing->start), one_edge(&pairing->end));
	add_start(design, pairing);
	add_end(design, pairing);
}

/* A task that dies within a span must not leave its start to the next with its pid. */
static void cancel_at_exit(struct design *design, const struct pairing *pairing)
{
	add_cancel(design, pairing,
		   (struct edge){design_format(design, "sched:sched_process_exit"), "pid"}, NULL);
}

/* The pid filter passes a switch or a wakeup if either of its tasks is chosen. */
static struct pairing until_switch_in(struct design *design, const char *event, const char *id,
				      const char *filter, const char *name)
{
	struct pairing pairing = {
		{design_format(design, event), id, filter,
		 add_family(design, (struct family){name}, NULL)},
		{design_format(design, SWITCH), "next_pid", "next_pid != 0", .task = "next_pid"},
		.ids_are_dense = true,
		.starts_may_lapse = true,
	};

	if (design->families.count > 1)
		return pairing;
	design->sees_strangers = design->setup->own.follows_tasks;
	keys_parse(design, design->request->by, "next_comm");
	return pairing;
}

/* A task can be woken before it has slept. If it is then preempted, that wakeup does not count. */
static void add_waits_for_cpu(struct design *design, const char *name, bool with_preemptions)
{
	struct pairing woken = until_switch_in(design, "sched:sched_waking", "pid", NULL, name);
	struct pairing born = until_switch_in(design, "sched:sched_wakeup_new", "pid", NULL, name);
	struct pairing preempted =
		until_switch_in(design, SWITCH, "prev_pid",
				"prev_pid != 0 && !(prev_state & " STATES_OF_SLEEP ")", name);

	born.slots = MIN(FEW_SLOTS, design->request->size);
	bind_labels(design, one_edge(&woken.start), one_edge(&woken.end));
	if (with_preemptions)
		bind_labels(design, one_edge(&preempted.start), one_edge(&preempted.end));
	add_start(design, &preempted);
	add_start(design, &woken);
	add_cancel(design, &woken, woken.end,
		   with_preemptions ? preempted.kept.start
				    : as_number(design, preempted.kept.start));
	add_end(design, &woken);
	if (with_preemptions)
		add_end(design, &preempted);
	add_pairing(design, &born);
}

static void add_wakeups(struct design *design, const char *pattern)
{
	add_waits_for_cpu(design, "wakeup", false);
}

static void add_runqueue(struct design *design, const char *pattern)
{
	add_waits_for_cpu(design, "runqueue", true);
}

static void add_offcpu(struct design *design, const char *pattern)
{
	struct pairing pairing =
		until_switch_in(design, SWITCH, "prev_pid",
				"prev_pid != 0 && !(prev_state & " STATES_OF_DEATH ")", "offcpu");

	pairing.starts_may_lapse = design->sees_strangers;
	add_pairing(design, &pairing);
}

/* A filter that passes those of some numbers whose names match. NULL if there is none. */
struct chooser {
	const char *pattern, *field;
	const char *(*name_of)(struct arena *arena, int64_t number);
	const char *filter, *finished; /* with and without the latest run of numbers */
	int64_t first, last;
};

static void offer(struct arena *arena, struct chooser *chooser, int64_t number)
{
	if (fnmatch(chooser->pattern, chooser->name_of(arena, number), 0))
		return;
	if (!chooser->filter || number != chooser->last + 1) {
		chooser->finished =
			chooser->filter ? arena_format(arena, "%s || ", chooser->filter) : "";
		chooser->first = number;
	}
	chooser->last = number;
	chooser->filter =
		chooser->first == number
			? arena_format(arena, "%s%s == %" PRId64, chooser->finished, chooser->field,
				       number)
			: arena_format(arena, "%s(%s >= %" PRId64 " && %s <= %" PRId64 ")",
				       chooser->finished, chooser->field, chooser->first,
				       chooser->field, number);
}

/* The files are named by a number, or by a device's two. */
static void offer_files(struct arena *arena, struct chooser *chooser, const char *files)
{
	CLEANUP(globfree) glob_t found = {0};

	glob(files, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *end;
		int64_t number = strtoll(strrchr(found.gl_pathv[i], '/') + 1, &end, 10);

		offer(arena, chooser,
		      *end ? number << MINOR_BITS | strtoll(end + 1, NULL, 10) : number);
	}
}

static void add_syscalls(struct design *design, const char *pattern)
{
	struct chooser chooser = {pattern, "id", native_syscall_name};

	for (int number = 0; pattern && number < MOST_SYSCALLS; number++)
		offer(design->arena, &chooser, number);
	if (pattern && !chooser.filter)
		design_fail(design, "no system call matches '%s'", pattern);
	if (targets_have_32_bit(design->setup->plan))
		*arena_push(design->arena, &design->notes) =
			"The kernel cannot tell a 32-bit program's calls from others, and they have "
			"the wrong names here. 'ktr top --syscalls' has the right ones.";
	keys_parse(design, design->request->by, NULL);
	struct pairing pairing = {
		{design_format(design, "raw_syscalls:sys_enter"), "common_pid", chooser.filter,
		 add_family(design, (struct family){.name_of = native_syscall_name}, "id")},
		{design_format(design, "raw_syscalls:sys_exit"), "common_pid"},
		.ids_are_dense = true,
	};

	add_pairing(design, &pairing);
	cancel_at_exit(design, &pairing);
}

static const char *name_device(struct arena *arena, int64_t number)
{
	const char *both = arena_format(arena, "%" PRId64 ":%" PRId64, number >> MINOR_BITS,
					number & ((1 << MINOR_BITS) - 1));
	char path[SHORT_TEXT_SIZE] = "";

	if (readlink(TEXT("/sys/dev/block/%s", both), path, sizeof(path) - 1) <= 0)
		return both;
	return arena_intern(arena, bytes_of(basename(path)));
}

static const char *both_filters(struct design *design, const char *first, const char *second)
{
	return second ? arena_format(design->arena, "%s && (%s)", first, second) : first;
}

/* A flush or a command for the drive is issued with no sectors, and completes at sector -1. */
static void add_requests(struct design *design, const char *pattern)
{
	const struct format *issue = design_format(design, "block:block_rq_issue");
	const struct format *complete = design_format(design, "block:block_rq_complete");
	const char *tag = add_family(design, (struct family){.name_of = name_device}, "dev");
	struct chooser chooser = {pattern, "dev", name_device};

	if (pattern)
		offer_files(design->arena, &chooser, "/sys/dev/block/*");
	if (pattern && !chooser.filter)
		design_fail(design, "no block device matches '%s'", pattern);
	keys_parse(design, design->request->by, "comm");
	struct edge start = {issue, SPREAD "*dev+sector",
			     both_filters(design, "nr_sector > 0", chooser.filter), tag};
	struct edge end = {
		complete, start.id,
		both_filters(design, "nr_sector > 0 && sector < " NO_SECTOR, chooser.filter)};

	bind_labels(design, one_edge(&start), one_edge(&end));
	struct pairing transfers = {.start = join_edges(design, "start", one_edge(&start))};

	transfers.end = join_edges(design, "end", one_edge(&end));
	add_start(design, &transfers);
	add_end(design, &transfers);
	add_pairing(design, &(struct pairing){
				    {issue, "dev",
				     both_filters(design, "nr_sector == 0", chooser.filter), tag},
				    {complete, "dev", "sector >= " NO_SECTOR},
				    MIN(FEW_SLOTS, design->request->size),
			    });
}

static const char *name_irq(struct arena *arena, int64_t number)
{
	CLEANUP(buffer_free) struct buffer names = {0};

	read_file(TEXT("/sys/kernel/irq/%" PRId64 "/actions", number), &names);
	const char *text = buffer_text(&names);

	return strcspn(text, "\n") ? arena_intern(arena, (struct bytes){text, strcspn(text, "\n")})
				   : arena_format(arena, "irq %" PRId64, number);
}

/* Handlers of one kind do not nest, so a CPU has one at a time. */
static void add_handlers(struct design *design, const char *stem, struct family family,
			 const struct chooser *chooser)
{
	uint64_t slots = SMALLEST_HIST_SIZE;

	if (chooser->pattern && !chooser->filter)
		return;
	while (slots < (uint64_t)sysconf(_SC_NPROCESSORS_CONF))
		slots *= 2;
	add_pairing(design, &(struct pairing){
				    {design_format(design, TEXT("%s_entry", stem)), "common_cpu",
				     chooser->filter, add_family(design, family, chooser->field)},
				    {design_format(design, TEXT("%s_exit", stem)), "common_cpu"},
				    slots,
				    .ids_are_dense = true,
			    });
}

static void add_interrupts(struct design *design, const char *pattern)
{
	struct arena *arena = design->arena;
	struct chooser hard = {pattern, "irq", name_irq}, soft = {pattern, "vec", softirq_name};

	keys_parse(design, design->request->by, NULL);
	if (pattern)
		offer_files(arena, &hard, "/sys/kernel/irq/*");
	for (int vector = 0; pattern && vector < SOFTIRQ_COUNT; vector++)
		offer(arena, &soft, vector);
	add_handlers(design, "irq:irq_handler", (struct family){.name_of = name_irq}, &hard);
	add_handlers(design, "irq:softirq", (struct family){.name_of = softirq_name}, &soft);
	/* x86 has events of their own for these. */
	static const char *const vectors[] = {"local_timer", "irq_work", "reschedule",
					      "call_function", "call_function_single"};

	for (size_t i = 0; i < COUNT_OF(vectors); i++)
		if ((!pattern || !fnmatch(pattern, vectors[i], 0)) &&
		    tracedir_has(design->setup->top,
				 TEXT("events/irq_vectors/%s_entry", vectors[i])))
			add_handlers(design, TEXT("irq_vectors:%s", vectors[i]),
				     (struct family){vectors[i]}, &(struct chooser){0});
	if (!design->families.count)
		design_fail(design, "no interrupt matches '%s'", pattern);
}

/* On x86, a return probe fires once the return address is off the stack. */
static unsigned return_address_size(const struct probe_note *probe)
{
#if defined(__x86_64__) || defined(__i386__)
	AUTO(close) int fd = open(probe->object, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	unsigned char head[EI_NIDENT];

	if (read_all(fd, head, sizeof(head)) == sizeof(head))
		return head[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	return sizeof(long);
#else
	return 0;
#endif
}

/* A call is told by its function and thread, and where there is recursion by its stack pointer. */
static const char *call_id(struct design *design, const struct format *format)
{
	const struct probe_note *probe = design_probe(design, format);
	uint64_t site = (uint64_t)(probe->site + 1) << 48;

	if (format_field(format, PROBE_FIELD_FIBER))
		return arena_format(design->arena, "%" PRIu64 "+" PROBE_FIELD_FIBER, site);
	if (!format_field(format, PROBE_FIELD_STACK))
		return arena_format(design->arena, "%" PRIu64 "+common_pid", site);
	if (format_field(format, "__probe_ret_ip"))
		site -= return_address_size(probe);
	return arena_format(design->arena, "%" PRIu64 "+" PROBE_FIELD_STACK "+common_pid*" SPREAD,
			    site);
}

/* The span's own probe may be written in ways that are not its function's name. */
static bool is_asked_for(const struct design *design, const struct probe_note *probe,
			 const char *pattern)
{
	return !design->request->has_own_probes || !pattern || !strcmp(pattern, probe->function) ||
	       !fnmatch(pattern, probe->function, 0);
}

static void add_calls(struct design *design, const char *pattern)
{
	struct edges starts = {0}, ends = {0};

	keys_parse(design, design->request->by, NULL);
	array_each (name, &design->setup->context.defined_events) {
		const struct format *format = design_format(design, *name);
		const struct probe_note *probe = design_probe(design, format);

		if (probe->role == PROBE_POINT || !is_asked_for(design, probe, pattern))
			continue;
		struct edge edge = {format, call_id(design, format)};

		if (probe->role == PROBE_ENTRY)
			edge.tag = add_family(design,
					      (struct family){arena_intern(
						      design->arena, bytes_of(probe->function))},
					      NULL);
		*arena_push(design->arena, probe->role == PROBE_ENTRY ? &starts : &ends) = edge;
	}
	if (!starts.count || !ends.count)
		design_fail(design,
			    "no probe that matches has a return, so there are no calls to time");
	bind_labels(design, starts, ends);
	struct pairing pairing = {.start = join_edges(design, "start", starts)};

	pairing.end = join_edges(design, "end", ends);
	add_start(design, &pairing);
	add_end(design, &pairing);
}

static struct edge edge_of(struct design *design, const struct pair_end *end)
{
	struct arena *arena = design->arena;
	const char *pattern = arena_intern(arena, end->event);
	struct formats formats = design_match(design, pattern);
	struct edge edge = {formats.items[0],
			    end->key.size ? arena_intern(arena, end->key) : "common_pid",
			    end->filter.size ? arena_intern(arena, end->filter) : NULL};
	bool is_named = false;

	/* A probe's function also matches its returns. */
	array_each (format, &formats)
		if (!strcmp((*format)->name, pattern) && design_probe(design, *format))
			edge.format = *format, is_named = true;
	if (formats.count > 1 && !is_named)
		design_fail(design, "'%s' matches %zu events, and a span's end is one", pattern,
			    formats.count);
	const struct field *key = format_field(edge.format, edge.id);

	if (!key || key->shape != FIELD_NUMBER)
		design_fail(design,
			    "%s has no number '%s' to match on\n"
			    "'ktr list events %s --fields' shows the fields.",
			    edge.format->name, edge.id, edge.format->name);
	return edge;
}

static void add_pair(struct design *design, const char *span)
{
	struct pair_spec spec;

	if (pair_spec_parse(&spec, span, design->arena->err))
		arena_escape(design->arena);
	keys_parse(design, design->request->by, NULL);
	struct pairing pairing = {.start = edge_of(design, &spec.start),
				  .ids_are_dense = !spec.start.key.size};
	struct edge end = edge_of(design, &spec.end), unshown = pairing.start;
	bool is_one_event = end.format == pairing.start.format;

	pairing.start.tag = add_family(design, (struct family){span}, NULL);
	bind_labels(design, one_edge(&pairing.start), one_edge(&end));
	if (is_one_event)
		end.id = as_number(design, end.id);
	pairing.end = is_one_event ? join_edges(design, "end", one_edge(&end)) : end;
	add_start(design, &pairing);
	add_end(design, &pairing);
	if (pairing.ids_are_dense)
		cancel_at_exit(design, &pairing);
	if (!unshown.filter || is_one_event)
		return;
	unshown.filter = arena_format(design->arena, "!(%s)", unshown.filter);
	add_cancel(design, &pairing, unshown, NULL);
}

static const struct kind {
	const char *name;
	void (*add)(struct design *design, const char *pattern);
	bool needs_machine;
} kinds[] = {
	{"wakeup", add_wakeups},   {"runqueue", add_runqueue}, {"offcpu", add_offcpu},
	{"syscall", add_syscalls}, {"io", add_requests, true}, {"irq", add_interrupts, true},
	{"call", add_calls},
};

static const struct kind *kind_of(const char *span)
{
	for (size_t i = 0; i < COUNT_OF(kinds) && !is_pair_spec(span); i++)
		if (bytes_equal((struct bytes){span, strcspn(span, ":")}, kinds[i].name))
			return &kinds[i];
	return NULL;
}

int hist_check_span(const char *span, struct error *err)
{
	if (kind_of(span) || is_pair_spec(span))
		return 0;
	return fail_usage(
		err,
		"the kernel cannot sum up the span '%s' by itself\n"
		"'ktr top --hist' shows it live, and 'ktr report --hist' from a recording.",
		span);
}

bool hist_needs_machine(const char *span)
{
	return kind_of(span) && kind_of(span)->needs_machine;
}

void design_span(struct design *design, const char *span)
{
	const struct kind *kind = kind_of(span);
	const char *colon = strchr(span, ':');

	design->has_spans = true;
	design->title = arena_format(design->arena, "Spans of %s", span);
	if (kind)
		kind->add(design, colon ? colon + 1 : NULL);
	else
		add_pair(design, span);
	add_result_table(design);
}
