/* The event listing: rows that are rendered as they arrive, and never kept. */
#pragma once

#include "base/buffer.h"

#define NO_TIME UINT64_MAX

enum value_type {
	VALUE_NULL,
	VALUE_NUMBER,
	VALUE_TEXT,
	VALUE_NUMBERS,
};

struct named_value {
	const char *name;
	enum value_type type;
	bool is_signed;
	union {
		uint64_t number;
		struct bytes text;
		struct {
			const uint64_t *numbers;
			size_t count;
		};
	};
};

enum listing_kind {
	LISTING_EVENT,
	LISTING_LOSS,
	LISTING_DAMAGE,
	LISTING_PAUSE, /* of all CPUs; it ends at `ts`, and `label` and `event` give its cause */
};

struct listing_row {
	enum listing_kind kind;
	uint64_t ts;
	uint32_t cpu;
	const char *buffer; /* "" for the main one */
	uint64_t lost;      /* 0 if unknown */
	uint64_t paused_at;
	uint64_t previous_ts; /* of the event listed before, or NO_TIME */
	int32_t pid;
	uint8_t flags, preempt_count;
	struct bytes comm;
	const char *event; /* "system:event" */
	/* Either these, as the kernel prints them... */
	const char *label;
	struct bytes text;
	bool is_multiline; /* its newlines are ktr's own */
	/* ...or these. */
	const struct named_value *fields;
	size_t field_count;
};

enum listing_detail {
	LISTING_TEXT,
	LISTING_RAW_TEXT,
	LISTING_FIELDS,
};

/* Offsets in a text. */
struct text_range {
	size_t start, end;
};

struct listing_sink {
	enum listing_detail detail;
	/* Several threads may call these two at once. */
	/* Appends the row's text, and returns where in `out` an event's time is. */
	struct text_range (*render)(const struct listing_sink *sink, const struct listing_row *row,
				    struct buffer *out);
	/* Appends that part alone. */
	void (*render_time)(const struct listing_sink *sink, uint64_t ts, struct buffer *out);
	/* Takes such text, in order. False once nothing more can be written. */
	bool (*write)(struct listing_sink *sink, struct bytes text);
	bool shows_steps; /* from each event's time to the next */
};
