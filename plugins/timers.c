/* hrtimers and the timer wheel: how late each function was called, and how long it ran. */
#include <string.h>

#include "deferred.h"
#include "reader.h"

#define MOST_CPUS 8192 /* that Linux can have */
#define TIMER_DEFERRABLE 0x80000
#define NS_PER_S 1000000000
/* An event may fall anywhere within its jiffy, so fewer than these do not tell how long one is. */
#define FEWEST_JIFFIES 16

enum {
	SLACK_NS = DEFERRED_SUMS,
	SLACKS,
	DEFERRABLE_RUNS
};

static const char hrtimer[] = "hrtimer", wheel[] = "wheel", deferrable[] = "deferrable";

/* The hrtimers that expire together all carry the time at which the kernel began with them. */
struct batch {
	uint64_t now, began_at;
};

/* The data of both kinds of span. */
struct timer {
	const char *kind;
	const char *function;
	uint64_t expires; /* on its own clock, or in jiffies */
	uint64_t slack_ns;
	bool has_slack, lacks_address;
	struct batch batch;
};

struct fields {
	const struct ktr_field *started, *function, *expires, *expired, *called, *now, *ended;
};

/* A trace does not say what HZ was. */
struct jiffies {
	bool has_begun;
	uint32_t latest;
	int64_t elapsed;
	uint64_t first_at;
};

struct state {
	struct ktr_run *run;
	/* Of `produce`. */
	struct ktr_spans *runs, *lates;
	struct fields hrtimer, wheel;
	const struct ktr_field *softexpires, *started_now, *flags, *baseclk;
	bool counts_ticks, is_monotonic; /* the trace's clock */
	struct batch *batches;           /* by CPU */
	struct jiffies jiffies;
	/* Of `start`. */
	struct ktr_tally *functions;
	struct ktr_worst *worst_runs, *worst_lates;
	bool lacks_addresses;
};

/* The kernel's counter may have only 32 bits, and wraps. */
static int32_t jiffies_between(uint64_t from, uint64_t to)
{
	return (int32_t)(uint32_t)(to - from);
}

static void note_jiffies(struct jiffies *jiffies, const struct ktr_event *event, uint64_t now)
{
	jiffies->elapsed += jiffies_between(jiffies->latest, now);
	if (!jiffies->has_begun || jiffies->elapsed < 0)
		*jiffies = (struct jiffies){true, .first_at = ktr_event_time(event)};
	jiffies->latest = now;
}

/* False if the trace is still too short to tell. */
static bool jiffies_to_ns(const struct jiffies *jiffies, const struct ktr_event *event,
			  int32_t count, uint64_t *ns)
{
	static const uint32_t usual_hz[] = {100, 250, 300, 1000};

	*ns = 0;
	if (count <= 0 || jiffies->elapsed < FEWEST_JIFFIES)
		return count <= 0;
	uint64_t measured = (ktr_event_time(event) - jiffies->first_at) / jiffies->elapsed;

	*ns = count * measured;
	for (size_t i = 0; i < sizeof(usual_hz) / sizeof(*usual_hz); i++) {
		uint64_t usual = NS_PER_S / usual_hz[i];

		if (measured > usual - usual / 12 && measured < usual + usual / 12)
			*ns = count * usual;
	}
	return true;
}

static struct timer *arm(struct state *state, const struct fields *fields,
			 const struct ktr_event *event, const char *kind)
{
	const char *function = ktr_event_text(event, fields->function);
	uint64_t address = ktr_event_number(event, fields->started);
	struct ktr_open_span *late = ktr_spans_begin(state->lates, event, address, function);
	struct timer *timer = late->data;

	*timer = (struct timer){kind, function, ktr_event_number(event, fields->expires)};
	late->is_in_doubt = !address || state->counts_ticks;
	return timer;
}

static void on_hrtimer_start(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct timer *timer = arm(state, &state->hrtimer, event, hrtimer);

	timer->slack_ns = timer->expires - ktr_event_number(event, state->softexpires);
	timer->has_slack = state->softexpires && (int64_t)timer->slack_ns >= 0;
}

static void on_wheel_start(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	arm(state, &state->wheel, event,
	    ktr_event_number(event, state->flags) & TIMER_DEFERRABLE ? deferrable : wheel);
	if (state->started_now)
		note_jiffies(&state->jiffies, event, ktr_event_number(event, state->started_now));
}

/* A function may free its timer, which may be another CPU's by the time that it returns. */
static uint64_t run_key(const struct ktr_event *event, uint64_t address)
{
	return address ^ ktr_event_cpu(event) * 0x9e3779b97f4a7c15ULL;
}

struct expiry {
	uint64_t address;
	struct timer *run;
	struct ktr_open_span *late; /* NULL if the timer was started unseen */
};

static struct expiry begin_run(struct state *state, const struct fields *fields,
			       const struct ktr_event *event, const char *kind)
{
	const char *function = ktr_event_text(event, fields->called);
	uint64_t address = ktr_event_number(event, fields->expired);
	struct ktr_open_span *run =
		ktr_spans_begin(state->runs, event, run_key(event, address), function);
	struct expiry expiry = {address, run->data, ktr_spans_find(state->lates, address)};

	*expiry.run = (struct timer){kind, function, .lacks_address = !address};
	if (!expiry.late)
		return expiry;
	const struct timer *armed = expiry.late->data;

	expiry.late->task = run->task;
	expiry.late->cpu = run->cpu;
	expiry.late->is_in_doubt |= armed->function != function;
	if (address && armed->function == function)
		expiry.run->kind = armed->kind;
	return expiry;
}

/* One that was started after its time is only late from then on: a span cannot begin earlier. */
static void end_lateness(struct state *state, const struct expiry *expiry,
			 const struct ktr_event *event, uint64_t late_ns)
{
	uint64_t time = ktr_event_time(event);

	if (expiry->late)
		expiry->late->start_ns = late_ns < time ? time - late_ns : 0;
	ktr_spans_end(state->lates, event, expiry->address, expiry->run->function);
}

static struct batch *batch_of(const struct state *state, const struct ktr_event *event)
{
	return &state->batches[ktr_event_cpu(event) % MOST_CPUS];
}

static void on_hrtimer_entry(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct expiry expiry = begin_run(state, &state->hrtimer, event, hrtimer);
	const struct timer *armed = expiry.late ? expiry.late->data : NULL;
	uint64_t time = ktr_event_time(event), now = ktr_event_number(event, state->hrtimer.now);
	struct batch *batch = batch_of(state, event);

	if (batch->now != now || batch->began_at > time)
		*batch = (struct batch){now, time};
	expiry.run->batch = *batch;
	/* The timers' other clocks are all ahead of the monotonic one. */
	now = state->is_monotonic && now <= time ? time : now + (time - batch->began_at);
	end_lateness(state, &expiry, event,
		     armed && (int64_t)now > (int64_t)armed->expires ? now - armed->expires : 0);
}

static void on_wheel_entry(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	struct expiry expiry = begin_run(state, &state->wheel, event, wheel);
	uint64_t now = ktr_event_number(event, state->wheel.now), late_ns = 0;

	note_jiffies(&state->jiffies, event, now);
	/* It has asked to wait until something else wakes the CPU. */
	if (expiry.run->kind == deferrable)
		return;
	if (expiry.late) {
		struct timer *armed = expiry.late->data;
		/* The wheel rounds up, the more the further off a timer is. */
		uint64_t due =
			state->baseclk ? ktr_event_number(event, state->baseclk) : armed->expires;

		armed->has_slack =
			state->baseclk &&
			jiffies_to_ns(&state->jiffies, event, jiffies_between(armed->expires, due),
				      &armed->slack_ns);
		expiry.late->is_in_doubt |=
			!jiffies_to_ns(&state->jiffies, event, jiffies_between(due, now), &late_ns);
	}
	end_lateness(state, &expiry, event, late_ns);
}

static void on_hrtimer_exit(void *context, const struct ktr_event *event)
{
	struct state *state = context;
	uint64_t key = run_key(event, ktr_event_number(event, state->hrtimer.ended));
	const struct ktr_open_span *run = ktr_spans_find(state->runs, key);

	/* A hard batch may have interrupted a soft one, which now goes on. */
	if (run)
		*batch_of(state, event) = ((const struct timer *)run->data)->batch;
	ktr_spans_end(state->runs, event, key, "[unknown]");
}

static void on_wheel_exit(void *context, const struct ktr_event *event)
{
	struct state *state = context;

	ktr_spans_end(state->runs, event,
		      run_key(event, ktr_event_number(event, state->wheel.ended)), "[unknown]");
}

typedef void handler(void *state, const struct ktr_event *event);

/* `type` begins the events' names, and is the field that has the timer's address. */
static struct fields listen(struct ktr_run *run, const char *type, handler *on_start,
			    handler *on_entry, handler *on_end)
{
	const char *start = ktr_format(run, "timer:%s_start", type);
	const char *entry = ktr_format(run, "timer:%s_expire_entry", type);
	const char *end = ktr_format(run, "timer:%s_expire_exit", type);

	ktr_on_every_event(run, start, on_start);
	ktr_on_every_event(run, entry, on_entry);
	ktr_on_every_event(run, end, on_end);
	return (struct fields){
		ktr_field_of(run, start, type),       ktr_field_of(run, start, "function"),
		ktr_field_of(run, start, "expires"),  ktr_field_of(run, entry, type),
		ktr_field_of(run, entry, "function"), ktr_field_of(run, entry, "now"),
		ktr_field_of(run, end, type)};
}

static void produce(struct ktr_run *run, void *context)
{
	*(struct state *)context = (struct state){
		run,
		ktr_spans_of(run, "timer_run"),
		ktr_spans_of(run, "timer_late"),
		listen(run, "hrtimer", on_hrtimer_start, on_hrtimer_entry, on_hrtimer_exit),
		listen(run, "timer", on_wheel_start, on_wheel_entry, on_wheel_exit),
		ktr_field_of(run, "timer:hrtimer_start", "softexpires"),
		ktr_field_of(run, "timer:timer_start", "now"),
		ktr_field_of(run, "timer:timer_start", "flags"),
		ktr_field_of(run, "timer:timer_expire_entry", "baseclk"),
		ktr_counts_ticks(run),
		!strcmp(ktr_clock(run), "mono"),
		ktr_alloc(run, MOST_CPUS * sizeof(struct batch)),
	};
}

static void on_run(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct ktr_row *row = ktr_tally_span(state->functions, span->name, NULL, span);
	const struct timer *timer = ktr_span_data(span);

	if (timer) {
		row->data = (void *)(timer->kind == hrtimer ? hrtimer : wheel);
		row->sums[DEFERRABLE_RUNS] += timer->kind == deferrable;
		state->lacks_addresses |= timer->lacks_address;
	}
	ktr_worst_offer(state->worst_runs, span);
}

static void on_late(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	struct ktr_row *row = tally_wait(state->run, state->functions, span->name, span);
	const struct timer *timer = ktr_span_data(span);

	if (timer && timer->has_slack) {
		row->sums[SLACK_NS] += timer->slack_ns;
		row->sums[SLACKS]++;
	}
	ktr_worst_offer(state->worst_lates, span);
}

static void start(struct ktr_run *run, void *context)
{
	*(struct state *)context =
		(struct state){run, .functions = ktr_tally_merging(ktr_tally_new(run, NULL, true)),
			       ktr_worst_new(run), ktr_worst_new(run)};
	ktr_on_span(run, "timer_run", on_run);
	ktr_on_span(run, "timer_late", on_late);
}

static void explain_unknown_lateness(struct ktr_run *run, uint64_t count)
{
	if (ktr_counts_ticks(run))
		ktr_note(run, "The trace's clock counts ticks, so it cannot show lateness. Record "
			      "without -C.");
	else if (!ktr_event_count(run, "timer:hrtimer_start") &&
		 !ktr_event_count(run, "timer:timer_start"))
		ktr_note(run, "The trace has no hrtimer_start or timer_start events, so no "
			      "lateness. Record with --timers.");
	else
		ktr_note(run, "The lateness of %llu run%s is unknown, as %s.",
			 (unsigned long long)count, count == 1 ? "" : "s",
			 ktr_intact_since(run, KTR_ALL_CPUS, 0)
				 ? "the trace begins too late to show it"
				 : "events were lost since the timer was started, or the trace "
				   "begins too late");
}

static void finish(struct ktr_run *run, void *context)
{
	static const struct ktr_column columns[] = {
		{"name", "FUNCTION", KTR_TEXT},
		{"kind", "KIND", KTR_TEXT, KTR_DETAIL},
		{"", NULL, KTR_GROUP},
		{"", "RUNS", KTR_STATS, KTR_SORTS | KTR_WIDE},
		WAIT_COLUMNS("late", "LATE"),
		{"slack_ns", "SLACK", KTR_DURATION, KTR_EXTRA_WIDE},
		{"deferrable", "DEFERRABLE", KTR_COUNT, KTR_UNLESS_ZERO | KTR_EXTRA_WIDE},
		{"unpaired", "UNPAIRED", KTR_COUNT, KTR_UNLESS_ZERO | KTR_WIDE},
		{0},
	};
	struct state *state = context;
	struct ktr_table *table = ktr_table_new(run, "timers", "Timers", columns, state->functions);
	uint64_t runs = 0, lates = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->functions, row));) {
		uint64_t slacks = row->sums[SLACKS];

		ktr_put_text(table, row->key);
		ktr_put_text(table, row->data);
		ktr_put_group(table, row->group);
		ktr_put_stats(table, row->stats);
		put_waits(table, row);
		ktr_put_number_if(table, slacks, slacks ? row->sums[SLACK_NS] / slacks : 0);
		ktr_put_number(table, row->sums[DEFERRABLE_RUNS]);
		ktr_put_number(table, row->unpaired);
		runs += row->unpaired;
		lates += row->sums[UNPAIRED_WAITS];
	}
	ktr_worst_table(state->worst_lates, "worst_late_timers", "Longest overdue", NULL);
	ktr_worst_table(state->worst_runs, "worst_timer_runs", "Longest runs", NULL);
	ktr_note_unpaired(run, runs, "run");
	if (state->lacks_addresses)
		note_lack_of_addresses(run, lates);
	else if (lates)
		explain_unknown_lateness(run, lates);
}

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

/* An expiry is that of the timer's latest start, so nothing needs the many cancellations. */
static const struct ktr_need needs[] = {
	{"timer:hrtimer_expire_exit", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"timer:hrtimer_expire_entry", EVERYWHERE},
	{"timer:hrtimer_start", EVERYWHERE},
	{"timer:timer_expire_exit", KTR_MACHINE_WIDE | KTR_ALTERNATIVE},
	{"timer:timer_expire_entry", EVERYWHERE},
	{"timer:timer_start", EVERYWHERE},
	{0},
};

static const struct ktr_span_kind spans[] = {
	{"timer_run", KTR_OF_CPU | KTR_INTERRUPTS, sizeof(struct timer)},
	{"timer_late", KTR_INTERRUPTS | KTR_MAY_LAPSE, sizeof(struct timer)},
	{0},
};

KTR_PLUGIN(.name = "timers", .summary = "kernel timers' lateness and run time, by function",
	   .needs = needs, .state_size = sizeof(struct state), .start = IF_READER(start),
	   .finish = IF_READER(finish),
	   .record_help = "hrtimers and the timer wheel, of the whole machine",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Timers", .produce = produce, .spans = spans);
