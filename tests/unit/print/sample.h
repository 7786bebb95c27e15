/* A made-up event with a field of every shape, and one record of it. */
#pragma once

#include <stdio.h>

#include "../harness.h"
#include "print/printer.h"

#define COMMON_FIELDS                                                                  \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

#define SAMPLE_FIELDS                             \
	FIELD("int neg", 8, 4, 1)                 \
	FIELD("unsigned int big", 12, 4, 0)       \
	FIELD("u8 byte", 16, 1, 0)                \
	FIELD("s8 tiny", 17, 1, 1)                \
	FIELD("u16 zero", 18, 2, 0)               \
	FIELD("__data_loc char[] path", 20, 4, 0) \
	FIELD("u64 wide", 24, 8, 0)               \
	FIELD("unsigned long ip", 32, 8, 0)       \
	FIELD("const char * why", 40, 8, 0)       \
	FIELD("char name[8]", 48, 8, 0)           \
	FIELD("u8 data[28]", 56, 28, 0)           \
	FIELD("__rel_loc char[] near", 84, 4, 0)  \
	FIELD("__data_loc u32[] list", 88, 4, 0)  \
	FIELD("__data_loc unsigned long[] mask", 92, 4, 0)

#define FUNCTION_AT 0xffffffff81000000
#define MODULE_AT 0xffffffffc0000000
#define DATA_AT 0xffffffff82000000
#define STRING_AT 0xffffffff83000000

#define LITTLE_64 ((struct abi){false, 8})

/* What SAMPLE_FIELDS describes. */
struct sample {
	char bytes[132];
	struct abi abi;
};

static inline void put(struct sample *sample, size_t offset, size_t size, uint64_t value)
{
	store_uint(sample->bytes + offset, value, size, sample->abi.big_endian);
}

static inline void put_text(struct sample *sample, size_t offset, const char *text)
{
	memcpy(sample->bytes + offset, text, strlen(text) + 1);
}

static inline struct sample sample_make(struct abi abi)
{
	struct sample sample = {.abi = abi};

	put(&sample, 0, 2, 1);
	put(&sample, 4, 4, 77);
	put(&sample, 8, 4, -5);
	put(&sample, 12, 4, 0xfffffff0);
	put(&sample, 16, 1, 200);
	put(&sample, 17, 1, -2);
	put(&sample, 20, 4, 8 << 16 | 96);
	put(&sample, 24, 8, 0x123456789abcdef0);
	put(&sample, 32, 8, FUNCTION_AT + 0x10);
	put(&sample, 40, 8, STRING_AT);
	put_text(&sample, 48, "fullname"); /* its NUL is overwritten */
	for (size_t i = 0; i < 28; i++)
		put(&sample, 56 + i, 1, 0xa1 + i);
	put(&sample, 84, 4, 4 << 16 | (104 - 88));
	put(&sample, 88, 4, 8 << 16 | 108);
	put(&sample, 92, 4, 8 << 16 | 116);
	put_text(&sample, 96, "/bin/sh");
	put_text(&sample, 104, "rel");
	put(&sample, 108, 4, 10);
	put(&sample, 112, 4, 0xbeef);
	put(&sample, 116, 8, 0x10000002f);
	return sample;
}

static inline struct record sample_record(const struct sample *sample, uint32_t kind)
{
	return (struct record){.data = sample->bytes, .size = sizeof(sample->bytes), .kind = kind};
}

static inline void add_symbols(struct meta *meta)
{
	const struct symbol symbols[] = {
		{FUNCTION_AT, 0x40, "first", .is_code = true},
		{FUNCTION_AT + 0x40, 0x20, "second", .is_code = true},
		{MODULE_AT, 0x100, "ext4_sync", "ext4", .is_code = true},
		{DATA_AT, 8, "jiffies"},
	};

	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		REQUIRE(symtab_add(&meta->kernel, &symbols[i]));
	REQUIRE(meta_set_printk(meta, STRING_AT, bytes_of("Start context switch")));
}

/* Ids count from 1. */
static inline const struct format *add_event(struct meta *meta, struct abi abi, const char *system,
					     const char *name, const char *fields,
					     const char *print)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	size_t id = meta->catalog.formats.count + 1;
	struct error err;

	buffer_printf(&text, "name: %s\nID: %zu\nformat:\n" COMMON_FIELDS "%s\nprint fmt: %s\n",
		      name, id, fields, print);
	REQUIRE(!catalog_add(&meta->catalog, system, buffer_bytes(&text), abi, &err));
	return catalog_get(&meta->catalog, id);
}

/* The event's text, with "label: " before it if `labelled`. The caller frees it. */
static inline char *print_record(struct meta *meta, const struct format *format,
				 struct record record, bool labelled)
{
	AUTO(printer_free) struct printer *printer = printer_new(meta);
	CLEANUP(buffer_free) struct buffer text = {0};
	struct buffer line = {0};

	REQUIRE(printer);

	const char *label = printer_print(printer, format, &record, 0, &text);

	if (labelled && *label)
		buffer_printf(&line, "%s: ", label);
	buffer_add(&line, text.data, text.size);
	return buffer_take(&line);
}

/* What a print format makes of a sample. The caller frees it. */
static inline char *print_sample(const struct sample *sample, const char *print)
{
	CLEANUP(meta_free) struct meta meta = {0};

	add_symbols(&meta);
	return print_record(&meta,
			    add_event(&meta, sample->abi, "test", "sample", SAMPLE_FIELDS, print),
			    sample_record(sample, 1), false);
}
