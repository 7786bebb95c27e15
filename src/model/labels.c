#include "model/labels.h"

struct labels {
	struct model *model;
	struct map *bindings;      /* by event id */
	struct map *texts, *parts; /* from interned parts to their label, and back */
	struct map *inherited;     /* by process: the cgroup of its parent at its birth */
	const struct field *new_process;
};

struct binding {
	bool is_bound;
	const struct field *fields[MOST_LABEL_FIELDS];
};

/* Without the scheduler's events, only this one tells whose child a process is. */
static void on_fork(void *context, const struct ktr_event *event)
{
	struct labels *labels = context;
	int32_t child = (int32_t)number_in(event, labels->new_process);
	const char *cgroup = cgroup_of_task(labels->model, event->task);

	if (cgroup && child != event->task->tgid)
		arena_require(labels->model->arena,
			      map_put(labels->inherited, (uint32_t)child, (void *)cgroup));
}

void labels_start(struct model *model)
{
	struct arena *arena = model->arena;
	const struct format *fork = model_format(model, "ktr:fork");

	if (!model->options.by.field_count && !model->options.by.has_parts)
		return;
	model->labels = arena_new(arena, struct labels);
	*model->labels = (struct labels){model,
					 arena_map(arena),
					 arena_map(arena),
					 arena_map(arena),
					 arena_map(arena),
					 format_field(fork, "child_tgid")};
	if (model->options.by.has_cgroup)
		model_listen(model, fork, on_fork, model->labels);
}

const char *cgroup_of_task(const struct model *model, const struct ktr_task *task)
{
	/* A process that was gone before the recorder could look was where its parent is. */
	for (; task && task->pid; task = task->parent) {
		int32_t process = task->tgid ? task->tgid : task->pid;
		const struct cgroup_stay *stay = meta_cgroup_at(model->meta, process, model->now);
		const char *inherited =
			model->labels ? map_get(model->labels->inherited, (uint32_t)process) : NULL;

		if (stay)
			return *stay->path ? stay->path : NULL;
		if (inherited)
			return inherited;
	}
	return NULL;
}

struct label label_parts(const struct model *model, const char *label)
{
	const struct label *parts = model->options.by.has_parts
					    ? map_get(model->labels->parts, (uintptr_t)label)
					    : NULL;

	return parts ? *parts : (struct label){{label}};
}

static const char *label_of(struct model *model, const struct label *parts)
{
	struct labels *labels = model->labels;
	struct arena *arena = model->arena;

	if (!model->options.by.has_parts)
		return parts->fields[0];
	const char *key = arena_intern(arena, (struct bytes){(const char *)parts, sizeof(*parts)});
	char *text = map_get(labels->texts, (uintptr_t)key);

	if (text)
		return text;
	const char *first = parts->fields[0] ? parts->fields[0] : "";
	size_t size = strlen(first) + 1;

	text = memcpy(arena_map_add(arena, labels->texts, (uintptr_t)key, size), first, size);
	arena_require(arena, map_put(labels->parts, (uintptr_t)text, (void *)key));
	return text;
}

const char *label_with_fields(const char *label, const struct ktr_event *event)
{
	struct model *model = event->model;
	const struct label_keys *by = &model->options.by;

	if (!by->field_count)
		return label;
	struct binding *binding = arena_map_at(model->arena, model->labels->bindings,
					       event->item.record.kind, sizeof(*binding));
	struct label parts = label_parts(model, label);
	bool has_grown = false;

	for (size_t i = 0; i < by->field_count; i++) {
		if (!binding->is_bound)
			binding->fields[i] = format_field(event->item.format, by->fields[i]);
		if (binding->fields[i] && !parts.fields[i]) {
			parts.fields[i] = text_in(event, binding->fields[i]);
			has_grown = true;
		}
	}
	binding->is_bound = true;
	return has_grown ? label_of(model, &parts) : label;
}

const char *label_with_object(struct model *model, const char *label, const char *object)
{
	if (!model->options.by.has_object)
		return label;
	if (!model->options.by.has_parts)
		return object;
	struct label parts = label_parts(model, label);

	parts.object = object;
	return label_of(model, &parts);
}

const char *label_with_cgroup(struct model *model, const char *label, const struct ktr_task *task)
{
	if (!model->options.by.has_cgroup)
		return label;
	struct label parts = label_parts(model, label);

	/* An empty one keeps a later cgroup from standing in for an unknown one. */
	if (!parts.cgroup)
		parts.cgroup =
			cgroup_of_task(model, task) ?: arena_intern(model->arena, bytes_of(""));
	return label_of(model, &parts);
}
