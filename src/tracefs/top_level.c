#include "tracefs/top_level.h"

#include "tracefs/events.h"

int top_level_find_use(const struct tracedir *top, const char **use, struct error *err)
{
	static const struct {
		const char *file, *idle, *use;
	} signs[] = {
		{"current_tracer", "nop", "current_tracer is not nop"},
		{"set_event", "", "set_event lists events"},
		{"set_ftrace_filter", "", "set_ftrace_filter is not empty"},
		{"set_ftrace_notrace", "", "set_ftrace_notrace is not empty"},
		{"set_ftrace_pid", "no", "set_ftrace_pid is not empty"},
		{"set_ftrace_notrace_pid", "no", "set_ftrace_notrace_pid is not empty"},
		{"set_event_pid", "", "set_event_pid is not empty"},
		{"set_event_notrace_pid", "", "set_event_notrace_pid is not empty"},
	};

	for (size_t i = 0; i < COUNT_OF(signs) && !*use; i++) {
		CLEANUP(strings_free) struct strings words = {0};

		if (tracedir_has(top, signs[i].file) &&
		    tracedir_read_words(top, signs[i].file, &words, err))
			return -1;
		/* Marks cannot be turned on, and are listed while they have a trigger. */
		size_t first = words.count && !strcmp(words.items[0], MARKER_EVENT);

		if (words.count > first && strcmp(words.items[first], signs[i].idle) != 0)
			*use = signs[i].use;
	}
	return 0;
}

bool top_level_is_unused(const struct tracedir *top)
{
	const char *use = NULL;
	struct error ignored;

	return !top_level_find_use(top, &use, &ignored) && !use;
}
