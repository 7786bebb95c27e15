#include "dataset/notes.h"

#include "dataset/dataset.h"

struct note {
	const char *text;
	const struct trace *first;
	struct map traces; /* the set of all that gave it */
};

bool notes_add(struct notes *notes, const struct trace *trace, const char *text)
{
	const char *kept = intern(&notes->texts, bytes_of(text));
	struct note *note =
		kept ? map_obtain(&notes->by_text, (uintptr_t)kept, sizeof(*note)) : NULL;

	if (!note || (!note->text && !array_add(&notes->in_order, note)))
		return false;
	note->text = kept;
	note->first = note->first ?: trace;
	return !trace || map_put(&note->traces, trace->number, note);
}

bool notes_word(const struct notes *notes, bool names_files, struct strings *lines)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	array_each (entry, &notes->in_order) {
		const struct note *note = *entry;

		line.size = 0;
		if (names_files && note->traces.count > 1)
			buffer_printf(&line, "%s and %s more: ", note->first->path,
				      show_count(note->traces.count - 1).text);
		else if (names_files && note->first)
			buffer_printf(&line, "%s: ", note->first->path);
		buffer_add_text(&line, note->text);
		if (line.failed || !strings_add(lines, buffer_text(&line)))
			return false;
	}
	return true;
}

void notes_free(struct notes *notes)
{
	array_each (note, &notes->in_order)
		map_free(&(*note)->traces);
	array_free(&notes->in_order);
	map_free_values(&notes->by_text);
	intern_free(&notes->texts);
}
