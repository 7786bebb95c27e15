#include "capture/pauses/switch_notes.h"

#include <inttypes.h>

bool switches_note(struct meta *meta, uint32_t buffer, bool turns_on, uint64_t ts)
{
	const char *earlier = meta_get(meta, META_PAUSE_SWITCHES);
	CLEANUP(buffer_free) struct buffer lines = {0};

	buffer_printf(&lines, "%s%u %d %" PRIu64 "\n", earlier ? earlier : "", buffer, turns_on,
		      ts);
	return !lines.failed && meta_set(meta, META_PAUSE_SWITCHES, buffer_bytes(&lines));
}

bool switches_next(const char **text, struct switch_note *note)
{
	char *end;

	if (!*text || !**text)
		return false;
	note->buffer = strtoul(*text, &end, 10);
	note->turns_on = strtoul(end, &end, 10);
	note->ts = strtoull(end, &end, 10);
	*text = end + (*end != '\0');
	return true;
}

bool switches_leave_off(const struct meta *meta, uint32_t buffer)
{
	const char *text = meta_get(meta, META_PAUSE_SWITCHES);
	bool is_off = false;

	for (struct switch_note note; switches_next(&text, &note);)
		if (note.buffer == buffer)
			is_off = !note.turns_on;
	return is_off;
}
