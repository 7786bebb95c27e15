#include "model/descriptors/connections.h"
#include "model/recorded.h"

void descriptors_alias(struct descriptors *descriptors, const void *key, const void *same)
{
	struct model *model = descriptors->model;

	if (!model->aliases)
		model->aliases = arena_map(model->arena);
	arena_require(model->arena, map_put(model->aliases, (uintptr_t)key, (void *)same));
}

bool descriptors_were_asked_for(const struct meta *meta)
{
	return catalog_find(&meta->catalog, "ktr:descriptor") || needed_probe(meta, "open_path") ||
	       needed_probe(meta, "accept_socket");
}

/* Whether a descriptor may have changed in an event that is not there. */
static bool is_thinned(const struct model *model)
{
	static const char *const changes[] = {"syscalls:sys_enter_close", "syscalls:sys_exit_dup3",
					      "syscalls:sys_exit_fcntl*", "task:task_newtask",
					      "sched:sched_process_exec"};
	const struct format *close = model_format(model, changes[0]);

	for (size_t i = 0; i < COUNT_OF(changes); i++)
		if (!trace_has(model, changes[i], false))
			return true;
	array_each (buffer, &model->meta->buffers)
		if ((close && ids_contain(&buffer->filtered, close->id)) ||
		    (buffer->cpus.count &&
		     buffer->cpus.count < meta_get_number(model->meta, META_CPUS)))
			return true;
	return false;
}

void descriptors_start(struct model *model)
{
	if (model->descriptors)
		return;
	struct arena *arena = model->arena;
	struct descriptors *descriptors = model->descriptors = arena_new(arena, struct descriptors);

	*descriptors = (struct descriptors){model, arena_format(arena, UNKNOWN_FILE),
					    arena_map(arena), arena_map(arena)};
	descriptors->gaps.is_thinned = is_thinned(model);
	descriptors->all_in_doubt_at = descriptors->gaps.is_thinned ? UINT64_MAX : 0;
	tables_start(descriptors);
	file_calls_start(descriptors);
	snapshots_start(descriptors);
	connections_start(descriptors);
	tcp_events_start(descriptors->connections);
	drops_start(descriptors->connections);
}

void descriptors_listen_for_traffic(struct model *model, traffic_handler *handle, void *context)
{
	descriptors_start(model);
	*arena_push(model->arena, &model->descriptors->connections->listeners) =
		(struct traffic_listener){handle, context};
}

void descriptors_keep_subjects(struct model *model)
{
	descriptors_start(model);
	model->descriptors->keeps_subjects = true;
}

const char *descriptors_take_subject(struct model *model)
{
	return take(model->descriptors->subject);
}

const struct ktr_descriptor_gaps *descriptors_gaps(const struct model *model)
{
	static const struct ktr_descriptor_gaps none;

	return model->descriptors ? &model->descriptors->gaps : &none;
}
