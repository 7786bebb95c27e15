/* The flight recorder's flags, and how they fit with the others. */
#include "cli/flight/flight.h"

#include <ctype.h>

#include "capture/tasks.h"
#include "model/spans.h"
#include "model/values.h"
#include "session/implied.h"
#include "session/terminal.h"

#define SMALLEST_SIZE (64 << 10)
#define DEFAULT_KEEP 100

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

static bool is_surely_a_span(const char *subject)
{
	struct error ignored;

	/* These are systems of events too. */
	return !spans_check(subject, &ignored) && !starts_with(subject, "lock") &&
	       !starts_with(subject, "irq") && strcmp(subject, "timer") != 0 &&
	       strcmp(subject, "timer:*") != 0;
}

static int refuse_condition(const char *text, struct error *err)
{
	return fail_usage(
		err,
		"'%s' is not a condition\n"
		"Write 'SPAN > DURATION', such as 'wakeup > 5ms', or 'EVENT.FIELD > NUMBER',\n"
		"also with <, <=, >=, == or !=, or name an event.",
		text);
}

/* The last one, since a span may have others within it. Empty at the end if there is none. */
static struct bytes find_sign(const char *text)
{
	const char *last = NULL;

	for (const char *at = text; (at = strpbrk(at, "<>=")); at++)
		last = at;
	if (!last)
		return (struct bytes){text + strlen(text), 0};
	bool is_double = *last == '=' && last > text && strchr("<>=!", last[-1]);

	return (struct bytes){last - is_double, 1 + is_double};
}

static int set_when(void *target, const char *value, struct error *err)
{
	struct flight_settings *flight = target;
	struct condition *when = &flight->when;
	struct bytes sign = find_sign(value);

	if (when->text)
		return fail_usage(err, "a recording has one condition, and '%s' was given before",
				  when->text);
	*when = (struct condition){value, copy_trimmed(value, sign.data - value)};
	if (!when->subject)
		return fail_memory(err);
	bytes_copy(flight->sign, sizeof(flight->sign), sign);
	flight->limit = sign.data + sign.size;
	if (!*when->subject || bytes_equal(sign, "=") || (!sign.size && strpbrk(value, " ,")))
		return refuse_condition(value, err);
	if (!sign.size && is_surely_a_span(when->subject))
		return fail_usage(err,
				  "%s is a span, and needs a limit\n"
				  "Write '%s > 5ms', with the quotes: the shell takes a bare '>'.",
				  value, value);
	return 0;
}

/* A duration stands for nanoseconds, and a size for bytes. */
static int parse_amount(const char *text, struct amount *amount, struct error *err)
{
	const char *digits = text + (*text == '-');
	char *end;

	errno = 0;
	amount->magnitude = strtoull(digits, &end, starts_with(digits, "0x") ? 16 : 10);
	if (!isdigit((unsigned char)*digits) ||
	    ((*end || errno) &&
	     (ends_with(text, "M") || parse_duration(digits, 0, &amount->magnitude, err)) &&
	     parse_size(digits, 1, &amount->magnitude, err)))
		return fail_usage(err,
				  "'%s' is not a number\nWrite one like -28, 0x80, 50us or 4M. To "
				  "compare text, add -e EVENT -f FILTER to --when EVENT.",
				  text);
	amount->is_negative = digits != text && amount->magnitude;
	return 0;
}

/* "call:main.run" is a span, while "irq:softirq_entry.vec > 2" has no duration to be one. */
static bool is_of_value(const struct flight_settings *flight, const struct registry *registry,
			const char *limit)
{
	const char *subject = flight->when.subject;
	struct error ignored;
	uint64_t ns;

	if (!values_event(subject).size)
		return false;
	if (registry_check_span(registry, subject, &ignored))
		return true;
	return (starts_with(subject, "irq:") || starts_with(subject, "lock:")) &&
	       (strcmp(flight->sign, ">") != 0 || parse_duration(limit, 0, &ns, &ignored) || !ns);
}

/* Only the registry knows the spans of plugins, so this waits until that can be filled. */
static int settle_comparison(struct flight_settings *flight, struct recording_settings *recording,
			     struct error *err)
{
	struct condition *when = &flight->when;
	AUTO(free) char *limit = copy_trimmed(flight->limit, strlen(flight->limit));

	if (!limit)
		return fail_memory(err);
	if (registry_fill(&recording->registry, &terminal_warnings, err))
		return -1;
	when->kind = is_of_value(flight, &recording->registry, limit) ? WHEN_VALUE : WHEN_SPAN;
	if (when->kind == WHEN_SPAN && strcmp(flight->sign, ">") != 0)
		return refuse_condition(when->text, err);
	if (when->kind == WHEN_SPAN)
		return parse_duration(limit, 0, &when->threshold_ns, err);
	when->below = strpbrk(flight->sign, "<!");
	when->above = strpbrk(flight->sign, ">!");
	when->equal = flight->sign[1] && *flight->sign != '!';
	return parse_amount(limit, &when->limit, err);
}

static int imply_condition(struct condition *when, struct recording_settings *recording,
			   struct error *err)
{
	if (when->kind == WHEN_SPAN)
		return imply_span(recording, when->subject, err);
	return imply_event(recording,
			   when->kind == WHEN_VALUE ? values_event(when->subject)
						    : bytes_of(when->subject),
			   err);
}

const struct flag flight_flags[] = {
	{0, "last", "DURATION",
	 "keep only this much, or a size such as 64M, in memory; save it at the end and on SIGUSR2",
	 set_last},
	{0, "when", "CONDITION",
	 "save a file for each 'SPAN > DURATION', 'EVENT.FIELD > NUMBER' or EVENT: 'wakeup > 5ms'; "
	 "under -a, -P and --comm say whose count",
	 set_when},
	{0, "keep", "N", "with --when, keep the files of only the N worst incidents (100)",
	 set_count, offsetof(struct flight_settings, keep)},
	{0, "self", NULL, "with --when, count what ktr's own threads suffer or do as incidents too",
	 set_true, offsetof(struct flight_settings, watches_self)},
	{0},
};

int flight_narrow(struct flight_settings *flight, struct plan *plan, struct error *err)
{
	struct condition *when = &flight->when;

	if (!when->text || !plan->all_tasks)
		return 0;
	when->pids = plan->pids;
	when->comms = plan->comms;
	plan->pids = (struct ids){0};
	plan->comms = (struct strings){0};
	if (when->pids.count && in_pid_namespace())
		return fail(err, "-P cannot be used inside a pid namespace, such as a container's\n"
				 "Events have the host's ids, which are hidden here. Use --comm.");
	array_each (pid, &when->pids)
		if (!task_exists((pid_t)*pid))
			return fail(err, "there is no process %u", *pid);
	return 0;
}

int flight_settle(struct flight_settings *flight, struct recording_settings *recording,
		  struct error *err)
{
	struct condition *when = &flight->when;
	struct plan *plan = &recording->plan;

	plan->is_flight = true;
	if (flight->keep && !when->text)
		return fail_usage(err, "--keep counts the incidents of --when, and there is none");
	if (flight->watches_self && !when->text)
		return fail_usage(err, "--self adds to the incidents of --when, and there is none\n"
				       "For profiles, give it to 'ktr report'.");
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
	if (*flight->sign && settle_comparison(flight, recording, err))
		return error_context(err, "--when");
	if (imply_condition(when, recording, err))
		return -1;
	/* Without the scheduler's events, `ktr why` could say nothing of an incident. */
	return recording_add_analysis(recording, "sched", err);
}

void flight_settings_free(struct flight_settings *flight)
{
	free(flight->when.subject);
	ids_free(&flight->when.pids);
	strings_free(&flight->when.comms);
}
