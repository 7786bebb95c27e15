/*
 * Errors and warnings. A function that can fail takes a `struct error *` last, and returns -1 or
 * NULL once it has filled it in. A message names the cause; further lines give the next step.
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

/* In a PRINTF_LIKE function: formats its arguments into the array `text`. */
#define FORMAT_INTO(text, format)                                 \
	do {                                                      \
		va_list arguments;                                \
		va_start(arguments, format);                      \
		vsnprintf(text, sizeof(text), format, arguments); \
		va_end(arguments);                                \
	} while (0)

struct error {
	bool is_usage; /* the command line is at fault */
	int code;      /* errno, or 0 */
	char message[2048];
};

/* A non-zero code adds its description to the first line. */
void error_set(struct error *err, bool is_usage, int code, const char *format, ...) PRINTF_LIKE(4);
/* Puts "CONTEXT: " before the message. Returns -1. */
int error_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Adds a line after the message. Returns -1. */
int error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Lets static analysis see the -1 that it could not see through a variadic call. */
static inline int error_result(void)
{
	return -1;
}

#define fail(err, ...) (error_set(err, false, 0, __VA_ARGS__), error_result())
#define fail_errno(err, ...) (error_set(err, false, errno, __VA_ARGS__), error_result())
#define fail_usage(err, ...) (error_set(err, true, 0, __VA_ARGS__), error_result())
#define fail_memory(err) fail(err, "out of memory")

/* Where a lower layer sends what the user should know although the work goes on. */
struct warnings {
	void (*say)(void *context, const char *message);
	void *context;
};

/* `to` may be NULL. */
void warn(const struct warnings *to, const char *format, ...) PRINTF_LIKE(2);
