/* Turns a signature, or the arguments that were asked for, into the kernel's fetch syntax. */
#pragma once

#include "capture/probes/site.h"

struct field_sources {
	const struct probe_spec *spec;
	const struct call_abi *abi;        /* NULL if not known */
	const struct signature *signature; /* NULL if not known */
	bool is_call;                      /* the probe is at the start of a function */
	const char *pairing;     /* the fetch that pairs a return with its entry; or NULL */
	bool has_short_pointers; /* shorter than the kernel's */
	bool lacks_strings; /* a result: for that reason, a string is recorded as its address */
};

/* Sets `site->fields`, once its exits are chosen. */
int site_set_fields(struct sites *sites, struct site *site, struct field_sources *sources,
		    struct error *err);
