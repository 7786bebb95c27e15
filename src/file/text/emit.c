/* Where the passes part: the first learns from an event, and the second makes its record. */
#include <stdio.h>

#include "file/text/parser.h"
#include "file/text/scan.h"

static int find_buffer(struct parser *parser, struct bytes name, uint32_t *index)
{
	struct meta *meta = parser->meta;

	name.size = strnlen(name.data, MIN(name.size, sizeof(meta->buffers.items->name) - 1));
	for (*index = 0; *index < meta->buffers.count; ++*index)
		if (bytes_equal(name, meta->buffers.items[*index].name))
			return 0;
	if (*index == MAX_BUFFERS)
		return fail(parser->err, "it has more instances than the limit of %d", MAX_BUFFERS);
	struct trace_buffer *buffer = meta_buffer(meta, *index);

	if (!buffer)
		return fail_memory(parser->err);
	memcpy(buffer->name, name.data, name.size);
	return 0;
}

static bool note_task(struct meta *meta, const struct head *head)
{
	const struct task_note *known = map_get(&meta->tasks, (uint32_t)head->pid);

	if (!head->has_task || !head->pid ||
	    (known && bytes_equal(head->comm, known->comm) && known->tgid == head->tgid))
		return true;
	return meta_set_task(meta, head->pid, head->tgid, head->comm);
}

static bool place_in_time(struct parser *parser, struct head *head)
{
	struct seams *seams = &parser->seams;

	head->ts = MIN(head->ts + seams->shift, INT64_MAX);
	return seams->are_known || seams_note_line(seams, lane_of_head(head), head->ts,
						   parser->place, parser->line_number);
}

int parser_place(struct parser *parser, struct head *head)
{
	if (head->cpu >= MAX_CPUS)
		return fail(parser->err, "CPU %u is past the limit of %d CPUs", head->cpu,
			    MAX_CPUS);
	head->buffer = parser->dump.buffer;
	if (head->instance.size && find_buffer(parser, head->instance, &head->buffer))
		return -1;
	if (head->time != TIME_ABSENT && !place_in_time(parser, head))
		return fail_memory(parser->err);
	if (parser->queue.is_surveyed)
		return 0;
	parser->highest_cpu = MAX(parser->highest_cpu, head->cpu);
	parser->has_ticks |= head->time == TIME_TICKS;
	return note_task(parser->meta, head) ? 0 : fail_memory(parser->err);
}

int parser_hole(struct parser *parser, const struct head *head, uint32_t kind, uint64_t lost)
{
	parser->graph.losses++;
	free(map_remove(&parser->contexts, lane_of_head(head)));
	return queue_add_hole(&parser->queue, lane_of_head(head), kind, lost)
		       ? 0
		       : fail_memory(parser->err);
}

int parser_gap(struct parser *parser)
{
	if (pending_flush(parser))
		return -1;
	parser->graph.losses++;
	map_free_values(&parser->contexts);
	return queue_add_gap(&parser->queue) ? 0 : fail_memory(parser->err);
}

/* An entry that was recorded without its exit would never end. */
static bool has_exit(const struct parser *parser, const struct kind *entry)
{
	char name[64];

	snprintf(name, sizeof(name), "%.*sexit", (int)(strlen(entry->name) - strlen("entry")),
		 entry->name);
	return intern_find(&parser->kinds.names, bytes_of(name));
}

/* Without the flags column, a wakeup from an interrupt would pass for the interrupted task's. */
static bool infer_context(struct parser *parser, const struct kind *kind, struct head *head)
{
	uint8_t *context = map_obtain(&parser->contexts, lane_of_head(head), sizeof(*context));
	bool is_irq = kind->known && starts_with(kind->known->system, "irq");
	uint8_t flag = starts_with(kind->name, "softirq") ? FLAG_SOFTIRQ : FLAG_HARDIRQ;

	if (!context)
		return false;
	if (is_irq && ends_with(kind->name, "_entry") && has_exit(parser, kind))
		*context |= flag;
	else if (kind->known && !strcmp(kind->name, "sched_switch"))
		*context = 0;
	head->flags = *context;
	if (is_irq && ends_with(kind->name, "_exit"))
		*context &= ~flag;
	return true;
}

static bool encode(struct parser *parser, struct head head, const struct kind *kind)
{
	if (!head.has_flags && !infer_context(parser, kind, &head))
		return false;
	kind_encode(kind, &head, &parser->values, &parser->queue.payloads);
	return true;
}

enum verdict parser_emit(struct parser *parser, const struct head *head, struct kind *kind)
{
	struct queue *queue = &parser->queue;
	size_t offset = queue->payloads.size;

	if (!queue->is_surveyed) {
		if (!kind_learn(&parser->kinds, kind, &parser->values))
			return fail_memory(parser->err);
	} else if (kind->is_seen) {
		if (!encode(parser, *head, kind))
			return fail_memory(parser->err);
	} else {
		return fail(parser->err, "the file changed while it was read");
	}
	if (parser->addresses.failed ||
	    !queue_add(queue, lane_of_head(head), head->ts, kind->id, offset))
		return fail_memory(parser->err);
	return LINE_READ;
}

enum verdict parser_emit_own(struct parser *parser, const struct head *head, enum own_event event)
{
#define FRAME(n) ", (void *)REC->caller[" #n "]"
#define FRAMES                                                                                \
	"\"\\t=> %ps\\n\\t=> %ps\\n\\t=> %ps\\n\\t=> %ps\\n\\t=> %ps\\n\\t=> %ps\\n\\t=> %ps" \
	"\\n\\t=> %ps\\n\"" FRAME(0) FRAME(1) FRAME(2) FRAME(3) FRAME(4) FRAME(5) FRAME(6)    \
		FRAME(7)
	/* The system in the name keeps these apart from any event that a line can name. */
	static const struct {
		uint32_t id; /* the kernel's: trace-cmd assumes that the ids near them are unused */
		const char *full_name, *print;
	} own[] = {
		[OWN_FUNCTION] = {1, "ftrace:function",
				  "\" %ps <-- %ps\", (void *)REC->ip, (void *)REC->parent_ip"},
		[OWN_REPEATS] = {19, "ftrace:func_repeats",
				 "\" %ps <-%ps (repeats:%u delta: -%llu)\", (void *)REC->ip, "
				 "(void *)REC->parent_ip, REC->count, "
				 "(((u64)REC->top_delta_ts << 32) | REC->bottom_delta_ts)"},
		[OWN_MESSAGE] = {5, "ftrace:print", "\"%ps: %s\", (void *)REC->ip, REC->buf"},
		[OWN_PRINTK] = {6, "ftrace:bprint", "\"%ps: %s\", (void *)REC->ip, REC->fmt"},
		[OWN_KERNEL_STACK] = {4, "ftrace:kernel_stack", FRAMES},
		[OWN_USER_STACK] = {12, "ftrace:user_stack", FRAMES},
		[OWN_GRAPH_ENTRY] = {11, "ftrace:funcgraph_entry",
				     "\"--> %ps (%d)\", (void *)REC->func, REC->depth"},
		[OWN_GRAPH_EXIT] = {10, "ftrace:funcgraph_exit",
				    "\"<-- %ps (%d) (start: %llx  end: %llx)\", (void *)REC->func, "
				    "REC->depth, REC->calltime, REC->rettime"},
		[OWN_HWLAT] = {15, "ftrace:hwlat"},
		[OWN_OSNOISE] = {16, "ftrace:osnoise"},
		[OWN_TIMERLAT] = {17, "ftrace:timerlat"},
	};

	if (!own[event].full_name)
		return LINE_FOREIGN;
	struct kind *kind = kinds_get(&parser->kinds, bytes_of(own[event].full_name), parser->err);

	if (!kind)
		return LINE_FAILED;
	kind->id = own[event].id;
	kind->system = "ftrace";
	kind->name = own[event].full_name + strlen("ftrace:");
	kind->print = own[event].print;
	return parser_emit(parser, head, kind);
}
