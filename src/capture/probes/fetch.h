/* Single arguments in the kernel's fetch syntax, each appended to an event's `fields`. */
#pragma once

#include "capture/probes/fields.h"

bool fetch_has_name(struct buffer *fields, const char *name);
/* Adds " NAME=", with a name that the kernel accepts and that is not taken. */
void fetch_add_name(struct buffer *fields, const char *wanted);
void fetch_add_place(struct buffer *fields, struct place place);
/* Its place and type. */
void fetch_add_value(struct buffer *fields, struct field_sources *sources,
		     const struct value *value);
/* Whether a type from a list of arguments, which may be NULL, means a pointer and a length. */
bool fetch_is_counted(const struct field_sources *sources, const char *type);
/* All of one from such a list. `value` says what it is when the list gives no type. */
void fetch_add_listed(struct buffer *fields, struct field_sources *sources,
		      const struct spec_argument *argument, struct value value);
