/* A probe as it is typed: "./server:parse_*", "vfs_read(file:x64, buffer:x64, count:u64)". */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/intern.h"
#include "symbols/user/call_abi.h"

enum spec_form {
	SPEC_FUNCTION, /* `name` may be a glob; `number` is an offset into it */
	SPEC_ADDRESS,  /* `number` */
	SPEC_LINE,     /* `name` is the source file, and `number` the line */
	SPEC_USDT,     /* `name` is "PROVIDER:NAME" or "NAME", with globs */
};

struct spec_argument {
	const char *name; /* "_" holds a place, and is not recorded */
	const char *type; /* one of the kernel's, or "str"; NULL if none was given */
};

struct probe_spec {
	const char *text;
	const char *object; /* the binary or module; "" for anywhere in the kernel */
	enum spec_form form;
	const char *name;
	uint64_t number;
	bool lists_arguments; /* in parentheses, which may be empty */
	struct spec_argument arguments[MOST_ARGUMENTS];
	size_t argument_count;
	struct strings fetches; /* in the kernel's own syntax: "count=%dx:u64" */
	struct intern strings;
};

/* `spec` is zeroed, and to be freed even after a failure. It borrows `text`. */
int probe_spec_parse(struct probe_spec *spec, const char *text, bool is_user, struct error *err);
void probe_spec_free(struct probe_spec *spec);

static inline bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}
