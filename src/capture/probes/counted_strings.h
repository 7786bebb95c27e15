/*
 * Strings that are a pointer and a length, as in Go and Rust. A probe copies a fixed size, into an
 * array that a field of the length follows. What lies past that length must reach no file.
 */
#pragma once

#include "file/sink.h"

#define PROBE_FIELD_LENGTH "__ktr_len" /* and after it, a number for all but the first */

/* Replaces each format that has such arrays with one in which they are text. */
int counted_strings_retype(struct meta *meta, struct error *err);
/* A sink that does that to the metadata, and cuts the events' strings. NULL when out of memory. */
struct sink *counted_strings_sink(struct sink *onward);
