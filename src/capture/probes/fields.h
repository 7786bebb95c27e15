/* Turns a signature, or the arguments that were asked for, into the kernel's fetch syntax. */
#pragma once

#include "capture/probes/site.h"
#include "symbols/user/usdt_operand.h"

struct field_sources {
	const struct probe_spec *spec;
	const struct call_abi *abi;        /* NULL if not known */
	const struct signature *signature; /* NULL if not known */
	bool is_call;                      /* the probe is at the start of a function */
	const char *pairing;     /* the fetch that pairs a return with its entry; or NULL */
	bool has_short_pointers; /* shorter than the kernel's */
	bool counts_strings;     /* the type `string` means a pointer and a length */
	const struct usdt_operands *operands; /* of a USDT probe; else NULL */

	/* Results. */
	bool lacks_strings;      /* for short pointers, a string is recorded as its address */
	uint32_t lacks_operands; /* a bit for each that the kernel cannot fetch */
	size_t counted_strings;
};

/* Sets `site->fields`, once its exits are chosen. */
int site_set_fields(struct sites *sites, struct site *site, struct field_sources *sources,
		    struct error *err);
