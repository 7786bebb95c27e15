#include "model/marks.h"

#include <ctype.h>
#include <math.h>

#include "model/spans.h"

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
	return task->thread->marks ? task->thread->marks->stack.count : 0;
}

struct bytes without_line_end(struct bytes text)
{
	while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
		text.size--;
	return text;
}

/* Takes the next field off `rest`. Its `data` is NULL after the last. */
static struct bytes next_field(struct bytes *rest)
{
	const char *bar = rest->size ? memchr(rest->data, '|', rest->size) : NULL;
	struct bytes field = {rest->data, bar ? (size_t)(bar - rest->data) : rest->size};

	*rest = bar ? (struct bytes){bar + 1, rest->size - field.size - 1} : (struct bytes){0};
	return field;
}

static bool read_number(struct bytes field, double *value)
{
	char text[40], *end;

	if (!field.size || field.size >= sizeof(text))
		return false;
	bytes_copy(text, sizeof(text), field);
	*value = strtod(text, &end);
	return end == text + field.size && isfinite(*value);
}

/* OpenHarmony adds a level with tags, as "I38", and Chrome its arguments, which may be none. */
static bool follows_name(struct bytes field)
{
	if (!field.size || memchr(field.data, '=', field.size))
		return true;
	size_t end = 1;

	while (end < field.size && isdigit((uint8_t)field.data[end]))
		end++;
	return end == field.size && end > 2 && *field.data && strchr("DICM", *field.data);
}

struct marker marker_parse(struct bytes text)
{
	struct bytes letter = next_field(&text), pid = next_field(&text), name = next_field(&text);
	struct marker marker = {letter.size == 1 ? *letter.data : '\0', .name = name};
	double number;

	if (marker.letter == 'E')
		return marker;
	if (!marker.letter || !strchr("BCSF", marker.letter) || !name.data)
		return (struct marker){0};
	if (read_number(pid, &number) && number >= 0 && number <= INT32_MAX)
		marker.pid = (int32_t)number;
	/* A name may have bars in it. */
	while (text.data) {
		struct bytes field = marker.number = next_field(&text);

		if (marker.letter == 'B' ? follows_name(field) : read_number(field, &marker.value))
			return marker;
		marker.name.size += 1 + field.size;
	}
	return marker.letter == 'B' ? marker : (struct marker){0};
}

static void on_marker(void *context, const struct ktr_event *event)
{
	struct marks *marks = context;
	struct arena *arena = marks->model->arena;
	struct marker marker =
		marker_parse(without_line_end(field_string(marks->text, &event->item.record)));

	if (marker.letter != 'B' && marker.letter != 'E')
		return;
	if (!event->task->thread->marks)
		event->task->thread->marks =
			thread_new(event->model, event->task, struct open_marks);
	if (marker.letter == 'E') {
		close_top(marks, event->task->thread->marks, event);
		return;
	}
	struct open_mark *mark = arena_push(arena, &event->task->thread->marks->stack);

	mark->name = arena_intern(arena, marker.name);
	span_open_own(&mark->opening, event);
}

static void retire(void *context, struct ktr_task *task)
{
	struct marks *marks = context;
	struct open_marks *open = task->thread->marks;

	if (!open)
		return;
	while (open->stack.count)
		close_top(marks, open, NULL);
	arena_drop(marks->model->arena, &open->stack);
}

void marks_start(struct model *model)
{
	const struct format *format = model_format(model, "ftrace:print");
	struct marks *marks = arena_new(model->arena, struct marks);

	*marks = (struct marks){model, spans_audience(model, SPAN_MARK),
				format_field(format, "buf")};
	model_listen(model, format, on_marker, marks);
	model_at_retirement(model, retire, marks);
}
