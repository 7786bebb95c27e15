#include "capture/members/pid_list.h"

#include "capture/tasks.h"

/* PID_MAX_LIMIT, which no task can have. */
#define NOBODY "4194304"

int pid_list_read(const struct pid_list *list, struct ids *threads, struct error *err)
{
	CLEANUP(strings_free) struct strings words = {0};

	if (!list->is_begun)
		return 0;
	if (tracedir_read_words(list->instance->dir, list->file, &words, err))
		return -1;
	array_each (word, &words) {
		uint32_t id = (uint32_t)strtoul(*word, NULL, 10);

		if (id && !array_add(threads, id))
			return fail_memory(err);
	}
	return 0;
}

int pid_list_add(struct pid_list *list, const char *ids, struct error *err)
{
	if (list->is_begun ? tracedir_append(list->instance->dir, list->file, ids, err)
			   : instance_add(list->instance, list->file, ids, err))
		return -1;
	list->is_begun = true;
	return 0;
}

static bool list_threads(const struct ids *processes, struct map *owners)
{
	array_each (process, processes) {
		CLEANUP(ids_free) struct ids threads = {0};

		if (process_list_threads((pid_t)*process, &threads) && errno == ENOMEM)
			return false;
		array_each (thread, &threads)
			if (!map_put(owners, *thread, process))
				return false;
	}
	return true;
}

int pid_list_complete(struct pid_list *list, const struct ids *processes, struct map *lacking,
		      struct error *err)
{
	CLEANUP(map_free) struct map owners = {0};
	CLEANUP(ids_free) struct ids listed = {0};
	CLEANUP(buffer_free) struct buffer text = {0};

	if (!list_threads(processes, &owners))
		return fail_memory(err);
	if (pid_list_read(list, &listed, err))
		return -1;
	array_each (thread, &listed)
		map_remove(&owners, *thread);
	map_each (slot, &owners) {
		/* The id of one that is gone would stay in the list, for a stranger to get. */
		if (!task_exists((pid_t)slot->key))
			continue;
		buffer_printf(&text, "%u ", (uint32_t)slot->key);
		if (!map_put(lacking, *(const uint32_t *)slot->value, list))
			return fail_memory(err);
	}
	if (text.failed)
		return fail_memory(err);
	return text.size ? pid_list_add(list, buffer_text(&text), err) : 0;
}

/* Older kernels take only ids that could exist. The guard sleeps until tracing is over. */
int pid_list_shut(struct pid_list *list, struct error *err)
{
	return pid_list_add(list, NOBODY, err)
		       ? pid_list_add(list, TEXT("%d", journal_guard(list->instance->journal)), err)
		       : 0;
}
