#include "file/meta.h"

#include <inttypes.h>
#include <stdio.h>

static const char *keep(struct meta *meta, const char *text)
{
	return intern(&meta->strings, bytes_of(text ? text : ""));
}

bool meta_set(struct meta *meta, const char *key, struct bytes value)
{
	struct property added = {keep(meta, key), intern(&meta->strings, value)};

	if (!added.key || !added.value)
		return false;
	array_each (property, &meta->properties) {
		if (property->key == added.key) {
			*property = added;
			return true;
		}
	}
	return array_add(&meta->properties, added);
}

bool meta_set_number(struct meta *meta, const char *key, uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, value);
	return meta_set(meta, key, bytes_of(digits));
}

const char *meta_get(const struct meta *meta, const char *key)
{
	array_each (property, &meta->properties)
		if (!strcmp(property->key, key))
			return property->value;
	return NULL;
}

uint64_t meta_get_number(const struct meta *meta, const char *key)
{
	const char *value = meta_get(meta, key);

	return value ? strtoull(value, NULL, 10) : 0;
}

/* With room for a name of that size. NULL when out of memory. */
static struct task_note *obtain_task(struct meta *meta, int32_t pid, size_t comm_size)
{
	struct task_note *old = map_get(&meta->tasks, (uint32_t)pid);

	if (old && strlen(old->comm) >= comm_size)
		return old;
	struct task_note *task =
		calloc(1, MAX(sizeof(*task), offsetof(struct task_note, comm) + comm_size + 1));

	if (!task || !map_put(&meta->tasks, (uint32_t)pid, task)) {
		free(task);
		return NULL;
	}
	if (old)
		memcpy(task, old, offsetof(struct task_note, comm));
	free(old);
	return task;
}

bool meta_set_task(struct meta *meta, int32_t pid, int32_t tgid, struct bytes comm)
{
	comm.size = bytes_equal(comm, "<...>") ? 0 : MIN(comm.size, COMM_SIZE - 1);
	struct task_note *task = obtain_task(meta, pid, comm.size);

	if (!task)
		return false;
	task->stated_at = meta->now;
	if (tgid)
		task->tgid = tgid;
	if (comm.size)
		bytes_copy(task->comm, comm.size + 1, comm);
	return true;
}

void meta_set_task_bits(struct meta *meta, int32_t pid, uint64_t bits)
{
	struct task_note *task = map_get(&meta->tasks, (uint32_t)pid);

	if (task && (bits == 32 || (bits == 64 && !task->bits)))
		task->bits = bits;
}

bool meta_set_lane_stats(struct meta *meta, uint32_t buffer, uint32_t cpu, struct lane_stats stats)
{
	struct lane_stats *kept =
		map_obtain(&meta->lane_stats, map_pair(buffer, cpu), sizeof(*kept));

	if (kept)
		*kept = stats;
	return kept;
}

bool meta_set_probe(struct meta *meta, uint32_t event_id, const struct probe_note *probe)
{
	struct probe_note copy = *probe;

	copy.function = keep(meta, probe->function);
	copy.object = keep(meta, probe->object);
	copy.file = keep(meta, probe->file);
	if (!copy.function || !copy.object || !copy.file)
		return false;
	struct probe_note *kept = map_obtain(&meta->probes, event_id, sizeof(*kept));

	if (kept)
		*kept = copy;
	return kept;
}

bool meta_set_cost(struct meta *meta, uint32_t event_id, struct event_cost cost)
{
	struct event_cost *kept = map_obtain(&meta->costs, event_id, sizeof(*kept));

	if (kept)
		*kept = cost;
	return kept;
}

bool meta_set_own(struct meta *meta, int32_t process)
{
	return map_put(&meta->own, (uint32_t)process, meta);
}

bool meta_set_printk(struct meta *meta, uint64_t address, struct bytes text)
{
	const char *kept = intern(&meta->strings, text);

	return kept && map_put(&meta->printk, address, (void *)kept);
}

struct trace_buffer *meta_buffer(struct meta *meta, uint32_t index)
{
	return index < MAX_BUFFERS ? array_at(&meta->buffers, index) : NULL;
}

const char *meta_clock(const struct meta *meta)
{
	return meta->buffers.count ? meta->buffers.items[0].clock : "";
}

bool clock_is_nanoseconds(const char *clock)
{
	static const char *const counting[] = {"counter", "uptime", "x86-tsc", "ppc-tb", "ticks"};

	for (size_t i = 0; i < COUNT_OF(counting); i++)
		if (!strcmp(clock, counting[i]))
			return false;
	return true;
}

static void forget_tasks(struct meta *meta, uint64_t oldest)
{
	CLEANUP(ids_free) struct ids stale = {0};

	map_each (slot, &meta->tasks) {
		struct task_note *task = slot->value;

		if (!task->stated_at)
			task->stated_at = meta->now;
		if (task->stated_at + 2 * RESTATE_AFTER_NS < oldest &&
		    !array_add(&stale, slot->key))
			break;
	}
	array_each (pid, &stale)
		free(map_remove(&meta->tasks, *pid));
}

static void forget_objects(struct meta *meta, uint64_t oldest)
{
	CLEANUP(ids_free) struct ids retired = {0};

	map_each (slot, &meta->objects) {
		const struct object_note *object = slot->value;

		if (object->retired_at && object->retired_at < oldest &&
		    !array_add(&retired, slot->key))
			break;
	}
	array_each (id, &retired)
		meta_remove_object(meta, *id);
}

void meta_forget(struct meta *meta, uint64_t now, uint64_t oldest)
{
	meta->now = now;
	if (now < meta->swept_at + NS_PER_S)
		return;
	meta->swept_at = now;
	forget_tasks(meta, oldest);
	forget_objects(meta, oldest);
	meta_forget_processes(meta, oldest);
	pauses_forget(&meta->pauses, oldest);
}

void meta_settle(struct meta *meta)
{
	symtab_settle(&meta->kernel);
	map_each (slot, &meta->objects) {
		struct object_note *object = slot->value;

		symtab_settle(&object->symbols);
		symtab_settle(&object->nameless);
	}
}

void meta_free(struct meta *meta)
{
	array_each (buffer, &meta->buffers) {
		ids_free(&buffer->pids);
		ids_free(&buffer->cpus);
		ids_free(&buffer->enabled);
		ids_free(&buffer->filtered);
	}
	array_free(&meta->buffers);
	array_free(&meta->properties);
	array_free(&meta->pauses);
	catalog_free(&meta->catalog);
	map_free_values(&meta->lane_stats);
	map_free_values(&meta->tasks);
	map_free_values(&meta->probes);
	map_free(&meta->printk);
	map_free_values(&meta->costs);
	map_free(&meta->own);
	meta_free_processes(meta);
	meta_free_objects(meta);
	symtab_free(&meta->kernel);
	intern_free(&meta->strings);
	meta->abi = (struct abi){0};
}
