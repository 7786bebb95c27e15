/* What a trace becomes once its lanes are merged by time. */
#pragma once

#include "event/format.h"

enum item_type {
	ITEM_EVENT,
	ITEM_HOLE, /* from here on, this lane may lack events */
	ITEM_LOSS, /* its hole ends here; `record` is the loss or damage, and has the hole's start
		    */
};

struct item {
	enum item_type type;
	uint32_t buffer, cpu;
	uint64_t ts;
	struct record record; /* its data lasts until the next item */
	/* Of an event: */
	const struct format *format;
	struct ktr_task *task;
	/* The last task that it names, which so need not be looked up again, and by which pid. */
	struct ktr_task *named;
	const struct field *named_by; /* NULL if there is none */
};
