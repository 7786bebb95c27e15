#include "file/perf/counters.h"

#include "base/util.h"
#include "file/text/scan.h"

/* As against terms that say how to sample it, such as period=. */
static bool says_what_is_counted(struct bytes terms)
{
	static const char *const names[] = {"event=", "config=", "umask="};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (memmem(terms.data, terms.size, names[i], strlen(names[i])))
			return true;
	return false;
}

struct counter_name counter_name(struct bytes given)
{
	struct bytes whole = given;
	struct bytes name = scan_until(&given, "/:");
	struct counter_name result;

	if (scan_literal(&given, "/")) {
		struct bytes term = scan_until(&given, ",/=");

		if (scan_peek(given) == '=' && says_what_is_counted(whole))
			name = whole;
		else if (term.size && scan_peek(given) != '=' && !has_prefix(term, "no-") &&
			 !has_suffix(term, "overwrite") && !has_suffix(term, "inherit"))
			name = term;
	}
	if (bytes_equal(name, "cpu-cycles"))
		name = bytes_of("cycles");
	bytes_copy(result.text, sizeof(result.text), name.size ? name : bytes_of("event"));
	return result;
}

struct counter_name counter_event_name(const char *name)
{
	struct counter_name result;

	bytes_copy(result.text, sizeof(result.text), bytes_of(name));
	for (char *at = result.text; *at; at++)
		*at = is_word_char(*at) ? *at : '_';
	return result;
}

int counter_rank(const char *name)
{
	return counter_is_clock(name) ? 2 : !strcmp(name, "cycles");
}
