/* print-stacks FILE: every stack of a trace as a line of JSON, with all that is known of it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "file/source.h"
#include "frames/frames.h"

static void add_text(struct buffer *line, const char *key, const char *text)
{
	buffer_printf(line, ", \"%s\": ", key);
	escape_for_json(line, bytes_of(text));
}

static void add_frame(struct buffer *line, const struct meta *meta, const struct frame *frame)
{
	const struct object_note *object = map_get(&meta->objects, frame->object);

	buffer_printf(line, "{\"address\": %" PRIu64 ", \"line\": %u, \"is_kernel\": %d",
		      frame->address, frame->line, frame->is_kernel);
	add_text(line, "name", frame->name);
	add_text(line, "object", frame->object_name);
	add_text(line, "build_id", object ? object->build_id : "");
	add_text(line, "file", frame->file);
	buffer_add_char(line, '}');
}

static void print_stack(const struct meta *meta, const struct format *format,
			const struct record *record, const struct stack *stack)
{
	const struct format *cause = catalog_get(&meta->catalog, stack->cause);
	CLEANUP(buffer_free) struct buffer line = {0};

	buffer_printf(&line,
		      "{\"pid\": %d, \"tgid\": %d, \"is_cut\": %d, \"period\": %" PRIu64
		      ", \"cpu_ns\": %" PRIu64,
		      (int)field_number(format->pid, record), stack->tgid, stack->is_cut,
		      stack->period, stack->cpu_ns);
	buffer_printf(&line, ", \"ts_ns\": %" PRIu64, record->ts);
	add_text(&line, "event", format->full_name);
	add_text(&line, "cause", cause ? cause->full_name : "");
	buffer_add_text(&line, ", \"frames\": [");
	for (uint32_t i = stack->depth; i--;) {
		add_frame(&line, meta, stack->frames[i]);
		buffer_add_text(&line, i ? ", " : "");
	}
	printf("%s]}\n", buffer_text(&line));
}

static int print_stacks(const char *path, struct error *err)
{
	AUTO(source_close) struct source *source = source_open(path, SOURCE_REWINDABLE, err);
	AUTO(frames_free) struct frames *frames = source ? frames_new(&source->meta) : NULL;
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t horizon;
	int result = -1;

	while (frames && (result = source_next(source, &batch, &horizon, err)) > 0) {
		array_each (record, &batch.records) {
			const struct format *format =
				catalog_get(&source->meta.catalog, record->kind);
			struct stack stack = {0};

			if (format && !frames_read(frames, format, record, &stack))
				return fail_memory(err);
			if (stack.origin != STACK_NONE)
				print_stack(&source->meta, format, record, &stack);
		}
	}
	return result;
}

int main(int argc, char **argv)
{
	struct error err = {.message = "usage: print-stacks FILE"};

	if (argc == 2 && !print_stacks(argv[1], &err))
		return 0;
	fprintf(stderr, "%s\n", err.message);
	return 1;
}
