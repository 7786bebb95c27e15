#include "model/marks.h"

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

struct bytes without_line_end(struct bytes text)
{
	while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
		text.size--;
	return text;
}

bool is_of_mark(struct bytes text)
{
	if (text.size > 2 && text.data[0] == 'B' && text.data[1] == '|')
		return memchr(text.data + 2, '|', text.size - 2);
	return text.size && text.data[0] == 'E' && (text.size == 1 || text.data[1] == '|');
}

static void on_marker(void *context, const struct ktr_event *event)
{
	struct marks *marks = context;
	struct arena *arena = marks->model->arena;
	struct bytes text = without_line_end(field_string(marks->text, &event->item.record));

	if (!is_of_mark(text))
		return;
	if (!event->task->marks)
		event->task->marks = arena_new(arena, struct open_marks);
	struct open_marks *open = event->task->marks;

	if (*text.data == 'E') {
		close_top(marks, open, event);
		return;
	}
	if (open->stack.count == DEEPEST_NESTING)
		abandon(marks, open);
	const char *name = (const char *)memchr(text.data + 2, '|', text.size - 2) + 1;
	struct open_mark *mark = arena_push(arena, &open->stack);

	mark->name = arena_intern(arena, (struct bytes){name, text.data + text.size - name});
	span_open(&mark->opening, event);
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
