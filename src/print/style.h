/* How one kind of event is printed. The kernel prints some with code, not by their print format. */
#pragma once

#include "frames/frames.h"
#include "print/template.h"
#include "print/traceevent/client.h"

#define STYLE_FIELDS 4

struct style;

/* Appends the text, and returns what stands before it. */
typedef const char *style_printer(const struct style *style, struct scope *scope,
				  struct buffer *out);

struct style {
	const struct format *format;
	style_printer *print;
	const struct field *fields[STYLE_FIELDS];        /* those that `print` needs */
	const struct field *arguments, *caller, *result; /* of a call; each may be NULL */
	struct print_template compiled;
	const struct node *open_flags; /* their table, for openat on kernels that name them */
	bool marks_hex;                /* a system call's numbers have "0x" */
	struct frames *frames;         /* NULL unless it is one of ktr's stacks */
	struct traceevent *plugins;    /* NULL unless they have a part in its text */
	enum traceevent_use plugins_use;
	style_printer *print_alone; /* for where they fail */
};

/* Each sets `print` and `fields`, if the event is one of its own. */
bool style_for_ftrace(struct style *style);
bool style_for_sample(struct style *style);
bool style_for_syscall(struct style *style, struct constants *constants);
/* These need `compiled`. */
bool style_for_stack(struct style *style, struct meta *meta);
bool style_for_probe(struct style *style);
/* Once it has `print`. `is_usable` is false if that shows only raw fields. */
void style_offer_to_plugins(struct style *style, struct traceevent *plugins, bool is_usable);

/* The text of trace_printk(), from its format and the arguments that vbin_printf() packed. */
void print_packed(const char *format, struct bytes arguments, struct scope *scope,
		  struct buffer *out);
