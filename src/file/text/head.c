#include "file/text/head.h"

#include "base/units.h"
#include "event/format.h"
#include "file/text/scan.h"

#define GRAPH_TASK_WIDTH 32
#define FURTHEST_PID 512
#define DELAY_MARKS "+!#*@$"

static uint8_t flag_of(char letter, const char *letters, const uint8_t *flags)
{
	const char *at = strchr(letters, letter);

	return at ? flags[at - letters] : 0;
}

static uint8_t depth_of(char letter)
{
	uint64_t depth = 0;

	scan_hex(&(struct bytes){&letter, 1}, &depth);
	return depth;
}

static bool scan_flags(struct bytes *text, struct head *head)
{
	static const uint8_t off[] = {FLAG_IRQS_OFF, FLAG_BH_OFF, FLAG_IRQS_OFF | FLAG_BH_OFF};
	static const uint8_t resched[] = {FLAG_NEED_RESCHED, FLAG_PREEMPT_RESCHED,
					  FLAG_NEED_RESCHED | FLAG_PREEMPT_RESCHED};
	static const uint8_t context[] = {FLAG_SOFTIRQ, FLAG_HARDIRQ, FLAG_HARDIRQ | FLAG_SOFTIRQ,
					  FLAG_NMI, FLAG_NMI | FLAG_HARDIRQ};
	const char *at = text->data;
	size_t size = 0;

	while (size < text->size && (at[size] == '.' || is_word_char(at[size])))
		size++;
	if (size < 3 || size > 8 || !is_one_of(at[0], ".dDbX"))
		return false;
	/* Real-time kernels with lazy preemption have two more columns. */
	size_t lazy = size > 5, migrate = 4 + 2 * lazy;

	head->flags = flag_of(at[0], "dbD", off) | flag_of(at[1], "npN", resched) |
		      flag_of(at[2 + lazy], "shHzZ", context);
	head->preempt_count = (size > 3 ? depth_of(at[3 + lazy]) : 0) |
			      (size > migrate ? depth_of(at[migrate]) << 4 : 0);
	head->has_flags = true;
	scan_take(text, size);
	return true;
}

static bool scan_id(struct bytes *text, int32_t *id)
{
	uint64_t value;

	if (!scan_decimal(text, &value) || value > INT32_MAX)
		return false;
	*id = value;
	return true;
}

static bool scan_cpu(struct bytes *text, struct head *head)
{
	int32_t cpu;

	if (!scan_id(text, &cpu))
		return false;
	head->cpu = cpu;
	head->has_cpu = true;
	return true;
}

/* "(  123)", or "(-----)" if it is unknown. */
static bool scan_tgid(struct bytes *text, struct head *head)
{
	if (!scan_literal(text, "("))
		return true;
	scan_blanks(text);
	if (!scan_id(text, &head->tgid))
		while (scan_literal(text, "-"))
			;
	if (!scan_literal(text, ")"))
		return false;
	scan_blanks(text);
	return true;
}

/* Seconds, the latency format's microseconds, or the bare count of a clock that has no unit. */
static bool scan_time(struct bytes *text, struct head *head)
{
	struct bytes rest = *text;

	if (!scan_decimal(&rest, &head->ts))
		return false;
	head->time = TIME_NANOSECONDS;
	if (scan_peek(rest) == '.')
		return scan_scaled(text, NS_PER_S, &head->ts);
	if (scan_literal(&rest, "us")) {
		if (!scan_scaled(text, NS_PER_US, &head->ts))
			return false;
		if (is_one_of(scan_peek(rest), " " DELAY_MARKS))
			scan_take(&rest, 1);
	} else {
		head->time = TIME_TICKS;
	}
	*text = rest;
	return head->ts < INT64_MAX;
}

/* Returns the width of the name's column in this layout, or 0 if the text is no head. */
static size_t scan_from_pid(struct bytes *text, struct head *head)
{
	if (!scan_id(text, &head->pid) || !scan_blanks(text) || !scan_tgid(text, head))
		return 0;
	bool is_latency = !scan_literal(text, "[");

	if (!scan_cpu(text, head))
		return 0;
	if (is_latency) {
		if (!scan_flags(text, head))
			return 0;
	} else {
		if (!scan_literal(text, "]"))
			return 0;
		scan_blanks(text);
		scan_flags(text, head);
	}
	scan_blanks(text);
	if (!scan_time(text, head) || !scan_literal(text, ":"))
		return 0;
	return is_latency ? LATENCY_COMM_WIDTH : COMM_WIDTH;
}

/*
 * A prefix lies outside the name's column, which tells it from a name like "sshd: root". One that
 * is no instance's comes from some log.
 */
static void split_name(struct bytes text, size_t width, struct head *head)
{
	scan_blanks(&text);
	head->comm = text;
	head->is_overlong = text.size > width;
	if (!head->is_overlong)
		return;
	struct bytes rest = text, first = scan_until(&rest, " ");
	struct bytes column = {text.data + text.size - width - 1, width + 1};

	if (rest.size > width && scan_suffix(&first, ":") && trimmed(rest).size <= width + 1) {
		head->instance = first;
		head->comm = rest;
	} else if (width == LATENCY_COMM_WIDTH ? scan_past(&column, " ", NULL)
					       : is_blank(column.data[1])) {
		head->comm = (struct bytes){column.data + (width == COMM_WIDTH),
					    column.size - (width == COMM_WIDTH)};
	}
	scan_blanks(&head->comm);
}

static bool scan_spaced(struct bytes *text, typeof(scan_hex) *scan, uint64_t *value)
{
	return scan_blanks(text) && scan(text, value);
}

/* " 295   0 37 00000005 00000001 [02bcf060] 0.043ms (+0.002ms): " */
static bool scan_verbose_columns(struct bytes *text, struct head *head)
{
	uint64_t flags, depth, index;
	struct bytes since_start;

	if (!scan_blanks(text) || !scan_id(text, &head->pid) || !scan_blanks(text) ||
	    !scan_cpu(text, head) || !scan_spaced(text, scan_decimal, &flags) ||
	    !scan_spaced(text, scan_hex, &depth) || !scan_spaced(text, scan_hex, &index) ||
	    !scan_literal(text, " [") || !scan_hex(text, &head->ts) || !scan_literal(text, "] ") ||
	    !scan_past(text, "):", &since_start))
		return false;
	head->flags = flags;
	head->preempt_count = depth;
	head->has_flags = true;
	head->time = has_suffix(since_start, "ms") ? TIME_NANOSECONDS : TIME_TICKS;
	if (head->ts >= INT64_MAX / NS_PER_US)
		return head->time == TIME_TICKS && head->ts < INT64_MAX;
	head->ts *= head->time == TIME_TICKS ? 1 : NS_PER_US;
	return true;
}

/* The latency format with the option verbose, in which no dash follows the name. */
static bool scan_verbose_head(struct bytes *line, struct head *head)
{
	struct bytes text = *line;

	scan_blanks(&text);
	if (!memchr(text.data, '[', text.size))
		return false;
	for (size_t at = 1; at < MIN(text.size, COMM_WIDTH + 1); at++) {
		struct bytes rest = text;
		struct head tried = {.comm = scan_take(&rest, at), .has_task = true};

		if (scan_verbose_columns(&rest, &tried)) {
			scan_literal(&rest, " ");
			*line = rest;
			*head = tried;
			return true;
		}
	}
	return false;
}

bool head_scan(struct bytes *line, struct head *head)
{
	struct bytes text = *line;
	bool found = false;

	scan_blanks(&text);
	/* A name may itself look like a head, so the last one that fits a name's length wins. */
	for (size_t at = 0; at < MIN(text.size, found ? COMM_WIDTH : FURTHEST_PID); at++) {
		if (text.data[at] != '-')
			continue;
		struct bytes rest = {text.data + at + 1, text.size - at - 1};
		struct head tried = {.has_task = true};
		size_t width = scan_from_pid(&rest, &tried);

		if (!width)
			continue;
		split_name((struct bytes){text.data, at}, width, &tried);
		scan_literal(&rest, " ");
		*line = rest;
		*head = tried;
		found = true;
	}
	return found || scan_verbose_head(line, head);
}

bool head_scan_pstore(struct bytes *line, struct head *head)
{
	struct bytes text = *line;
	uint64_t address;

	*head = (struct head){.time = TIME_TICKS};
	if (!scan_literal(&text, "CPU:") || !scan_cpu(&text, head) ||
	    !scan_literal(&text, " ts:") || !scan_decimal(&text, &head->ts) ||
	    head->ts >= INT64_MAX || !scan_spaced(&text, scan_hex, &address) ||
	    !scan_spaced(&text, scan_hex, &address))
		return false;
	*line = trimmed(text);
	return true;
}

bool head_parse_task(struct bytes text, struct head *head)
{
	text = trimmed(text);
	const char *dash = memrchr(text.data, '-', text.size);

	if (!dash)
		return false;
	struct bytes comm = scan_take(&text, dash - text.data);
	int32_t pid;

	if (!scan_literal(&text, "-") || !scan_id(&text, &pid) || text.size)
		return false;
	head->comm = comm;
	head->pid = pid;
	head->has_task = true;
	return true;
}

static bool scan_bar(struct bytes *text)
{
	scan_blanks(text);
	return scan_literal(text, "|");
}

static bool scan_graph_cpu(struct bytes *text, struct head *head)
{
	scan_blanks(text);
	return scan_cpu(text, head) && scan_literal(text, ")");
}

static bool scan_graph_time(struct bytes *text, struct head *head)
{
	scan_blanks(text);
	struct bytes rest = *text;

	/* The latency tracers' relative time. Only the CPU after it tells it from a duration. */
	if (scan_scaled(&rest, NS_PER_US, &head->ts) && scan_literal(&rest, " us")) {
		head->time = TIME_NANOSECONDS;
		if (!scan_bar(&rest))
			return false;
		*text = rest;
		return scan_graph_cpu(&rest, &(struct head){0});
	}
	return scan_time(text, head) && scan_bar(text);
}

static bool scan_graph_task(struct bytes *text, struct head *head)
{
	for (size_t at = 0; at < MIN(text->size, GRAPH_TASK_WIDTH); at++) {
		if (text->data[at] == '|' &&
		    head_parse_task((struct bytes){text->data, at}, head)) {
			scan_take(text, at + 1);
			return true;
		}
	}
	return false;
}

static bool scan_graph_flags(struct bytes *text, struct head *head)
{
	scan_blanks(text);
	return scan_flags(text, head) && scan_bar(text);
}

void head_scan_duration(struct bytes *text, struct graph_columns *columns)
{
	struct bytes rest = *text;

	scan_blanks(&rest);
	if (is_one_of(scan_peek(rest), DELAY_MARKS))
		scan_take(&rest, 1);
	scan_blanks(&rest);
	bool is_timed = scan_scaled(&rest, NS_PER_US, &columns->duration);
	bool has_column = (!is_timed || scan_literal(&rest, " us")) && scan_bar(&rest);

	if (has_column) {
		*text = rest;
		columns->has_any = true;
		columns->has_duration = is_timed;
		columns->has_bar = true;
		columns->lacks_margin = !scan_literal(text, "  ");
	}
	const char *indentation = text->data;
	size_t width = scan_blanks(text);

	columns->depth = width / 2;
	columns->is_indented = true;
	columns->has_tabs = memchr(indentation, '\t', width);
}

void head_scan_graph(struct bytes *line, struct head *head, struct graph_columns *columns)
{
	static bool (*const scanners[])(struct bytes *, struct head *) = {
		scan_graph_time, scan_graph_cpu, scan_graph_task, scan_graph_flags};

	for (size_t i = 0; i < COUNT_OF(scanners); i++) {
		struct bytes rest = *line;
		struct head tried = *head;

		if (scanners[i](&rest, &tried)) {
			*line = rest;
			*head = tried;
			columns->has_any = true;
		}
	}
	head_scan_duration(line, columns);
}
