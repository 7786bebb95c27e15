/* What the fuzz targets share. */
#pragma once

#include "file/meta.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the input's first byte, which picks a command. False if there is none. */
bool take_choice(struct bytes *input, uint8_t *choice);
/* Runs one of ktr's commands on a file, or a pipe, that holds `trace`. */
void run_on_trace(struct bytes trace, uint8_t choice);
/* Tries a filter on a record of each format in the catalog. */
void filter_records(struct meta *meta, struct bytes payload, const char *text);

/* The record ends where the input does, so that a read past it is caught. */
static inline struct record record_of(const struct format *format, struct bytes payload)
{
	size_t spare = payload.size % 4;

	return (struct record){
		.data = payload.data + spare, .size = payload.size - spare, .kind = format->id};
}
