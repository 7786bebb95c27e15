#include "file/text/amend.h"

#include "file/text/scan.h"

/* `name` must last. */
static struct value *obtain(struct values *values, const char *name, struct bytes text)
{
	if (!values_find(values, bytes_of(name)))
		values_add_text(values, name, TYPE_UNKNOWN, text);
	return values_find(values, bytes_of(name));
}

/* A hashed or 32-bit pointer may have only decimal digits. */
static void make_pointer(struct value *value, struct values *values)
{
	if (!value)
		return;
	struct bytes text = value->text;

	value->type = TYPE_POINTER;
	value_scan(&text, value, values);
}

/* Without "+0x0/0x40", trace-cmd's "/0x0" and " [module]". */
static void make_function(struct value *value)
{
	if (!value)
		return;
	struct bytes text = value->text;

	*value = (struct value){value->name, TYPE_STRING, scan_until(&text, " +/")};
}

/* "work struct=1f function=f ...", "work struct 1f: function f" */
static void amend_work(struct bytes text, struct values *values)
{
	struct value *misnamed = values_find(values, bytes_of("struct"));

	if (misnamed) {
		obtain(values, "work", misnamed->text);
	} else if (scan_literal(&text, "work struct ")) {
		obtain(values, "work", scan_until(&text, ": "));
		if (scan_literal(&text, ": function "))
			obtain(values, "function", text);
	}
	make_pointer(values_find(values, bytes_of("work")), values);
	/* Older kernels have no name for it. */
	if (has_prefix(values_text(values, "workqueue"), "0x"))
		make_pointer(values_find(values, bytes_of("workqueue")), values);
	make_function(values_find(values, bytes_of("function")));
}

/* "flags=D|P", or the number itself. */
static void make_timer_flags(struct value *value, bool is_from_trace_cmd)
{
	static const char letters[] = "MDPI"; /* from bit 18 on */
	struct bytes text = value->text;

	value->type = TYPE_UINT;
	/* libtraceevent 1.7 prints these three for every timer. */
	if (scan_integer(&text, &value->number) ||
	    (is_from_trace_cmd && bytes_equal(text, "D|P|I")))
		return;
	for (size_t i = 0; letters[i]; i++)
		value->number |= (uint64_t) !!memchr(text.data, letters[i], text.size) << (18 + i);
}

static void amend_timer(const struct kind *kind, struct values *values)
{
	struct value *flags = values_find(values, bytes_of("flags"));
	uint64_t expires, timeout;

	make_pointer(values_find(values, bytes_of("hrtimer")), values);
	make_pointer(values_find(values, bytes_of("timer")), values);
	make_function(values_find(values, bytes_of("function")));
	if (strcmp(kind->name, "timer_start") != 0)
		return;
	if (flags)
		make_timer_flags(flags, has_prefix(values_text(values, "timer"), "0x"));
	if (!values_find(values, bytes_of("now")) && values_number(values, "expires", &expires) &&
	    values_number(values, "timeout", &timeout))
		values_add_number(values, "now", TYPE_U64, expires - timeout);
}

/* "comm=a total-vm=9kB anon-rss=8kB file-rss:7kB shmem-rss:0kB uid=0": no key has a dash. */
static void amend_victim(struct bytes text, struct values *values)
{
	static const char *const sizes[][2] = {{" total-vm=", "total_vm"},
					       {" anon-rss=", "anon_rss"},
					       {" file-rss:", "file_rss"},
					       {" shmem-rss:", "shmem_rss"}};
	struct value *comm = values_find(values, bytes_of("comm"));
	struct bytes name;
	uint64_t kb;

	if (!comm || !scan_past(&text, " comm=", NULL))
		return;
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		if (!scan_past(&text, sizes[i][0], &name) || !scan_decimal(&text, &kb))
			return;
		if (!i)
			comm->text = name;
		if (!values_find(values, bytes_of(sizes[i][1])))
			values_add_number(values, sizes[i][1], TYPE_U64, kb);
	}
}

void amend_values(const struct kind *kind, struct bytes text, struct values *values)
{
	if (!strcmp(kind->system, "workqueue"))
		amend_work(text, values);
	else if (!strcmp(kind->system, "timer"))
		amend_timer(kind, values);
	else if (!strcmp(kind->system, "oom"))
		amend_victim(text, values);
}
