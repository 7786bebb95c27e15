#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, bool is_usage, int code, const char *format, ...)
{
	char text[sizeof(err->message)];

	FORMAT_INTO(text, format);
	int first_line = (int)strcspn(text, "\n");

	snprintf(err->message, sizeof(err->message), "%.*s%s%s%s", first_line, text,
		 code ? ": " : "", code ? strerror(code) : "", text + first_line);
	err->is_usage = is_usage;
	err->code = code;
}

int error_context(struct error *err, const char *format, ...)
{
	struct error before = *err;
	char text[sizeof(err->message)];

	FORMAT_INTO(text, format);
	snprintf(err->message, sizeof(err->message), "%s: %s", text, before.message);
	return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
	size_t used = strlen(err->message);
	char text[sizeof(err->message)];

	FORMAT_INTO(text, format);
	snprintf(err->message + used, sizeof(err->message) - used, "\n%s", text);
	return -1;
}

void warn(const struct warnings *to, const char *format, ...)
{
	char text[2048];

	if (!to || !to->say)
		return;
	FORMAT_INTO(text, format);
	to->say(to->context, text);
}
