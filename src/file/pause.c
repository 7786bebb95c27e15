#include "file/pause.h"

#include "base/sorted.h"
#include "base/units.h"
#include "base/util.h"

static const struct {
	const char *name, *text;
} causes[PAUSE_CAUSES] = {
	[PAUSE_TRACING_OFF] = {"tracing_off", "tracing was off"},
	[PAUSE_FTRACE_DISABLED] = {"ftrace_disabled", "kernel.ftrace_enabled was 0"},
	[PAUSE_KPROBES_DISABLED] = {"kprobes_disabled", "kprobes were disabled"},
};

bool pauses_add(struct pauses *pauses, struct pause pause)
{
	if (pause.to <= pause.from)
		return true;
	if (!pauses->count)
		return array_add(pauses, pause);
	struct pause *last = &pauses->items[pauses->count - 1];

	if (pause.from == last->from && pause.to != PAUSE_UNENDED)
		last->to = pause.to;
	if (pause.from <= last->from)
		return true;
	last->to = MIN(last->to, pause.from);
	return array_add(pauses, pause);
}

const struct pause *pauses_find(const struct pauses *pauses, uint64_t ts)
{
	size_t index = count_up_to(pauses, to, ts);

	return index < pauses->count ? &pauses->items[index] : NULL;
}

void pauses_forget(struct pauses *pauses, uint64_t ts)
{
	size_t ended = count_up_to(pauses, to, ts);

	if (!ended)
		return;
	pauses->count -= ended;
	memmove(pauses->items, pauses->items + ended, pauses->count * sizeof(*pauses->items));
}

bool pauses_sum(const struct pauses *pauses, uint64_t from, uint64_t to,
		struct pause_totals *totals)
{
	size_t first = count_up_to(pauses, to, from), i = first;

	for (; from < to && i < pauses->count && pauses->items[i].from < to; i++) {
		const struct pause *pause = &pauses->items[i];

		totals->count[pause->cause]++;
		totals->time[pause->cause] += MIN(pause->to, to) - MAX(pause->from, from);
	}
	return i > first;
}

const char *pause_cause_name(enum pause_cause cause)
{
	return causes[cause].name;
}

const char *pause_cause_text(enum pause_cause cause)
{
	return causes[cause].text;
}

void pause_totals_describe(const struct pause_totals *totals, bool is_nanoseconds,
			   struct buffer *out)
{
	const char *separator = "";

	for (enum pause_cause cause = 0; cause < PAUSE_CAUSES; cause++) {
		uint64_t count = totals->count[cause], time = totals->time[cause];

		if (!count)
			continue;
		buffer_printf(out, "%s%s for %s%s", separator, causes[cause].text,
			      (is_nanoseconds ? show_duration(time) : show_count(time)).text,
			      is_nanoseconds ? "" : " ticks");
		if (count > 1)
			buffer_printf(out, ", in %s pauses", show_count(count).text);
		separator = "; ";
	}
}
