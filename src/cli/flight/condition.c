/* The flight recorder's flags, and how they fit with the others. */
#include "cli/flight/flight.h"

#include "model/spans.h"
#include "session/implied.h"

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
	       !starts_with(subject, "irq") && strcmp(subject, "timer") != 0;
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
	if (!when->subject)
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
	return parse_duration(limit, 0, &when->threshold_ns, err);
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
	{0, "self", NULL, "with --when, count what ktr's own threads suffer or do as incidents too",
	 set_true, offsetof(struct flight_settings, watches_self)},
	{0},
};

int flight_settle(struct flight_settings *flight, struct recording_settings *recording,
		  struct error *err)
{
	const struct condition *when = &flight->when;
	struct plan *plan = &recording->plan;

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
	if (when->is_span ? imply_span(recording, when->subject, err)
			  : imply_event(recording, bytes_of(when->subject), err))
		return -1;
	/* Without the scheduler's events, `ktr why` could say nothing of an incident. */
	return recording_add_analysis(recording, "sched", err);
}

void flight_settings_free(struct flight_settings *flight)
{
	free(flight->when.subject);
}
