/* Spans that a program writes to trace_marker, as Android does: "B|pid|name", then "E". */
#include "model/spans.h"

#define DEEPEST_NESTING 1024

struct open_mark {
	struct opening opening;
	const char *name;
};

struct open_marks {
	ARRAY(struct open_mark) stack;
};

struct marks {
	struct model *model;
	struct audience *audience;
	const struct field *text;
};

static void close_top(struct marks *marks, struct open_marks *open, const struct ktr_event *end)
{
	struct open_mark lone = {0};
	struct open_mark *mark =
		open->stack.count ? &open->stack.items[--open->stack.count] : &lone;
	struct ktr_span span = {
		.name = mark->name ? mark->name : arena_format(marks->model->arena, "[unknown]")};

	span_close(marks->model, marks->audience, &mark->opening, end, &span);
}

uint32_t marks_depth(const struct ktr_task *task)
{
	return task->marks ? task->marks->stack.count : 0;
}

static void abandon(struct marks *marks, struct open_marks *open)
{
	while (open && open->stack.count)
		close_top(marks, open, NULL);
}

static void on_marker(void *context, const struct ktr_event *event)
{
	struct marks *marks = context;
	struct arena *arena = marks->model->arena;
	struct bytes text = field_string(marks->text, &event->item.record);

	while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
		text.size--;
	if (!text.size || (*text.data != 'B' && *text.data != 'E') ||
	    (text.size > 1 && text.data[1] != '|'))
		return;
	if (!event->task->marks)
		event->task->marks = arena_new(arena, struct open_marks);
	struct open_marks *open = event->task->marks;
	const char *bar = text.size > 2 ? memchr(text.data + 2, '|', text.size - 2) : NULL;

	if (*text.data == 'E') {
		close_top(marks, open, event);
	} else if (bar) {
		if (open->stack.count == DEEPEST_NESTING)
			abandon(marks, open);
		struct open_mark *mark = arena_push(arena, &open->stack);

		mark->name = arena_intern(arena,
					  (struct bytes){bar + 1, text.data + text.size - bar - 1});
		span_open(&mark->opening, event);
	}
}

static void finish(void *context)
{
	struct marks *marks = context;

	array_each (task, &marks->model->tasks)
		if (*task)
			abandon(marks, (*task)->marks);
}

void marks_start(struct model *model)
{
	const struct format *format = model_format(model, "ftrace:print");
	struct marks *marks = arena_new(model->arena, struct marks);

	*marks = (struct marks){model, spans_audience(model, SPAN_MARK),
				format_field(format, "buf")};
	model_listen(model, format, on_marker, marks);
	model_at_end(model, finish, marks);
}
