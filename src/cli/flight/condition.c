/* The flight recorder's flags, and from a condition to what must be recorded for it. */
#include "cli/flight/flight.h"

#include "capture/probes/probes.h"
#include "capture/workload.h"
#include "model/spans.h"
#include "tracefs/tracedir.h"

#define SMALLEST_SIZE (64 << 10)
#define DEFAULT_KEEP 100
#define CALL "call:"

/* "10m" is minutes, and "10M" a size. */
static int set_last(void *target, const char *value, struct error *err)
{
	struct flight_settings *flight = target;
	uint64_t ns;

	if (!ends_with(value, "M") && !parse_duration(value, 0, &ns, err))
		return (flight->last_ns = ns) ? 0 : fail_usage(err, "must be above 0");
	if (parse_size(value, 0, &flight->last_bytes, err))
		return fail_usage(err,
				  "'%s' is neither a duration nor a size\n"
				  "Write one like 10s or 2m, or like 64M.",
				  value);
	return flight->last_bytes >= SMALLEST_SIZE ? 0 : fail_usage(err, "must be at least 64K");
}

static char *copy_trimmed(const char *text, size_t length)
{
	for (; length && *text == ' '; length--)
		text++;
	while (length && text[length - 1] == ' ')
		length--;
	return strndup(text, length);
}

/* As in a PROBE, a binary ends at the first single colon. NULL if there is none. */
static char *function_after_binary(char *probe)
{
	for (char *at = probe; (at = strchr(at, ':')); at += 2)
		if (at[1] != ':')
			return at + 1;
	return NULL;
}

/* "call:./server:handle" is the probe "./server:handle", and the span "call:handle". */
static bool split_off_probe(struct flight_settings *flight)
{
	char *subject = flight->when.subject;
	char *function =
		starts_with(subject, CALL) ? function_after_binary(subject + strlen(CALL)) : NULL;

	if (!function)
		return true;
	flight->probe = strdup(subject + strlen(CALL));
	memmove(subject + strlen(CALL), function, strlen(function) + 1);
	return flight->probe;
}

static bool is_surely_a_span(const char *subject)
{
	struct error ignored;

	/* These are systems of events too. */
	return !spans_check(subject, &ignored) && !starts_with(subject, "lock") &&
	       !starts_with(subject, "irq");
}

static int set_when(void *target, const char *value, struct error *err)
{
	struct flight_settings *flight = target;
	struct condition *when = &flight->when;
	const char *sign = strrchr(value, '>');

	if (when->text)
		return fail_usage(err, "a recording has one condition, and '%s' was given before",
				  when->text);
	*when = (struct condition){
		value, copy_trimmed(value, sign ? (size_t)(sign - value) : strlen(value)), sign};
	if (!when->subject || !split_off_probe(flight))
		return fail_memory(err);
	if (!*when->subject || (!sign && strpbrk(value, " <=,")))
		return fail_usage(
			err,
			"'%s' is not a condition\n"
			"Write 'SPAN > DURATION', such as 'wakeup > 5ms', or name an event.",
			value);
	if (!sign && is_surely_a_span(when->subject))
		return fail_usage(err,
				  "%s is a span, and needs a limit\n"
				  "Write '%s > 5ms', with the quotes: the shell takes a bare '>'.",
				  value, value);
	if (!sign)
		return 0;
	AUTO(free) char *limit = copy_trimmed(sign + 1, strlen(sign + 1));

	if (!limit)
		return fail_memory(err);
	return spans_check(when->subject, err) ? -1
					       : parse_duration(limit, 0, &when->threshold_ns, err);
}

const struct flag flight_flags[] = {
	{0, "last", "DURATION",
	 "keep only this much, or a size such as 64M, in memory; save it at the end and on SIGUSR2",
	 set_last},
	{0, "when", "CONDITION",
	 "save a file for each 'SPAN > DURATION' or EVENT: 'wakeup > 5ms', 'call:handle > 20ms'",
	 set_when},
	{0, "keep", "N", "with --when, keep the files of only the N worst incidents (100)",
	 set_count, offsetof(struct flight_settings, keep)},
	{0},
};

/* With probes, it may be the name of one of theirs. The lookout then checks it. */
static int need_event(struct flight_settings *flight, struct plan *plan, const char *name,
		      size_t length, struct error *err)
{
	struct strings *events = &flight->events;

	if (!strings_add(events, TEXT("%.*s", (int)length, name)) ||
	    !plan_need(plan,
		       &(struct event_need){
			       .name = events->items[events->count - 1],
			       .optional = plan->probes.kprobes.count || plan->probes.uprobes.count,
			       .analysis = "what --when names",
		       }))
		return fail_memory(err);
	return 0;
}

static bool has_function(const char *binary, const char *function)
{
	CLEANUP(buffer_free) struct buffer list = {0};
	struct error ignored;

	return !list_user_functions(binary, function, &list, &ignored);
}

static int add_uprobe(struct plan *plan, const char *binary, const char *function,
		      struct error *err)
{
	CLEANUP(buffer_free) struct buffer probe = {0};

	if (!has_function(binary, function))
		return 0;
	buffer_printf(&probe, "%s:%s", binary, function);
	return probe.failed ? fail_memory(err)
			    : add_text(&plan->probes.uprobes, buffer_text(&probe), err);
}

/* In the program that is recorded if it has the function, else in the kernel. */
static int find_function(struct plan *plan, const char *function, struct error *err)
{
	CLEANUP(workload_free) struct workload workload = {0};
	char binary[32];

	if (plan->command && (workload_find(&workload, plan->command, NULL, err) ||
			      add_uprobe(plan, workload.path, function, err)))
		return -1;
	array_each (pid, &plan->pids) {
		snprintf(binary, sizeof(binary), "/proc/%u/exe", *pid);
		if (add_uprobe(plan, binary, function, err))
			return -1;
	}
	return plan->probes.uprobes.count ? 0 : add_text(&plan->probes.kprobes, function, err);
}

static int need_calls(const struct flight_settings *flight, struct plan *plan, struct error *err)
{
	const char *subject = flight->when.subject, *tracer = plan->tracer.name;

	if (flight->probe)
		return strings_contain(&plan->probes.uprobes, flight->probe)
			       ? 0
			       : add_text(&plan->probes.uprobes, flight->probe, err);
	if (plan->probes.kprobes.count || plan->probes.uprobes.count || plan->tracer.roots.count ||
	    (tracer && !strcmp(tracer, "function_graph")))
		return 0;
	if (starts_with(subject, CALL))
		return find_function(plan, subject + strlen(CALL), err);
	return fail_usage(err, "--when: say whose calls\n"
			       "Write call:FUNC, or add --uprobe, --kprobe or -g.");
}

static int need_span(struct flight_settings *flight, struct recording_settings *recording,
		     struct error *err)
{
	const char *subject = flight->when.subject, *dots = strstr(subject, "..");
	struct plan *plan = &recording->plan;
	const char *events, *flag;

	spans_describe(subject, &events, &flag);
	if (!events)
		return need_event(flight, plan, subject, dots - subject, err) ||
				       need_event(flight, plan, dots + 2, strcspn(dots + 2, "@"),
						  err)
			       ? -1
			       : 0;
	if (starts_with(subject, "call"))
		return need_calls(flight, plan, err);
	if (starts_with(flag, "--"))
		return recording_add_analysis(recording, flag + 2, err);
	return need_event(flight, plan, events, strlen(events), err);
}

int flight_settle(struct flight_settings *flight, struct recording_settings *recording,
		  struct error *err)
{
	const struct condition *when = &flight->when;
	struct plan *plan = &recording->plan;

	if (flight->keep && !when->text)
		return fail_usage(err, "--keep counts the incidents of --when, and there is none");
	if (!clock_is_nanoseconds(plan_clock(plan)))
		return fail_usage(err,
				  "the clock %s counts ticks, and a flight recorder needs times\n"
				  "Leave -C out.",
				  plan_clock(plan));
	if (!when->text)
		return 0;
	if (plan->output_to_stderr)
		return fail_usage(
			err, "--when writes a file for each incident\n"
			     "Give -o a name: NAME.ktr makes NAME-1.ktr, NAME-2.ktr and so on.");
	flight->keep = flight->keep ? flight->keep : DEFAULT_KEEP;
	if (!when->is_span)
		return need_event(flight, plan, when->subject, strlen(when->subject), err);
	/* Without the scheduler's events, `ktr why` could say nothing of the span. */
	return need_span(flight, recording, err) ? -1
						 : recording_add_analysis(recording, "sched", err);
}

void flight_settings_free(struct flight_settings *flight)
{
	free(flight->when.subject);
	free(flight->probe);
	strings_free(&flight->events);
}
