#include "session/convert.h"

#include <fcntl.h>

#include "stream/convert.h"

int convert_stream(struct stream *stream, int fd, enum trace_format format, struct converted *done,
		   struct error *err)
{
	AUTO(sink_free)
	struct sink *sink = format == TRACE_KTR
				    ? ktr_sink_open(fd, err)
				    : dat_sink_open(fd, format == TRACE_DAT_6 ? 6 : 7, err);

	*done = (struct converted){0};
	if (!sink || stream_convert(stream, sink, &done->events, err))
		return -1;
	done->bytes = sink->bytes_written;
	return 0;
}

int convert_trace(int from_fd, int to_fd, enum trace_format format, struct converted *done,
		  struct error *err)
{
	AUTO(source_close)
	struct source *source =
		source_open_fd(fcntl(from_fd, F_DUPFD_CLOEXEC, 0), SOURCE_REWINDABLE, err);
	const struct selection all = {0};
	CLEANUP(stream_close) struct stream stream = {0};

	if (!source || stream_open(&stream, source, &all, err))
		return -1;
	return convert_stream(&stream, to_fd, format, done, err);
}
