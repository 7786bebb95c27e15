/* The text of a span between two events: "START[(FILTER)]..END[(FILTER)][@FIELD[=FIELD]]". */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Each is a part of the text, and empty if it is absent. */
struct pair_end {
	struct bytes event, filter, key;
};

struct pair_spec {
	struct pair_end start, end;
};

/* "lock:a..lock:b" pairs two events, while "mark:wait..." is a mark's name. */
bool is_pair_spec(const char *spec);
/* A mistake is a usage error. */
int pair_spec_parse(struct pair_spec *spec, const char *text, struct error *err);
