#include "frames/spaces.h"

static uint64_t number(const struct format *format, const struct record *record, const char *name)
{
	return field_number(format_field(format, name), record);
}

static struct mappings *obtain(struct spaces *spaces, uint32_t tgid)
{
	return map_obtain(&spaces->by_tgid, tgid, sizeof(struct mappings));
}

static void forget(struct spaces *spaces, uint32_t tgid)
{
	struct mappings *mappings = map_remove(&spaces->by_tgid, tgid);

	if (mappings)
		mappings_free(mappings);
	free(mappings);
}

static bool note_mmap(struct spaces *spaces, uint32_t tgid, const struct format *format,
		      const struct record *record)
{
	struct mappings *mappings = obtain(spaces, tgid);
	struct mapping mapping = {
		.start = number(format, record, "start"),
		.end = number(format, record, "end"),
		.offset = number(format, record, "offset"),
		.object = number(format, record, "object"),
	};

	return mappings && mappings_add(mappings, &mapping);
}

static bool note_fork(struct spaces *spaces, uint32_t tgid, const struct format *format,
		      const struct record *record)
{
	uint32_t child_tgid = number(format, record, "child_tgid");

	if (!spaces_set_tgid(spaces, number(format, record, "child_pid"), child_tgid))
		return false;
	if (child_tgid == tgid)
		return true;
	forget(spaces, child_tgid);

	const struct mappings *parent = map_get(&spaces->by_tgid, tgid);

	if (!parent)
		return true;
	struct mappings *child = obtain(spaces, child_tgid);

	return child && mappings_copy(child, parent);
}

bool spaces_wants(const struct format *format)
{
	return !strcmp(format->system, "ktr") &&
	       (!strcmp(format->name, "mmap") || !strcmp(format->name, "fork") ||
		!strcmp(format->name, "comm"));
}

bool spaces_note(struct spaces *spaces, const struct format *format, const struct record *record)
{
	if (!spaces_wants(format))
		return true;
	uint32_t tgid = number(format, record, "tgid");

	if (!spaces_set_tgid(spaces, field_number(format->pid, record), tgid))
		return false;
	if (!strcmp(format->name, "mmap"))
		return note_mmap(spaces, tgid, format, record);
	if (!strcmp(format->name, "fork"))
		return note_fork(spaces, tgid, format, record);
	if (number(format, record, "exec"))
		forget(spaces, tgid);
	return true;
}

bool spaces_set_tgid(struct spaces *spaces, int32_t pid, int32_t tgid)
{
	void *value = (void *)(uintptr_t)(uint32_t)tgid;

	return !tgid || map_get(&spaces->tgids, (uint32_t)pid) == value ||
	       map_put(&spaces->tgids, (uint32_t)pid, value);
}

const struct mappings *spaces_find(const struct spaces *spaces, const struct meta *meta,
				   int32_t pid)
{
	uint32_t tgid = (uintptr_t)map_get(&spaces->tgids, (uint32_t)pid);

	if (!tgid) {
		const struct task_note *task = map_get(&meta->tasks, (uint32_t)pid);

		tgid = task && task->tgid ? task->tgid : pid;
	}
	return map_get(&spaces->by_tgid, tgid);
}

void spaces_free(struct spaces *spaces)
{
	map_each (slot, &spaces->by_tgid)
		mappings_free(slot->value);
	map_free_values(&spaces->by_tgid);
	map_free(&spaces->tgids);
}
