/* /proc knows the tasks that are alive. The kernel's small caches may know those that are gone. */
#include "capture/names/task_names.h"

#include <pthread.h>
#include <stdio.h>

#include "base/io.h"
#include "capture/tasks.h"

/* Known tasks are looked up again, for they may be renamed; but only so many in one flush. */
#define MAX_SECOND_LOOKS 256

struct task_names {
	const struct tracedir *top;
	bool trust_proc, wants_bits, relies_on_events;
	pthread_mutex_t lock;
	struct map noted;
	struct map unnamed; /* the kernel caches a name only when the task is switched out */
	struct map stored;  /* pid to struct task_facts */
	uint64_t now, swept_at;
};

struct task_names *task_names_new(const struct tracedir *top, bool trust_proc, bool wants_bits)
{
	struct task_names *names = calloc(1, sizeof(*names));

	if (names) {
		names->top = top;
		names->trust_proc = trust_proc;
		names->wants_bits = wants_bits;
		pthread_mutex_init(&names->lock, NULL);
	}
	return names;
}

void task_names_free(struct task_names *names)
{
	if (!names)
		return;
	pthread_mutex_destroy(&names->lock);
	map_free(&names->noted);
	map_free(&names->unnamed);
	map_free_values(&names->stored);
	free(names);
}

void task_names_rely_on_events(struct task_names *names, bool relies)
{
	/* No event says that an exec has changed the size of a word. */
	names->relies_on_events = relies && !names->wants_bits;
}

bool task_names_note(struct task_names *names, const uint64_t *pids, size_t count)
{
	bool ok = true;

	pthread_mutex_lock(&names->lock);
	for (size_t i = 0; ok && i < count; i++)
		ok = !pids[i] || pids[i] > INT32_MAX || map_put(&names->noted, pids[i], names);
	pthread_mutex_unlock(&names->lock);
	return ok;
}

/* Fills the gaps in `found` from saved_cmdlines or saved_tgids, whose lines are "PID VALUE". */
static void ask_cache(const struct tracedir *top, bool for_tgids, const struct map *found)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct error ignored;

	tracedir_read(top, for_tgids ? "saved_tgids" : "saved_cmdlines", &text, &ignored);
	buffer_text(&text);
	struct bytes rest = buffer_bytes(&text);

	for (struct bytes line; bytes_next_line(&rest, &line);) {
		char *value;
		struct task_facts *task = map_get(found, strtoul(line.data, &value, 10));

		if (!task || value >= line.data + line.size || *value++ != ' ')
			continue;
		if (for_tgids && !task->tgid)
			task->tgid = (int32_t)strtol(value, NULL, 10);
		if (!for_tgids && !*task->comm && !starts_with(value, "<...>"))
			snprintf(task->comm, sizeof(task->comm), "%.*s",
				 (int)(line.data + line.size - value), value);
	}
}

static bool is_fresh(const struct task_names *names, const struct task_facts *stored)
{
	return names->relies_on_events && names->now < stored->stated_at + RESTATE_AFTER_NS;
}

static bool look_up(struct task_names *names, const struct map *pids, struct map *found)
{
	bool lacks_comm = false, lacks_tgid = false;
	size_t second_looks = 0;

	map_each (slot, pids) {
		const struct task_facts *stored = map_get(&names->stored, slot->key);
		struct task_facts *task = map_obtain(found, slot->key, sizeof(*task));

		if (!task)
			return false;
		if (stored && *stored->comm &&
		    (is_fresh(names, stored) || ++second_looks > MAX_SECOND_LOOKS)) {
			*task = *stored;
			continue;
		}
		if (names->trust_proc)
			task_describe((pid_t)slot->key, task);
		if (names->trust_proc && names->wants_bits)
			task->bits = task_bits((pid_t)slot->key);
		lacks_comm |= !*task->comm;
		lacks_tgid |= !task->tgid && !(stored && stored->tgid);
	}
	if (lacks_comm)
		ask_cache(names->top, false, found);
	if (lacks_tgid)
		ask_cache(names->top, true, found);
	return true;
}

static bool store(struct task_names *names, int32_t pid, const struct task_facts *task,
		  struct meta *news)
{
	struct task_facts *stored = map_obtain(&names->stored, pid, sizeof(*stored));

	if (!stored)
		return false;
	bool new_comm = *task->comm && strcmp(task->comm, stored->comm) != 0;
	bool new_tgid = task->tgid && task->tgid != stored->tgid;
	bool new_bits = task->bits && task->bits != stored->bits;

	if (new_comm)
		memcpy(stored->comm, task->comm, sizeof(stored->comm));
	if (new_tgid)
		stored->tgid = task->tgid;
	if (new_bits)
		stored->bits = task->bits;
	if (!new_comm && !new_tgid && !new_bits &&
	    names->now < stored->stated_at + RESTATE_AFTER_NS)
		return true;
	stored->stated_at = names->now;
	if (!*stored->comm && !stored->tgid)
		return true;
	if (!meta_set_task(news, pid, stored->tgid, bytes_of(stored->comm)))
		return false;
	meta_set_task_bits(news, pid, stored->bits);
	return true;
}

/* A task in use is stated again and again, so one that has not been is dead or asleep. */
static void forget_unused(struct task_names *names)
{
	CLEANUP(ids_free) struct ids unused = {0};

	if (names->now < names->swept_at + NS_PER_S)
		return;
	names->swept_at = names->now;
	map_each (slot, &names->stored) {
		const struct task_facts *task = slot->value;

		if (task->stated_at + 2 * RESTATE_AFTER_NS < names->now &&
		    !array_add(&unused, slot->key))
			break;
	}
	array_each (pid, &unused)
		free(map_remove(&names->stored, *pid));
}

int task_names_flush(struct task_names *names, struct meta *news, struct error *err)
{
	CLEANUP(map_free_values) struct map found = {0};
	CLEANUP(map_free) struct map again = names->unnamed;

	names->unnamed = (struct map){0};
	pthread_mutex_lock(&names->lock);
	CLEANUP(map_free) struct map noted = names->noted;

	names->noted = (struct map){0};
	pthread_mutex_unlock(&names->lock);

	names->now = monotonic_ns();
	if (!look_up(names, &noted, &found) || !look_up(names, &again, &found))
		return fail_memory(err);
	map_each (slot, &found) {
		const struct task_facts *task = slot->value;
		bool tries_again = !*task->comm && map_get(&noted, slot->key);

		if (!store(names, (int32_t)slot->key, task, news) ||
		    (tries_again && !map_put(&names->unnamed, slot->key, names)))
			return fail_memory(err);
	}
	forget_unused(names);
	return 0;
}
