#include "capture/probes/misses.h"

static struct bytes next_word(struct bytes *line)
{
	while (line->size && *line->data == ' ')
		line->data++, line->size--;
	struct bytes word = {line->data, 0};

	while (line->size && *line->data != ' ')
		line->data++, line->size--, word.size++;
	return word;
}

/* Our event that a line of kprobe_events defines, as "r4096:group/name ...". */
static struct probe_event *event_defined_by(struct bytes line, const char *group,
					    struct probe_events *events)
{
	struct bytes word = next_word(&line);
	const char *colon = memchr(word.data, ':', word.size);
	const char *slash = memchr(word.data, '/', word.size);

	if (!colon || !slash || slash < colon ||
	    !bytes_equal((struct bytes){colon + 1, slash - colon - 1}, group))
		return NULL;
	struct bytes name = {slash + 1, word.data + word.size - slash - 1};

	array_each (event, events)
		if (bytes_equal(name, event->name))
			return event;
	return NULL;
}

/* kprobe_profile leaves out the group, so only its order tells our events from namesakes. */
int read_misses(struct part_context *context, struct probe_events *events, struct error *err)
{
	CLEANUP(buffer_free) struct buffer definitions = {0};
	CLEANUP(buffer_free) struct buffer profile = {0};

	if (tracedir_read(context->top, "kprobe_events", &definitions, err) ||
	    tracedir_read(context->top, "kprobe_profile", &profile, err))
		return -1;

	struct bytes defined = buffer_bytes(&definitions), definition, row;
	struct bytes rows = bytes_of(buffer_text(&profile));

	while (bytes_next_line(&defined, &definition) && bytes_next_line(&rows, &row)) {
		struct probe_event *event =
			event_defined_by(definition, journal_name(context->journal), events);

		if (!event || !bytes_equal(next_word(&row), event->name))
			continue;
		next_word(&row);

		uint64_t missed = strtoull(next_word(&row).data, NULL, 10);

		if (missed == event->note.missed)
			continue;
		event->note.missed = missed;
		if (!meta_set_probe(context->news, event->id, &event->note))
			return fail_memory(err);
	}
	return 0;
}

void warn_of_misses(const struct warnings *warnings, const struct probe_events *events)
{
	array_each (event, events) {
		const struct probe_note *note = &event->note;

		if (note->missed)
			warn(warnings, "the kernel missed %s %s of %s, counting all tasks: %s",
			     show_count(note->missed).text,
			     note->role == PROBE_RETURN ? "returns" : "calls", note->function,
			     note->role == PROBE_RETURN
				     ? "too many were inside it at once, or inside another probe"
				     : "they came inside another probe");
	}
}
