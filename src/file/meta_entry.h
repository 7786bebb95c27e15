/*
 * What the files that encode metadata share. It is a run of entries, each a tag, a length and a
 * body. Unknown tags and surplus bytes are skipped.
 */
#pragma once

#include "base/cursor.h"
#include "file/meta.h"

enum tag {
	TAG_ABI = 1,
	TAG_PROPERTY,
	TAG_BUFFER,
	TAG_FORMAT,
	TAG_LANE_STATS,
	TAG_TASK,
	TAG_PROBE,
	TAG_PRINTK,
	TAG_KERNEL_SYMBOL,
	TAG_OBJECT,
	TAG_OBJECT_SYMBOL,
	TAG_OBJECT_RETIRED,
	TAG_KALLSYMS,
	TAG_PAUSE,
	TAG_COST,
	TAG_OWN,
	TAG_CGROUP,
	TAG_JOIN,
	TAG_PROCESS_END,
	TAG_NAMELESS,
	TAG_INLINED_FUNCTION,
	TAG_INLINE_CHAIN,
	TAG_JIT_PROCESS,
};

struct encoder {
	struct buffer *out;
	struct buffer body;
};

static inline void put_number(struct encoder *encoder, uint64_t value)
{
	buffer_put_varint(&encoder->body, value);
}

static inline void put_string(struct encoder *encoder, const char *text)
{
	buffer_add(&encoder->body, text, strlen(text) + 1);
}

static inline uint32_t get_u32(struct cursor *in)
{
	return cursor_varint_up_to(in, UINT32_MAX);
}

/* Makes an entry of what has been put since the last. */
void end_entry(struct encoder *encoder, enum tag tag);

/* meta_codec_symbols.c */
void encode_kernel_symbols(struct encoder *encoder, struct meta *meta);
void encode_objects(struct encoder *encoder, struct meta *meta);
/* Each decoder is false when out of memory, and fails the cursor on a bad value. */
bool decode_kernel_symbol(struct meta *meta, struct cursor *in);
bool decode_kallsyms(struct meta *meta, struct cursor *in);
bool decode_object(struct meta *meta, struct cursor *in);
bool decode_nameless(struct meta *meta, struct cursor *in);
bool decode_inlined_function(struct meta *meta, struct cursor *in);
bool decode_inline_chain(struct meta *meta, struct cursor *in);
bool decode_jit_process(struct meta *meta, struct cursor *in);
bool decode_object_symbol(struct meta *meta, struct cursor *in);
bool decode_object_retired(struct meta *meta, struct cursor *in);
