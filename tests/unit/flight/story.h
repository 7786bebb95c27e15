/* Writes a made-up recording of two kinds of event, each of which carries a number. */
#pragma once

#include <sys/mman.h>

#include "../harness.h"
#include "file/outbox.h"
#include "file/source.h"

#define STORY_START (100 * NS_PER_S)

enum {
	BEGIN = 1,
	END,
};

struct payload {
	uint32_t kind, pid;
	uint64_t number;
};

static inline void add_story_format(struct meta *meta, const char *name, int id)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct error err;

	buffer_printf(&text,
		      "name: %s\nID: %d\nformat:\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		      "\tfield:u64 number;\toffset:8;\tsize:8;\tsigned:0;\n",
		      name, id);
	REQUIRE(!catalog_add(&meta->catalog, "test", buffer_bytes(&text), meta->abi, &err));
	REQUIRE(array_add(&meta->buffers.items[0].enabled, id));
}

/* The outbox then serves for stacks and mappings. */
static inline void start_story(struct sink *sink, struct outbox *outbox)
{
	CLEANUP(meta_free) struct meta meta = {.abi = {HOST_IS_BIG_ENDIAN, 8}};
	CLEANUP(ids_free) struct ids enabled = {0};
	struct error err;

	REQUIRE(meta_buffer(&meta, 0));
	strcpy(meta.buffers.items[0].clock, "mono");
	add_story_format(&meta, "begin", BEGIN);
	add_story_format(&meta, "end", END);
	REQUIRE(!outbox_declare(outbox, &meta, ~0U, &enabled, &err));
	outbox->buffer = meta.buffers.count;
	REQUIRE(meta_buffer(&meta, outbox->buffer));
	meta.buffers.items[outbox->buffer] =
		(struct trace_buffer){.name = STACKS_BUFFER, .clock = "mono", .enabled = enabled};
	enabled = (struct ids){0};
	REQUIRE(meta_set_number(&meta, META_START, STORY_START));
	REQUIRE(!sink_meta(sink, &meta, &err));
}

static inline void add_event(struct batch *batch, uint64_t ts, struct payload payload)
{
	REQUIRE(batch_add_copy(batch, &(struct record){.ts = ts,
						       .data = (char *)&payload,
						       .size = sizeof(payload),
						       .kind = payload.kind}));
}

static inline struct source *read_back(struct sink *sink, int fd)
{
	struct error err;

	REQUIRE(!sink_finish(sink, &err) && !lseek(fd, 0, SEEK_SET));
	struct source *source = source_open_fd(fd, SOURCE_REWINDABLE, &err);

	REQUIRE(source);
	return source;
}
