#include "render/parquet/thrift.h"

#define LONG_LIST 15

static void put_field(struct thrift *parent, unsigned field, enum thrift_type type)
{
	buffer_add_char(parent->out, (char)((field - parent->last_field) << 4 | type));
	parent->last_field = field;
}

void put_zigzag(struct buffer *out, int64_t value)
{
	buffer_put_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

void thrift_true(struct thrift *parent, unsigned field)
{
	put_field(parent, field, THRIFT_TRUE);
}

void thrift_i32(struct thrift *parent, unsigned field, int32_t value)
{
	put_field(parent, field, THRIFT_I32);
	put_zigzag(parent->out, value);
}

void thrift_i64(struct thrift *parent, unsigned field, int64_t value)
{
	put_field(parent, field, THRIFT_I64);
	put_zigzag(parent->out, value);
}

void thrift_binary(struct thrift *parent, unsigned field, struct bytes value)
{
	put_field(parent, field, THRIFT_BINARY);
	buffer_put_counted(parent->out, value);
}

void thrift_list(struct thrift *parent, unsigned field, enum thrift_type of, size_t count)
{
	put_field(parent, field, THRIFT_LIST);
	buffer_add_char(parent->out, (char)(MIN(count, LONG_LIST) << 4 | of));
	if (count >= LONG_LIST)
		buffer_put_varint(parent->out, count);
}

struct thrift thrift_struct(struct thrift *parent, unsigned field)
{
	put_field(parent, field, THRIFT_STRUCT);
	return (struct thrift){parent->out};
}

void thrift_end(struct thrift *open)
{
	buffer_add_char(open->out, '\0');
}

void thrift_choice(struct thrift *parent, unsigned field)
{
	struct thrift empty = thrift_struct(parent, field);

	thrift_end(&empty);
}
