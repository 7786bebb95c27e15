/* Folded stacks: "main;work;read 12". Each line becomes a sample that stands for so many. */
#include <inttypes.h>

#include "base/escape.h"
#include "file/readers.h"
#include "file/text/head.h"
#include "file/text/lines.h"
#include "file/text/named_frames.h"
#include "file/text/perf_script.h"
#include "file/text/scan.h"

#define LINES_TO_TELL 50
#define TASK_NAME "all"
#define TASK_PID 1
#define SHOWN_SIZE 100

struct folded {
	struct import *import;
	struct lines lines;
	struct frame_namer namer;
	struct outbox outbox;
	struct buffer name;
	struct taken_stack stack;
	uint64_t bad_count, first_bad;
	struct buffer first_bad_text;
	bool has_rounded, has_two_counts;
};

static struct bytes take_last_word(struct bytes *line)
{
	size_t size = 0;

	while (size < line->size && !is_blank(line->data[line->size - 1 - size]))
		size++;
	struct bytes word = {line->data + line->size - size, size};

	*line = trimmed((struct bytes){line->data, line->size - size});
	return word;
}

/* Leaves the stack in `line`. Some profilers write a count with a fraction. */
static bool take_count(struct bytes *line, uint64_t *count, bool *is_rounded)
{
	struct bytes word = take_last_word(line);

	if (!line->size || !scan_decimal(&word, count))
		return false;
	if (scan_literal(&word, "."))
		*count += is_one_of(scan_peek(word), "56789") && *count < UINT64_MAX;
	for (; is_digit(scan_peek(word)); scan_take(&word, 1))
		*is_rounded |= *word.data != '0';
	return !word.size;
}

static bool is_event(struct bytes line)
{
	struct bytes rest = line;
	struct head head;

	return head_scan(&rest, &head) || is_perf_script_line(line);
}

/* A title, or a shell's prompt, may come first. Without any semicolon, prose could pass too. */
bool is_folded(int fd, uint64_t size)
{
	CLEANUP(lines_free) struct lines lines = {.fd = fd, .size = size};
	size_t stacks = 0, words = 0, others = 0;
	struct error ignored;
	struct bytes line;

	for (size_t i = 0; i < LINES_TO_TELL && lines_next(&lines, &line, &ignored) > 0; i++) {
		uint64_t count;
		bool is_rounded = false;

		if (is_event(line))
			return false;
		if (*line.data == '#')
			continue;
		if (!take_count(&line, &count, &is_rounded))
			others++;
		else if (memchr(line.data, ';', line.size))
			stacks++;
		else
			words += !memchr(line.data, ' ', line.size) && !has_suffix(line, ":");
	}
	return stacks ? stacks + words > others : words && !others;
}

/* Undoes the "\x3b" of ktr's own export. */
static struct bytes unescape(struct buffer *room, struct bytes name)
{
	struct bytes before;

	room->size = 0;
	while (scan_past(&name, "\\x3b", &before)) {
		buffer_add(room, before.data, before.size);
		buffer_add_char(room, ';');
	}
	buffer_add(room, name.data, name.size);
	return buffer_bytes(room);
}

/* A suffix marks code of the kernel, and of a JIT compiler, inlined or not. */
static bool add_frame(struct folded *folded, struct bytes name)
{
	struct named_frame frame = {.object = bytes_of(""),
				    .is_kernel = scan_suffix(&name, "_[k]")};

	(void)(scan_suffix(&name, "_[j]") || scan_suffix(&name, "_[i]"));
	frame.name = name.size ? unescape(&folded->name, name) : bytes_of("[unknown]");
	return !folded->name.failed && add_named_frame(&folded->namer, &folded->stack, &frame);
}

static bool add_sample(struct folded *folded, struct bytes stack, uint64_t count)
{
	struct occasion at = {1, .pid = TASK_PID, .tgid = TASK_PID};

	empty_stack(&folded->stack);
	for (bool has_more = true; has_more;) {
		const char *semicolon = memrchr(stack.data, ';', stack.size);
		size_t start = semicolon ? semicolon + 1 - stack.data : 0;

		if (!add_frame(folded,
			       trimmed((struct bytes){stack.data + start, stack.size - start})))
			return false;
		has_more = semicolon;
		stack.size = start - has_more;
	}
	outbox_fill_sample(&folded->outbox, outbox_reserve(&folded->outbox, &at), &at,
			   &folded->stack, count, 0);
	return true;
}

static bool read_line(struct folded *folded, struct bytes line)
{
	struct bytes stack = line;
	uint64_t count, other;

	if (*line.data == '#')
		return true;
	if (!take_count(&stack, &count, &folded->has_rounded)) {
		if (!folded->bad_count++) {
			folded->first_bad = folded->lines.number;
			escape_for_terminal(&folded->first_bad_text,
					    (struct bytes){line.data, MIN(line.size, SHOWN_SIZE)});
		}
		return true;
	}
	line = stack;
	folded->has_two_counts &= take_count(&line, &other, &(bool){false});
	return !count || add_sample(folded, stack, count);
}

static int declare(struct folded *folded, struct error *err)
{
	struct meta *meta = &folded->import->draft.meta;
	struct trace_buffer *buffer = meta_buffer(meta, 0);

	if (!buffer || !meta_set(meta, META_PROFILE_EVENT, bytes_of(COUNTED_SAMPLES)) ||
	    !meta_set_task(meta, TASK_PID, TASK_PID, bytes_of(TASK_NAME)))
		return fail_memory(err);
	if (outbox_declare(&folded->outbox, meta, SIDE_BIT(SIDE_SAMPLE), &buffer->enabled, err))
		return -1;
	return sink_meta(folded->import->sink, meta, err);
}

static void folded_free(struct folded *folded)
{
	lines_free(&folded->lines);
	frame_namer_free(&folded->namer);
	outbox_free(&folded->outbox);
	buffer_free(&folded->name);
	buffer_free(&folded->first_bad_text);
}

static int conclude(struct folded *folded, struct error *err)
{
	struct source *draft = &folded->import->draft;

	if (folded->has_two_counts)
		return fail(err, "its stacks have two counts each, as difffolded.pl writes them\n"
				 "Compare the two profiles themselves: ktr diff OLD NEW");
	strcpy(draft->kind, "folded stacks");
	if (folded->bad_count)
		source_fault(draft,
			     "%s line%s no stack with a count; the first is line %" PRIu64 ": %s",
			     show_count(folded->bad_count).text,
			     folded->bad_count == 1 ? " is" : "s are", folded->first_bad,
			     buffer_text(&folded->first_bad_text));
	if (folded->has_rounded)
		source_remark(draft, "its counts have fractions, and are rounded");
	outbox_set_aside(&folded->outbox, true);
	return outbox_send_aside(&folded->outbox, folded->import->sink, err);
}

int folded_import(struct import *import, struct error *err)
{
	CLEANUP(folded_free)
	struct folded folded = {import,
				{.fd = import->fd, .size = import->size},
				{&import->draft.meta},
				.has_two_counts = true};
	struct bytes line;
	int got;

	if (declare(&folded, err))
		return -1;
	while ((got = lines_next(&folded.lines, &line, err)) > 0) {
		if (!read_line(&folded, line))
			return fail_memory(err);
		if (outbox_send_full(&folded.outbox, 0, import->sink, err))
			return -1;
	}
	return got ? -1 : conclude(&folded, err);
}
