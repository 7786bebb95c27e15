#include "capture/pauses/gates.h"

#include <fcntl.h>

#include "capture/part.h"
#include "capture/ring/break_marks.h"
#include "tracefs/switches.h"

/* A shell's `>` truncates the file, which looks like a write, this long before it writes. */
#define TRUNCATION_LEAD_NS (100 * NS_PER_MS)

static struct gate *add_gate(struct gates *gates, struct gate gate)
{
	if (array_add(&gates->all, gate))
		return &gates->all.items[gates->all.count - 1];
	close_at(&gate.fd);
	return NULL;
}

static int add_buffer(struct gates *gates, const struct tracedir *top, const struct tracedir *dir,
		      const struct meta *meta, struct error *err)
{
	size_t lanes = gates->mirrors.lanes.count, index = gates->all.count;
	struct gate *gate =
		add_gate(gates, (struct gate){PAUSE_TRACING_OFF,
					      tracedir_open_file(dir, "tracing_on", O_RDONLY, err),
					      dir, .copies_markers = ring_copies_markers(dir)});

	if (!gate)
		return fail_memory(err);
	if (gate->fd < 0 || mirror_reader_add(&gates->mirrors, top, dir, index, meta, err))
		return -1;
	gate->has_mirror = gates->mirrors.lanes.count > lanes;
	gate->has_threshold = !index && !gate->has_mirror && meta_get(meta, META_STOP_THRESHOLD);
	return 0;
}

static bool has_function_tracer(const struct meta *meta)
{
	array_each (buffer, &meta->buffers)
		if (starts_with(buffer->tracer, "function"))
			return true;
	return false;
}

/* Other people's kprobes count too, if they were chosen with -e. */
static bool list_kprobes(const struct tracedir *top, const struct meta *meta, struct ids *kinds)
{
	CLEANUP(strings_free) struct strings words = {0};
	struct error ignored;

	tracedir_read_words(top, "kprobe_events", &words, &ignored);
	array_each (word, &words) {
		char *name = strchr(*word, ':'), *slash = name ? strchr(name, '/') : NULL;

		if (!slash)
			continue;
		*slash = ':';
		const struct format *format = catalog_find(&meta->catalog, name + 1);

		if (format && !array_add(kinds, format->id))
			return false;
	}
	return true;
}

static bool list_functions(const struct meta *meta, struct ids *kinds)
{
	array_each (format, &meta->catalog.formats)
		if (starts_with((*format)->full_name, "ftrace:func") &&
		    !array_add(kinds, (*format)->id))
			return false;
	return true;
}

/* Takes `kinds`. */
static bool add_switch(struct gates *gates, enum pause_cause cause, int fd, struct ids *kinds)
{
	if (!add_gate(gates, (struct gate){cause, fd, .kinds = *kinds}))
		return false;
	*kinds = (struct ids){0};
	return true;
}

static bool add_switches(struct gates *gates, const struct tracedir *top, const struct meta *meta)
{
	CLEANUP(ids_free) struct ids kprobes = {0}, by_ftrace = {0};

	if (!list_kprobes(top, meta, &kprobes) ||
	    (has_function_tracer(meta) && !list_functions(meta, &by_ftrace)) ||
	    (kprobes.count && kprobes_rely_on_ftrace() && !copy_ids(&by_ftrace, &kprobes)))
		return false;
	return (!by_ftrace.count ||
		add_switch(gates, PAUSE_FTRACE_DISABLED, switch_open_ftrace(), &by_ftrace)) &&
	       (!kprobes.count ||
		add_switch(gates, PAUSE_KPROBES_DISABLED, switch_open_kprobes(), &kprobes));
}

int gates_open(struct gates *gates, const struct tracedir *top,
	       const struct tracedir *const *buffers, size_t count, const struct meta *meta,
	       struct error *err)
{
	if (meta_get(meta, META_BREAK_EVENT))
		bytes_copy(gates->break_event, sizeof(gates->break_event),
			   bytes_of(meta_get(meta, META_BREAK_EVENT)));
	for (size_t i = 0; i < count; i++)
		if (add_buffer(gates, top, buffers[i], meta, err))
			return -1;
	return add_switches(gates, top, meta) ? 0 : fail_memory(err);
}

void gates_close(struct gates *gates)
{
	array_each (gate, &gates->all) {
		close_at(&gate->fd);
		ids_free(&gate->kinds);
	}
	array_free(&gates->all);
	array_free(&gates->pauses);
	mirror_reader_close(&gates->mirrors);
}

static bool has_just_shut(const struct gate *gate)
{
	return gate->dir && gate->reads_shut && !gate->is_shut;
}

static enum stop_cause find_stop_cause(const struct gates *gates, const struct gate *shut)
{
	array_each (gate, &gates->all)
		if (*gates->break_event && gate->dir && *gate->dir->name &&
		    break_has_stopped(gate->dir, gates->break_event))
			return STOP_BREAKTRACE;
	return shut->has_threshold && !shut->was_written ? STOP_THRESHOLD : STOP_NONE;
}

bool gates_may_have_stopped(const struct gates *gates)
{
	array_each (gate, &gates->all)
		if (gate->dir && (gate->has_threshold || *gates->break_event) && !gate->is_shut &&
		    switch_is_off(gate->fd))
			return true;
	return false;
}

void gates_read(struct gates *gates)
{
	array_each (gate, &gates->all) {
		gate->reads_shut = switch_is_off(gate->fd);
		if (!gates->stop_cause && has_just_shut(gate))
			gates->stop_cause = find_stop_cause(gates, gate);
	}
}

/* The gates are in the order of their causes, of which the first hides the most. */
static enum pause_cause current_cause(const struct gates *gates)
{
	array_each (gate, &gates->all)
		if (gate->is_shut)
			return gate->cause;
	return PAUSE_CAUSES;
}

static void move(struct gates *gates, struct gate *gate, bool shut, uint64_t ts)
{
	enum pause_cause before = current_cause(gates);

	gate->is_shut = shut;
	gate->was_ever_shut |= shut;
	enum pause_cause after = current_cause(gates);

	if (before == after)
		return;
	ts = gates->changed_at = MAX(ts, gates->changed_at + (before != PAUSE_CAUSES));
	if (before != PAUSE_CAUSES && gates->pauses.count)
		gates->pauses.items[gates->pauses.count - 1].to = ts;
	if (after != PAUSE_CAUSES)
		gates->failed |=
			!array_add(&gates->pauses, (struct pause){ts, PAUSE_UNENDED, after});
}

/* As in the kernel, a trigger spends its count only when it changes something. */
static void take_hit(struct gates *gates, const struct trigger_hit *hit)
{
	struct gate *gate = &gates->all.items[hit->buffer];

	gate->was_hit = true;
	if (!hit->trigger) {
		gate->unknown_until = MAX(gate->unknown_until, hit->lost_until);
		move(gates, gate, true, hit->ts);
	} else if (hit->ts >= gate->unknown_until && gate->is_shut == hit->trigger->turns_on &&
		   hit->trigger->firings_left) {
		--hit->trigger->firings_left;
		move(gates, gate, !hit->trigger->turns_on, hit->ts);
	}
}

int gates_follow_triggers(struct gates *gates, uint64_t now, struct error *err)
{
	typeof(gates->mirrors.hits) *hits = &gates->mirrors.hits;
	size_t taken = 0;

	if (mirror_reader_read(&gates->mirrors, now, err))
		return -1;
	/* Another CPU may yet show an earlier hit than those that are left. */
	for (; taken < hits->count && hits->items[taken].ts <= now; taken++)
		take_hit(gates, &hits->items[taken]);
	hits->count -= taken;
	if (taken)
		memmove(hits->items, hits->items + taken, hits->count * sizeof(*hits->items));
	return gates->failed ? fail_memory(err) : 0;
}

/* Triggers may fire between the reading of the switch and that of the mirrors. */
static bool mirrors_know_better(struct gate *gate, struct look look)
{
	bool had_differed = gate->has_differed;

	gate->has_differed = gate->reads_shut != gate->is_shut && !gate->was_hit;
	if (!gate->has_mirror || gate->was_written || look.is_last)
		return false;
	return !gate->has_differed || !had_differed;
}

static uint64_t earliest_change(const struct gates *gates, const struct gate *gate,
				struct look look)
{
	/* Without a write, it can only have been shut once, and that after its last event. */
	uint64_t known = gate->was_written ? look.written_at : gate->last_event + 1;

	return MIN(MAX(known, gates->looked_at), look.now);
}

/* The notice of a write may come just after the look that found the gate open again. */
static bool prolong(struct gates *gates, const struct gate *gate, struct pause more)
{
	struct pause *last =
		gates->pauses.count ? &gates->pauses.items[gates->pauses.count - 1] : NULL;

	if (!last || last->cause != gate->cause || last->to != more.from)
		return false;
	gates->changed_at = last->to = more.to;
	return true;
}

static void look_at(struct gates *gates, struct gate *gate, struct look look)
{
	struct pause *doubt = &gate->doubt;
	uint64_t from = doubt->to ? doubt->from : earliest_change(gates, gate, look);

	if (mirrors_know_better(gate, look))
		gate->reads_shut = gate->is_shut;
	if (gate->reads_shut != gate->is_shut) {
		move(gates, gate, gate->reads_shut, gate->reads_shut ? from : look.now);
		*doubt = (struct pause){0};
	} else if (gate->was_written && !gate->is_shut &&
		   !prolong(gates, gate, (struct pause){from, look.now})) {
		gate->open_until = doubt->to ? gate->open_until : gates->looked_at;
		*doubt = (struct pause){from, look.now};
	}
	if (doubt->to && (look.is_last || look.now - doubt->to >= TRUNCATION_LEAD_NS)) {
		if (!gate->is_shut) {
			/* All of it may have passed before the notice came. */
			move(gates, gate, true, gate->open_until);
			move(gates, gate, false, doubt->to);
		}
		*doubt = (struct pause){0};
	}
	gate->was_written = gate->was_hit = false;
}

/* Its time is that of the last event, which is known only once all has been read. */
static void time_stop(struct gates *gates)
{
	array_each (gate, &gates->all)
		if (has_just_shut(gate))
			gates->stopped_at = MAX(MAX(gates->stopped_at, gates->changed_at),
						gate->last_event + 1);
	/* The mirrors have shown that it was a pause after all. */
	if (!gates->stopped_at)
		gates->stop_cause = STOP_NONE;
	if (gates->stop_cause == STOP_BREAKTRACE)
		gates->stopped_at = MAX(gates->stopped_at, gates->break_copied_at + 1);
}

int gates_look(struct gates *gates, struct look look, struct error *err)
{
	if (gates_follow_triggers(gates, look.now, err))
		return -1;
	if (gates->stop_cause && look.is_last)
		time_stop(gates);
	array_each (gate, &gates->all)
		if (!gates->stop_cause)
			look_at(gates, gate, look);
	gates->looked_at = look.now;
	return gates->failed ? fail_memory(err) : 0;
}
