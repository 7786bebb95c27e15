/* The events that analyses read, with the shapes that their text has had. */
#pragma once

#include "file/text/values.h"

/*
 * A pattern is the text, with "{type name}" for each field. It both parses a line and yields the
 * print format. One that starts with "~" is trace-cmd's short form, and only parses.
 */
struct known {
	const char *system;
	const char *names; /* each between spaces */
	const char *patterns[5];
};

/* NULL for any other event. */
const struct known *known_find(struct bytes name);
/* The system that an event of this name is usually in, or "text". */
const char *known_system(struct bytes name);

/* By a pattern, or else as "key=value" pairs that include a pattern's fields. */
bool known_parse(const struct known *known, struct bytes text, struct values *values);

/* One piece of a pattern: some text, and then a field unless `name` is empty. */
struct piece {
	struct bytes literal, name;
	enum value_type type;
};

/* Takes the next piece off the pattern. False at its end. */
bool pattern_next(const char **pattern, struct piece *piece);
