#include "hist/summing.h"

#include <ctype.h>
#include <poll.h>

#include "base/io.h"
#include "capture/setup/syscall_triggers.h"
#include "event/context.h"
#include "hist/dump.h"
#include "hist/sums.h"
#include "hist/triggers.h"
#include "model/spans.h"
#include "model/values.h"
#include "tracefs/events.h"

/* How often to see whether the processes of -P have ended, and to let go of dead members. */
#define LOOK_PERIOD_NS (500 * NS_PER_MS)
#define RENAME_EVENT "task:task_rename"

struct summing {
	struct setup setup;
	struct arena arena;
	struct design design;
	const struct map *first_threads;
	int signals;
	struct stop_signal stop;
	uint64_t started_ns, stopped_ns;
};

void hist_reading_free(struct hist_reading *reading)
{
	arena_free(&reading->arena);
}

static int check_kernel(struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);
	CLEANUP(buffer_free) struct buffer readme = {0};

	if (!top || tracedir_read(top, "README", &readme, err))
		return -1;
	const char *lack = !strstr(buffer_text(&readme), "hist trigger")
				   ? "was built without CONFIG_HIST_TRIGGERS"
			   : !tracedir_has(top, "synthetic_events")
				   ? "was built without CONFIG_SYNTH_EVENTS"
			   : !strstr(buffer_text(&readme), "division")
				   ? "cannot multiply or divide in a trigger, as Linux 5.16 can"
				   : NULL;

	if (!lack)
		return 0;
	return fail(err,
		    "this kernel %s, so it cannot keep ktr's histograms\n"
		    "'ktr top --hist' shows the same tables, from events that it streams.",
		    lack);
}

/* An event that finds its buffer off is given the time of another clock. */
static int open_buffer(const struct instance *instance, struct error *err)
{
	CLEANUP(buffer_free) struct buffer mask = {0};
	CLEANUP(ids_free) struct ids cpus = {0};

	if (ring_list_cpus(instance->dir, &cpus, err))
		return -1;
	ring_format_cpumask(&cpus, &mask);
	if (instance_set(instance, "tracing_cpumask", buffer_text(&mask), err))
		return -1;
	return instance_set(instance, "tracing_on", "1", err);
}

static void check_pid_filter(struct design *design)
{
	const struct setup *setup = design->setup;
	const char *elsewhere = NULL;
	bool is_exposed = setup->plan->probes.uprobes.count;

	if (!setup->own.follows_tasks)
		return;
	array_each (event, &design->gated) {
		is_exposed |= starts_with(*event, "syscalls:");
		if (event_fires_elsewhere(*event) &&
		    !strings_contain(&setup->context.defined_events, *event))
			elsewhere = *event;
	}
	if (is_exposed && syscall_triggers_are_faulty(setup->journal))
		design_fail(design, "this kernel would count these events for every task\n"
				    "Add -a, and tell the tasks apart with --by.");
	if (elsewhere)
		*arena_push(design->arena, &design->notes) = arena_format(
			design->arena,
			"%s can fire outside the task that it is about, and only those "
			"within are counted. Add -a for all.",
			elsewhere);
}

static int design_subject(struct summing *summing)
{
	struct design *design = &summing->design;
	const char *subject = design->request->subject;

	if (setjmp(summing->arena.escape))
		return -1;
	if (hist_is_statement(subject))
		design_statement(design, subject);
	else if (hist_is_field(subject))
		design_values(design, subject);
	else
		design_span(design, subject);
	check_pid_filter(design);
	summing->first_threads = tasks_watch(design);
	return 0;
}

/* Two systems of events share their names with spans, as in irq:softirq_entry.vec. */
bool hist_is_field(const char *subject)
{
	size_t event = hist_is_statement(subject) ? 0 : values_event(subject).size;
	struct error ignored;

	if (starts_with(subject, "irq:") || starts_with(subject, "lock:"))
		return event && isalpha((uint8_t)subject[event + 1]);
	return event && spans_check(subject, &ignored);
}

/* One event turns all the triggers on or off, so that starts and ends are seen for the same time.
 */
static int add_gates(const struct summing *summing, const char *gate, const char *command,
		     const char *rest, struct error *err)
{
	array_each (event, &summing->design.gated)
		if (tracedir_append(summing->setup.own.dir, event_file(gate, "trigger").path,
				    TEXT("%s:%s%s", command, *event, rest), err))
			return -1;
	return 0;
}

static int open_gates(const struct summing *summing, struct error *err)
{
	return tracedir_append(summing->setup.own.dir, "trace_marker", "ktr", err);
}

/* An exec renames its task, which leaves out all that ktr's child does before. */
int summing_begin(struct summing *summing, struct error *err)
{
	struct setup *setup = &summing->setup;
	pid_t command = setup->targets.shared.command ? setup->targets.command : 0;

	if (open_buffer(&setup->own, err) ||
	    add_gates(summing, command ? RENAME_EVENT : MARKER_EVENT, "enable_hist",
		      command ? TEXT(":1 if common_pid == %d", command) : "", err))
		return -1;
	if (!command) {
		summing->started_ns = monotonic_ns();
		members_start(setup->members, summing->started_ns);
		if (open_gates(summing, err) ||
		    add_gates(summing, MARKER_EVENT, "!enable_hist", "", err))
			return -1;
	}
	if (add_gates(summing, MARKER_EVENT, "disable_hist", "", err))
		return -1;
	summing->started_ns = summing->started_ns ?: monotonic_ns();
	if (signals_take(summing->signals).number)
		return fail(err, "interrupted before the histogram began");
	return setup_let_command_go(setup, err);
}

struct summing *summing_open(const struct plan *plan, const struct hist_request *request,
			     const struct warnings *warnings, struct error *err)
{
	struct summing *summing = calloc(1, sizeof(*summing));

	if (!summing) {
		fail_memory(err);
		return NULL;
	}
	summing->setup = (struct setup){plan, SETUP_TO_SUM, warnings};
	summing->arena.err = err;
	summing->design = (struct design){&summing->arena, &summing->setup, request};
	summing->signals = signals_open(err);
	if (summing->signals >= 0 && !check_kernel(err) && !setup_build(&summing->setup, err) &&
	    !design_subject(summing))
		return summing;
	summing_close(summing);
	return NULL;
}

static bool is_over(struct summing *summing)
{
	const struct setup *setup = &summing->setup;

	summing->stop = signals_take(summing->signals);
	if (summing->stop.number)
		return true;
	return setup->workload.pid ? workload_has_ended(&setup->workload)
				   : targets_are_gone(&setup->targets);
}

/* What a recording would note of them is of no use here, and must not pile up. */
static int admit_members(struct setup *setup, struct error *err)
{
	struct meta *news = &setup->collector.news;
	struct newcomers newcomers;

	if (members_admit(setup->members, &newcomers, err) ||
	    members_flush(setup->members, false, err))
		return -1;
	meta_free_processes(news);
	return 0;
}

static int halt(struct summing *summing, struct error *err)
{
	struct setup *setup = &summing->setup;

	if (open_gates(summing, err))
		return -1;
	summing->stopped_ns = monotonic_ns();
	for (struct joined_part *at = setup->parts; at < setup->parts + setup->part_count; at++)
		if (at->part->stop && at->part->stop(at->state, err))
			return -1;
	return 1;
}

int summing_wait(struct summing *summing, uint64_t interval_ns, struct error *err)
{
	struct setup *setup = &summing->setup;
	uint64_t limit = setup->plan->duration_ns ?: UINT64_MAX;
	uint64_t due = interval_ns ? roundup(monotonic_ns() - summing->started_ns + 1, interval_ns)
				   : UINT64_MAX;
	struct pollfd waits[] = {{summing->signals, POLLIN}, {-1}};

	while (!is_over(summing)) {
		uint64_t now = monotonic_ns() - summing->started_ns;

		if (now >= limit)
			break;
		if (now >= due)
			return 0;
		uint64_t patience =
			MIN(members_await(setup->members, &waits[1]),
			    plan_names_tasks(setup->plan) ? LOOK_PERIOD_NS : 3600 * NS_PER_S);
		uint64_t wait = MIN(MIN(due, limit) - now, patience);
		struct timespec pause = {wait / NS_PER_S, wait % NS_PER_S};

		if (ppoll(waits, COUNT_OF(waits), &pause, NULL) < 0 && errno != EINTR)
			return fail_errno(err, "cannot wait for the histogram to end");
		if (admit_members(setup, err))
			return -1;
	}
	return halt(summing, err);
}

/* Returns how many spans were seen. Their tables are large, and so are read only at the end. */
static uint64_t read_helpers(const struct design *design, struct hist_reading *reading)
{
	struct arena *arena = &reading->arena;
	struct map *texts = arena_map(arena);
	uint64_t spans = 0;

	array_each (trigger, &design->triggers) {
		const char **text =
			arena_map_at(arena, texts, (uintptr_t)trigger->event, sizeof(*text));

		if (!trigger->may_fill && !(trigger->counts_spans && reading->knows_unpaired))
			continue;
		*text = *text ?: dump_fetch(arena, design, trigger->event);
		struct dump totals = dump_parse(arena, *text, trigger->marker, NULL, 0);

		spans += trigger->counts_spans ? totals.hits : 0;
		reading->dropped += totals.dropped;
	}
	return spans;
}

static void add_warnings(const struct design *design, struct hist_reading *reading,
			 const struct hist_tasks *tasks)
{
	struct arena *arena = &reading->arena;
	const char *advice = design->request->size < LARGEST_HIST_SIZE
				     ? "Ask for more entries with --size, or group by fewer keys."
				     : "Group by fewer keys.";

	if (reading->dropped)
		*arena_push(arena, &reading->warnings) = arena_format(
			arena, "the kernel's table overflowed, and %s event%s not counted\n%s",
			show_count(reading->dropped).text, reading->dropped == 1 ? " is" : "s are",
			advice);
	if (tasks->has_met_reuse)
		*arena_push(arena, &reading->warnings) =
			"some thread ids were used again in another process, and have rows of their own\n"
			"The kernel sums by thread id, so each such row holds both.";
	if (tasks->has_overflowed && design->keyed_by_task)
		*arena_push(arena, &reading->warnings) = arena_format(
			arena,
			"the kernel's table of tasks overflowed, so some that have ended %s\n%s",
			design->sees_strangers ? "are not counted" : "have no name or process",
			advice);
}

static void add_notes(const struct design *design, struct hist_reading *reading)
{
	struct arena *arena = &reading->arena;

	if (reading->knows_unpaired && reading->unpaired)
		*arena_push(arena, &reading->section.notes) = arena_format(
			arena,
			"%s span%s unpaired and left out: still under way at the end, or displaced by "
			"another. A larger --size makes that rarer.",
			show_count(reading->unpaired).text,
			reading->unpaired == 1 ? " is" : "s are");
	array_each (note, &design->notes)
		*arena_push(arena, &reading->section.notes) = arena_intern(arena, bytes_of(*note));
}

/* Many are the design's or the setup's, which the last reading outlives. */
static void copy_texts(struct arena *arena, struct table *table)
{
	table->title = arena_intern(arena, bytes_of(table->title));
	for (size_t i = 0; i < table->columns.count; i++) {
		struct ktr_column *column = &table->columns.items[i];

		column->name = arena_intern(arena, bytes_of(column->name));
		column->title = arena_intern(arena, bytes_of(column->title));
		array_each (row, &table->rows)
			if (column->type == KTR_TEXT && !row->cells[i].is_null)
				row->cells[i].text =
					arena_intern(arena, bytes_of(row->cells[i].text));
	}
}

static void read_tables(const struct summing *summing, struct hist_reading *reading)
{
	const struct design *design = &summing->design;
	struct sums sums = {0};

	if (design->counted) {
		sums.dropped = make_count_table(&reading->arena, design, &reading->section);
	} else {
		sums = sums_read(&reading->arena, design, summing->first_threads);
		make_sum_tables(&sums, &reading->section);
	}
	uint64_t spans = read_helpers(design, reading);

	reading->dropped += sums.dropped;
	reading->unpaired = spans - MIN(sums.hits + sums.dropped, spans);
	add_notes(design, reading);
	add_warnings(design, reading, &sums.tasks);
	array_each (table, &reading->section.tables)
		copy_texts(&reading->arena, *table);
}

int summing_read(struct summing *summing, struct hist_reading *reading)
{
	const struct design *design = &summing->design;

	reading->knows_unpaired = design->has_spans && summing->stopped_ns;
	reading->elapsed_ns = (summing->stopped_ns ?: monotonic_ns()) - summing->started_ns;
	if (setjmp(reading->arena.escape))
		return -1;
	read_tables(summing, reading);
	return 0;
}

int summing_close(struct summing *summing)
{
	struct setup *setup = &summing->setup;
	const struct warnings *warnings = setup->warnings;
	struct workload workload = {0};
	int status = 0;

	/* The kernel first: the command may take its time to end. */
	if (!setup->workload.is_held) {
		workload = setup->workload;
		setup->workload = (struct workload){0};
	}
	bool has_ended = workload.pid && !summing->stop.number && workload_has_ended(&workload);

	setup_free(setup);
	if (workload.pid)
		status = has_ended ? workload_wait(&workload)
				   : workload_end(&workload, summing->stop, warnings);
	workload_free(&workload);
	close_at(&summing->signals);
	strings_free(&summing->design.events);
	arena_free(&summing->arena);
	free(summing);
	return status;
}
