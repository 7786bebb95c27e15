/* Writes the selected part of a trace as a .ktr file or a trace.dat. */
#pragma once

#include "stream/stream.h"

enum trace_format {
	TRACE_KTR,
	TRACE_DAT_6,
	TRACE_DAT_7,
};

struct converted {
	uint64_t events, bytes;
};

/* `stream` is newly opened, on a file. */
int convert_stream(struct stream *stream, int fd, enum trace_format format, struct converted *done,
		   struct error *err);
/* The whole of the trace that is open as `from_fd`, which stays open. */
int convert_trace(int from_fd, int to_fd, enum trace_format format, struct converted *done,
		  struct error *err);
