#include "model/pair_spec.h"

#include "base/util.h"

bool is_pair_spec(const char *spec)
{
	return strstr(spec, "..") && !starts_with(spec, "mark:") && !starts_with(spec, "call:") &&
	       !starts_with(spec, "file:");
}

/* The parenthesis that closes the one at `at`; NULL if there is none. */
static const char *find_closing(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		if (*at == '"' || *at == '\'')
			at = strchr(at + 1, *at);
		if (!at)
			return NULL;
		depth += *at == '(';
		if (*at == ')' && !--depth)
			return at;
	}
	return NULL;
}

/* Returns what follows it, or NULL if it is malformed. */
static const char *parse_end(struct pair_end *end, const char *text)
{
	const char *at = text;

	while (*at && *at != '(' && *at != '@' && !starts_with(at, ".."))
		at++;
	end->event = (struct bytes){text, at - text};
	if (*at != '(')
		return end->event.size ? at : NULL;

	const char *closing = find_closing(at);

	if (!closing || !end->event.size)
		return NULL;
	end->filter = (struct bytes){at + 1, closing - at - 1};
	return closing + 1;
}

/* "FIELD" or "FIELD=FIELD". */
static bool parse_keys(struct pair_spec *spec, const char *text)
{
	const char *sign = strchrnul(text, '=');

	spec->start.key = (struct bytes){text, sign - text};
	spec->end.key = *sign ? bytes_of(sign + 1) : spec->start.key;
	return spec->start.key.size && spec->end.key.size;
}

int pair_spec_parse(struct pair_spec *spec, const char *text, struct error *err)
{
	*spec = (struct pair_spec){0};

	const char *at = parse_end(&spec->start, text);

	at = at && starts_with(at, "..") ? parse_end(&spec->end, at + strlen("..")) : NULL;
	if (at && (!*at || (*at == '@' && parse_keys(spec, at + 1))))
		return 0;
	return fail_usage(
		err,
		"'%s' is not a span between two events\n"
		"Write START..END, with a filter after either and fields to match on, as in\n"
		"'sched_waking(prio < 100)..sched_switch@pid=next_pid'.",
		text);
}
