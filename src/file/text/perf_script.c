#include "file/text/lines.h"
#include "file/text/parser.h"
#include "file/text/scan.h"

/* Threads' names have 15 bytes, but other tools write this text too. */
#define LONGEST_COMM 32
#define MODIFIERS "ukhIGHpPSDWebRX"
#define INLINED " (inlined)"
#define LOWEST_KERNEL_ADDRESS 0xff00000000000000ULL

/* "  make  12/13 [001]  5.000100:  250000 cpu-clock: ", of which the CPU and period may be absent.
 */
struct event_line {
	struct head head;
	uint64_t period;
	bool has_period;
	struct bytes event; /* without its colon */
	struct bytes rest;
};

/* A thread that has been reaped is -1, and here 0. */
static bool scan_task_id(struct bytes *text, int32_t *id)
{
	uint64_t value = 0;

	if (!scan_literal(text, "-1") && (!scan_decimal(text, &value) || value > INT32_MAX))
		return false;
	*id = value;
	return true;
}

static bool scan_ids_and_time(struct bytes *text, struct head *head)
{
	uint64_t cpu;

	if (!scan_task_id(text, &head->pid))
		return false;
	if (scan_literal(text, "/")) {
		head->tgid = head->pid;
		if (!scan_task_id(text, &head->pid))
			return false;
	}
	if (!scan_blanks(text))
		return false;
	if (scan_literal(text, "[-01]")) {
		scan_blanks(text);
	} else if (scan_literal(text, "[")) {
		if (!scan_decimal(text, &cpu) || !scan_literal(text, "]") || !scan_blanks(text))
			return false;
		head->cpu = MIN(cpu, MAX_CPUS);
		head->has_cpu = true;
	}
	/* The letters of -F +misc. */
	while (is_one_of(scan_peek(*text), "KUHGgMESp"))
		scan_take(text, 1);
	scan_blanks(text);

	const char *time = text->data;

	head->time = TIME_NANOSECONDS;
	return scan_scaled(text, NS_PER_S, &head->ts) && memchr(time, '.', text->data - time) &&
	       scan_literal(text, ":") && scan_blanks(text);
}

static bool scan_event(struct bytes text, struct event_line *line)
{
	struct bytes rest = text;

	if (!scan_ids_and_time(&rest, &line->head))
		return false;
	text = rest;
	line->has_period = scan_decimal(&rest, &line->period) && scan_blanks(&rest);
	line->rest = line->has_period ? rest : text;
	line->event = scan_until(&line->rest, " \t");
	scan_blanks(&line->rest);
	return has_prefix(line->event, "PERF_RECORD_") ||
	       (scan_suffix(&line->event, ":") && line->event.size);
}

/* A name may hold blanks and digits, so it ends at the first place from which the rest matches. */
static bool scan_line(struct bytes text, struct event_line *line)
{
	scan_blanks(&text);
	for (size_t at = 1; at <= MIN(text.size - !!text.size, LONGEST_COMM); at++) {
		if (!is_blank(text.data[at]) || is_blank(text.data[at - 1]))
			continue;
		struct bytes rest = text;

		*line = (struct event_line){{.comm = scan_take(&rest, at)}};
		scan_blanks(&rest);
		if (scan_event(rest, line))
			return true;
	}
	return false;
}

/* A task's name can make one of ftrace's lines look like this, and perf's ":-1" does the reverse.
 */
bool is_perf_script_line(struct bytes text)
{
	struct event_line line;
	struct head head;

	return scan_line(text, &line) &&
	       (bytes_equal(line.head.comm, ":-1") || !head_scan(&text, &head));
}

/* Takes " (/usr/lib/libc.so.6)" or " ([kernel.kallsyms])" off the end. */
static struct bytes take_object(struct bytes *text)
{
	for (size_t at = has_suffix(*text, ")") ? text->size - 1 : 0; at--;) {
		if (text->data[at] != '(' || !is_one_of(text->data[at + 1], "/[") ||
		    (at && !is_blank(text->data[at - 1])))
			continue;
		struct bytes object = {text->data + at + 1, text->size - at - 2};

		*text = trimmed((struct bytes){text->data, at});
		return object;
	}
	return bytes_of("");
}

/* "" for the kernel proper. */
static struct bytes module_of(struct bytes object)
{
	const char *slash = memrchr(object.data, '/', object.size);

	scan_take(&object, slash ? slash + 1 - object.data : 0);
	scan_literal(&object, "[");
	if (has_prefix(object, "kernel.") || has_prefix(object, "vmlinux") ||
	    has_prefix(object, "unknown]"))
		return bytes_of("");
	return scan_until(&object, ".]");
}

/* "4005d0 main+0x1a (/bin/ls)". Only the address is sure to be there. */
static bool parse_frame(struct bytes text, struct named_frame *frame, uint64_t *address)
{
	scan_blanks(&text);
	if (!scan_hex(&text, address) || (text.size && !scan_blanks(&text)))
		return false;
	*frame = (struct named_frame){.object = take_object(&text)};
	frame->name = text;
	frame->is_kernel = *address >= LOWEST_KERNEL_ADDRESS ||
			   bytes_equal(frame->object, "[kernel.kallsyms]");
	if (frame->is_kernel)
		frame->object = module_of(frame->object);
	else if (bytes_equal(frame->object, "[unknown]"))
		frame->object.size = 0;
	const char *plus = memrchr(text.data, '+', text.size);
	struct bytes offset = {plus, plus ? text.data + text.size - plus : 0};

	if (scan_literal(&offset, "+0x") && scan_hex(&offset, &frame->offset) && !offset.size)
		frame->name.size = plus - text.data;
	if (!frame->name.size || bytes_equal(frame->name, "[unknown]")) {
		frame->name.size = 0;
		frame->offset = *address;
	}
	return true;
}

/* Their lines name no object. It is that of `host`, which may be NULL, if that has their address.
 */
static bool add_inlined(struct perf_script *script, const struct named_frame *host,
			uint64_t host_address)
{
	struct bytes lines = buffer_bytes(&script->inlined), line;
	struct named_frame frame;
	uint64_t address;

	while (bytes_next_line(&lines, &line) && parse_frame(line, &frame, &address)) {
		if (host && address == host_address)
			frame.object = host->object;
		if (!add_named_frame(&script->namer, &script->stack, &frame))
			return false;
	}
	script->inlined.size = 0;
	return !script->inlined.failed;
}

static enum verdict read_frame(struct parser *parser, struct bytes text)
{
	struct perf_script *script = &parser->script;
	bool is_inlined = scan_suffix(&text, INLINED);
	struct named_frame frame;
	uint64_t address;

	if (!parse_frame(text, &frame, &address))
		return LINE_FOREIGN;
	if (!is_inlined)
		return add_inlined(script, &frame, address) &&
				       add_named_frame(&script->namer, &script->stack, &frame)
			       ? LINE_READ
			       : fail_memory(parser->err);
	if (script->inlined.size < MAX_LINE_SIZE) {
		buffer_add(&script->inlined, text.data, text.size);
		buffer_add_char(&script->inlined, '\n');
	}
	return LINE_READ;
}

/* -F +srcline puts "  main.c:12" or "  libc.so.6[2724a]" under a frame. */
static bool is_source_line(struct bytes text)
{
	scan_suffix(&text, INLINED);
	return scan_blanks(&text) && text.size &&
	       (has_suffix(text, "]") ||
		(is_digit(text.data[text.size - 1]) && memchr(text.data, ':', text.size)));
}

/* Moves the one record that the outbox holds to the queue. */
static int pass_on(struct parser *parser)
{
	struct perf_script *script = &parser->script;
	struct queue *queue = &parser->queue;
	size_t offset = queue->payloads.size;

	if (script->outbox.failed)
		return fail_memory(parser->err);
	struct batch *batch = &script->outbox.by_cpu.items[script->at.cpu].batch;
	struct record record = batch->records.items[0];

	if (queue->is_surveyed)
		buffer_add(&queue->payloads, record.data, record.size);
	batch_clear(batch);
	return queue_add(queue, map_pair(script->buffer, script->at.cpu), script->at.ts,
			 record.kind, offset)
		       ? 0
		       : fail_memory(parser->err);
}

int perf_script_flush(struct parser *parser)
{
	struct perf_script *script = &parser->script;
	const struct taken_stack *stack = &script->stack;
	struct outbox *outbox = &script->outbox;

	if (!script->is_open)
		return 0;
	script->is_open = false;
	if (!add_inlined(script, NULL, 0))
		return fail_memory(parser->err);
	if (!script->is_sample && !stack->kernel_depth && !stack->user.depth)
		return 0;
	size_t slot = outbox_reserve(outbox, &script->at);

	if (script->is_sample)
		outbox_fill_sample(outbox, slot, &script->at, stack, script->period,
				   counter_is_clock(script->profile.text) ? script->period : 0);
	else
		outbox_fill_stack(outbox, slot, &script->at, stack, script->cause);
	return pass_on(parser);
}

static int begin_script(struct parser *parser)
{
	CLEANUP(ids_free) struct ids unused = {0};
	struct perf_script *script = &parser->script;
	struct meta *meta = script->namer.meta = parser->meta;

	script->is_seen = true;
	script->buffer = meta->buffers.count;

	struct trace_buffer *buffer = meta_buffer(meta, script->buffer);

	if (!buffer || !meta_set(meta, META_RECORDER, bytes_of(PERF_RECORDER)))
		return fail_memory(parser->err);
	strcpy(buffer->name, STACKS_BUFFER);
	return outbox_declare(&script->outbox, meta, SIDE_OF_STACKS | SIDE_BIT(SIDE_COMM), &unused,
			      parser->err);
}

/* The metadata has a thread's first name, and events tell of the later ones. */
static int note_name(struct parser *parser, const struct head *head)
{
	struct perf_script *script = &parser->script;
	const char *old = map_get(&script->names, (uint32_t)head->pid);

	/* perf makes up ":1234" for a thread that it has no name for. */
	if (!head->pid || (old && bytes_equal(head->comm, old)) ||
	    (head->comm.size > 1 && *head->comm.data == ':' &&
	     is_one_of(head->comm.data[1], "-0123456789")))
		return 0;
	const char *name = intern(&script->namer.strings, head->comm);

	if (!name || !map_put(&script->names, (uint32_t)head->pid, (void *)name) ||
	    (!old && !meta_set_task(parser->meta, head->pid, head->tgid, head->comm)))
		return fail_memory(parser->err);
	if (!old)
		return 0;
	outbox_add_comm(&script->outbox, &script->at, name, false);
	return pass_on(parser);
}

/* The stack that follows needs the event's id, and its context. */
static enum verdict await_stack(struct parser *parser, size_t offset, enum verdict verdict)
{
	struct perf_script *script = &parser->script;
	const struct buffer *payloads = &parser->queue.payloads;
	struct common_fields common = {0};

	if (payloads->size >= offset + sizeof(common))
		memcpy(&common, payloads->data + offset, sizeof(common));
	script->cause = le16toh(common.type);
	script->at.flags = common.flags;
	script->is_open = verdict == LINE_READ;
	return verdict;
}

/* For a thread that has been reaped, or one in a pid namespace, only the event has the right id. */
static void take_id_from_switch(struct event_line *line)
{
	struct bytes text = line->rest, before;
	uint64_t pid;

	if (!scan_past(&text, " prev_pid=", NULL)) {
		const char *colon = scan_past(&text, " ==> ", &before)
					    ? memrchr(before.data, ':', before.size)
					    : NULL;

		text = colon ? (struct bytes){colon + 1, before.data + before.size - colon - 1}
			     : bytes_of("");
	}
	if (scan_decimal(&text, &pid) && pid <= INT32_MAX)
		line->head.pid = pid;
}

static enum verdict read_tracepoint(struct parser *parser, const struct event_line *line,
				    struct bytes system, struct bytes name)
{
	struct kind *kind = kinds_get(&parser->kinds, name, parser->err);
	size_t offset = parser->queue.payloads.size;
	struct bytes text = {line->rest.data, MIN(line->rest.size, MAX_EVENT_TEXT - 1)};

	if (!kind)
		return LINE_FAILED;
	if (!kind->is_seen && !kind->known &&
	    !(kind->system = intern(&parser->kinds.names, system)))
		return fail_memory(parser->err);
	parser->script.has_tracepoints = true;
	parser->script.lacks_event_cpus |= !line->head.has_cpu;
	parser->shortened += text.size < line->rest.size && !parser->queue.is_surveyed;
	parser->values.count = 0;
	return await_stack(parser, offset, body_read_tracepoint(parser, &line->head, name, text));
}

static enum verdict read_other_counter(struct parser *parser, const struct event_line *line,
				       const char *counter)
{
	const char *name = TEXT("perf:%s", counter_event_name(counter).text);
	struct kind *kind = kinds_get(&parser->kinds, bytes_of(name), parser->err);
	size_t offset = parser->queue.payloads.size;

	if (!kind)
		return LINE_FAILED;
	if (!kind->is_seen) {
		kind->system = "perf";
		kind->name += strlen("perf:");
	}
	parser->script.has_other_counters = true;
	parser->values.count = 0;
	values_add_number(&parser->values, "period", TYPE_U64, parser->script.period);
	return await_stack(parser, offset, parser_emit(parser, &line->head, kind));
}

static enum verdict read_sample(struct parser *parser, const struct event_line *line)
{
	struct perf_script *script = &parser->script;
	struct counter_name name = counter_name(line->event);
	enum verdict verdict = LINE_READ;

	if (!line->has_period && counter_rank(name.text))
		strcpy(name.text, COUNTED_SAMPLES);
	if (!parser->queue.is_surveyed &&
	    (!*script->profile.text ||
	     counter_rank(name.text) > counter_rank(script->profile.text))) {
		script->has_changed_profile |= *script->profile.text;
		script->profile = name;
	}
	script->period = line->has_period ? line->period : 1;
	script->is_open = script->is_sample = !strcmp(name.text, script->profile.text);
	if (!script->is_sample)
		verdict = read_other_counter(parser, line, name.text);
	return verdict == LINE_READ && line->rest.size ? read_frame(parser, line->rest) : verdict;
}

/* Of the lines of --show-task-events and the like, only a loss matters. */
static enum verdict read_own_record(struct parser *parser, struct event_line *line)
{
	uint64_t lost;

	if (!bytes_equal(line->event, "PERF_RECORD_LOST") || !scan_literal(&line->rest, "lost ") ||
	    !scan_decimal(&line->rest, &lost))
		return LINE_READ;
	if (parser_place(parser, &line->head))
		return LINE_FAILED;
	if (!parser->script.has_tracepoints)
		line->head.buffer = parser->script.buffer;
	return parser_hole(parser, &line->head, RECORD_LOSS, lost);
}

/* "sched:sched_switch", but not "cycles:ppp". */
static bool split_tracepoint(struct bytes event, struct bytes *system, struct bytes *name)
{
	*system = scan_until(&event, ":/");
	*name = scan_literal(&event, ":") ? scan_word(&event) : bytes_of("");
	for (size_t i = 0; i < name->size; i++)
		if (!is_one_of(name->data[i], MODIFIERS))
			return system->size;
	return false;
}

static enum verdict read_event_line(struct parser *parser, struct event_line *line)
{
	struct perf_script *script = &parser->script;
	struct head *head = &line->head;
	struct bytes system, name;
	bool is_tracepoint = split_tracepoint(line->event, &system, &name);

	if (has_prefix(line->event, "PERF_RECORD_"))
		return read_own_record(parser, line);
	if (is_tracepoint && bytes_equal(name, "sched_switch"))
		take_id_from_switch(line);
	if (parser_place(parser, head))
		return LINE_FAILED;
	script->lacks_cpus |= !head->has_cpu;
	script->at = (struct occasion){head->ts, head->cpu, head->pid, head->tgid};
	script->is_sample = false;
	empty_stack(&script->stack);
	if (note_name(parser, head))
		return LINE_FAILED;
	return is_tracepoint ? read_tracepoint(parser, line, system, name)
			     : read_sample(parser, line);
}

enum verdict perf_script_read(struct parser *parser, struct bytes text)
{
	struct perf_script *script = &parser->script;
	struct event_line line;

	if (!script->is_seen) {
		if (parser->queue.events || parser->queue.is_surveyed || !is_perf_script_line(text))
			return LINE_FOREIGN;
		if (begin_script(parser))
			return LINE_FAILED;
	}
	if (!scan_line(text, &line)) {
		enum verdict verdict = script->is_open ? read_frame(parser, text) : LINE_FOREIGN;

		return verdict == LINE_FOREIGN && script->is_open && is_source_line(text)
			       ? LINE_READ
			       : verdict;
	}
	if (perf_script_flush(parser))
		return LINE_FAILED;
	enum verdict verdict = read_event_line(parser, &line);

	return verdict == LINE_FOREIGN ? parser_note_garbled(parser, &line.head, text) : verdict;
}

void perf_script_free(struct perf_script *script)
{
	outbox_free(&script->outbox);
	frame_namer_free(&script->namer);
	map_free(&script->names);
	buffer_free(&script->inlined);
}
