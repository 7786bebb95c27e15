/* Writes Thrift's compact protocol, in which Parquet has its page headers and its footer. */
#pragma once

#include "base/buffer.h"

enum thrift_type {
	THRIFT_TRUE = 1,
	THRIFT_I32 = 5,
	THRIFT_I64 = 6,
	THRIFT_BINARY = 8,
	THRIFT_LIST = 9,
	THRIFT_STRUCT = 12,
};

/* An open struct. Start one as {out}. Its fields go in rising order, at most 15 apart. */
struct thrift {
	struct buffer *out;
	unsigned last_field;
};

/* A signed number, as in a list. */
void put_zigzag(struct buffer *out, int64_t value);

void thrift_true(struct thrift *parent, unsigned field);
void thrift_i32(struct thrift *parent, unsigned field, int32_t value);
void thrift_i64(struct thrift *parent, unsigned field, int64_t value);
void thrift_binary(struct thrift *parent, unsigned field, struct bytes value);
/* The caller adds the elements. */
void thrift_list(struct thrift *parent, unsigned field, enum thrift_type of, size_t count);
struct thrift thrift_struct(struct thrift *parent, unsigned field);
void thrift_end(struct thrift *open);
/* A struct without fields, which is how a union names its choice. */
void thrift_choice(struct thrift *parent, unsigned field);
