#include "hist/dump.h"

#include "tracefs/events.h"

#define HEADING "\n# trigger info: "
#define TOTALS "\nTotals:\n    Hits: "
#define DROPPED "\n    Dropped: "

const char *dump_fetch(struct arena *arena, const struct design *design, const char *event)
{
	struct buffer text = {0};
	int status = tracedir_read(design->setup->own.dir, event_file(event, "hist").path, &text,
				   arena->err);
	char *copy =
		status ? NULL : memcpy(arena_alloc(arena, text.size + 1), text.data, text.size);

	buffer_free(&text);
	if (!copy)
		arena_escape(arena);
	return copy;
}

static const char *after(struct arena *arena, const char *text, const char *part)
{
	const char *found = strstr(text, part);

	if (found)
		return found + strlen(part);
	fail(arena->err, "this kernel prints its histograms in a form that ktr does not know");
	arena_escape(arena);
}

static bool line_has(const char *line, const char *part)
{
	return memmem(line, strcspn(line, "\n"), part, strlen(part));
}

/* Of "{ NAME: VALUE, NAME: VALUE }". Returns what follows. */
static const char *parse_keys(struct arena *arena, const char *at, const struct dump_key *keys,
			      size_t count, struct dump_entry *entry)
{
	for (size_t i = 0; i < count; i++) {
		const char *delimiter = i + 1 == count     ? " } hitcount:"
					: keys[i + 1].name ? TEXT(", %s: ", keys[i + 1].name)
							   : ", ";
		const char *value = after(arena, at, ": ");

		at = after(arena, value + strnlen(value, keys[i].width), delimiter) -
		     strlen(delimiter);
		const char *end = at;

		while (end > value && end[-1] == ' ')
			end--;
		while (!keys[i].width && value < end && *value == ' ')
			value++;
		entry->keys[i] = arena_intern(arena, (struct bytes){value, (size_t)(end - value)});
	}
	return at;
}

/* Each follows a colon, up to the next line that is not indented. */
static const char *parse_numbers(const char *at, struct dump_entry *entry)
{
	size_t count = 0;

	for (; *at && (*at != '\n' || at[1] == '\t'); at++)
		if (*at == ':' && count < MOST_DUMP_NUMBERS)
			entry->numbers[count++] = strtoull(at + 1, NULL, 10);
	return at;
}

struct dump dump_parse(struct arena *arena, const char *text, const char *marker,
		       const struct dump_key *keys, size_t key_count)
{
	struct dump dump = {0};
	const char *at = text;

	do
		at = after(arena, at, HEADING);
	while (!line_has(at, marker));
	at = after(arena, at, "\n#\n");
	while (key_count && at[strspn(at, "\n")] == '{') {
		struct dump_entry *entry = arena_push(arena, &dump.entries);

		at = parse_numbers(parse_keys(arena, at, keys, key_count, entry), entry);
	}
	at = after(arena, at, TOTALS);
	dump.hits = strtoull(at, NULL, 10);
	dump.dropped = strtoull(after(arena, at, DROPPED), NULL, 10);
	return dump;
}
