/* Copies the selected part of a stream into a sink, of either format. */
#pragma once

#include "file/sink.h"
#include "stream/stream.h"

/* Finishes the sink, and counts the events written. The source must be a file. */
int stream_convert(struct stream *stream, struct sink *sink, uint64_t *events, struct error *err);
