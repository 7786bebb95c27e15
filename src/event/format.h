/* An event's `format` file, parsed. It may come from any file, so nothing in it is trusted. */
#pragma once

#include "event/field.h"

#define USUAL_PID_OFFSET 4

/* Of the kernel that recorded. */
struct abi {
	bool big_endian;
	uint8_t long_size;
};

struct fields {
	struct field *items;
	size_t count;
	size_t capacity;
};

struct format {
	uint32_t id;
	struct abi abi;
	char *system;
	char *name;
	char *full_name;   /* "system:name" */
	char *text;        /* the whole file */
	const char *print; /* within `text`: what follows "print fmt: ", or "" */
	struct fields common;
	struct fields fields; /* the event's own */
	/* Within `common`; NULL if absent. */
	const struct field *pid, *flags, *preempt_count;
	struct naming *naming; /* NULL if it says nothing about who tasks are */
	/* A record of this size has its pid at USUAL_PID_OFFSET, and at most repeats some names. */
	uint32_t usual_size;
};

/* Bits of common_flags. */
enum {
	FLAG_IRQS_OFF = 0x01,
	FLAG_NEED_RESCHED = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
	FLAG_PREEMPT_RESCHED = 0x20,
	FLAG_NMI = 0x40,
	FLAG_BH_OFF = 0x80,
	FLAGS_CONTEXT = FLAG_HARDIRQ | FLAG_SOFTIRQ | FLAG_NMI,
};

struct format *format_parse(const char *system, struct bytes text, struct abi abi,
			    struct error *err);
void format_free(struct format *format);
/* Looks among the event's own fields, then the common ones. NULL if absent or `format` is NULL. */
const struct field *format_field(const struct format *format, const char *name);

/*
 * What common_flags says of where an event happened. At a uprobe, Linux 6.12 counts its preemption
 * depth down from 0, which sets that and every flag.
 */
static inline uint32_t flags_of_record(const struct format *format, const struct record *record)
{
	uint32_t flags = field_number(format->flags, record);

	return unlikely(flags & FLAG_NMI) &&
			       field_number(format->preempt_count, record) == UINT8_MAX
		       ? 0
		       : flags;
}

/* Parses the "field:" lines of any such text, header_page's too. False when out of memory. */
bool fields_parse(struct fields *fields, struct bytes text, struct abi abi);
const struct field *fields_find(const struct fields *fields, const char *name);
void fields_free(struct fields *fields);

/* In a kernel stack, ftrace writes this in place of the address of a trampoline of its own. */
#define TRAMPOLINE_MARK INT32_MAX

/* The frames in a record of ftrace:kernel_stack or ftrace:user_stack, innermost first. */
size_t format_stack_depth(const struct format *format, const struct record *record);
