/* Files and TCP connections, as `record --files` and `--net` see them. Include <ktr/plugin.h>. */
#pragma once

#include "event.h"

enum ktr_file_operation {
	KTR_OPEN,
	KTR_READ,
	KTR_WRITE,
	KTR_SYNC,
};

/* Of a span `file`. A copy between two descriptors is a read and a write. */
struct ktr_file_call {
	/*
	 * The span's name, as a key. The trace may show late what an "[unknown]" one was; a tally
	 * then merges its rows into those of the path.
	 */
	const char *path;
	enum ktr_file_operation operation;
	bool has_result; /* these are known even if the span is unpaired */
	int error;       /* an errno, or 0 */
	uint64_t bytes;
};

enum ktr_side {
	KTR_SIDE_UNKNOWN,
	KTR_CLIENT,
	KTR_SERVER,
};

enum ktr_connection_state {
	KTR_CONNECTED,
	KTR_CONNECTING,
	KTR_QUEUED, /* to be accepted */
	KTR_CLOSED,
	KTR_FAILED, /* to connect */
};

/*
 * One end of a TCP connection. It lasts for the run, and changes as the trace goes on. Two may
 * prove to be the same; a tally then merges the rows that have them as their key.
 */
struct ktr_connection {
	const char *local, *remote; /* "10.0.0.1:80" or "[::1]:80"; NULL while unknown */
	enum ktr_side side;
	enum ktr_connection_state state;
	/* The last to send or receive; else who connected, accepted, or listens. May be NULL. */
	const struct ktr_task *task;
	bool is_recorded; /* that task is among those that the recording was of */
	bool has_bytes;   /* if not, the trace cannot tell what it carried */
};

enum ktr_traffic_kind {
	KTR_SEEN, /* it is there, or has changed its state */
	KTR_SENT,
	KTR_RECEIVED,
	KTR_RETRANSMIT,
	KTR_RESET_SENT,
	KTR_RESET_RECEIVED,
	KTR_DROP,
	KTR_OTHERS_DROP, /* one that nothing ties to the recorded tasks */
};

struct ktr_traffic {
	enum ktr_traffic_kind kind;
	const struct ktr_connection *connection; /* NULL for a drop */
	const struct ktr_task *task;             /* may be NULL */
	uint64_t bytes;
	uint32_t cpu;
	const char *label;    /* as of a span */
	const char *reason;   /* of a drop: "NO_SOCKET", or NULL if the kernel gives none */
	const char *function; /* that dropped it */
};

/* For `start`. */
void ktr_on_traffic(struct ktr_run *run,
		    void (*callback)(void *state, const struct ktr_traffic *traffic));

/* What the trace cannot tell of descriptors. */
struct ktr_descriptor_gaps {
	/* For want of a kprobe, or of an event that has the same. */
	bool lacks_paths, has_cut_paths, lacks_pipes, lacks_accepts, lacks_socket_bytes;
	bool has_asynchronous_io; /* io_uring or AIO was set up */
	bool has_32_bit_program;  /* on a 64-bit kernel, which has no events for its calls */
	bool is_thinned; /* only some CPUs or events were kept, so no descriptor is known */
};

/* For `finish`. */
const struct ktr_descriptor_gaps *ktr_descriptor_gaps(const struct ktr_run *run);
