#include "capture/members/changes.h"

#include <fcntl.h>
#include <sched.h>

#include "file/sink.h"
#include "tracefs/events.h"

/* For each CPU: some 5,000 births. */
#define BUFFER_SIZE (256 << 10)
#define BORN_INTO_CGROUP (1ULL << 33) /* CLONE_INTO_CGROUP */

static const char *const event_names[] = {
	[CHANGE_BIRTH] = "task:task_newtask",
	[CHANGE_RENAME] = "task:task_rename",
	[CHANGE_MOVE] = "cgroup:cgroup_attach_task",
};

bool changes_can_watch_moves(const struct tracedir *top)
{
	return tracedir_has(top, event_file(event_names[CHANGE_MOVE], "enable").path);
}

static int watch(struct changes *changes, enum change_kind kind, struct error *err)
{
	const struct tracedir *dir = changes->instance.dir;
	struct abi abi = {HOST_IS_BIG_ENDIAN, sizeof(long)};

	changes->formats[kind] =
		events_load_format(dir, event_names[kind], abi, &changes->catalog, err);
	return changes->formats[kind]
		       ? tracedir_write(dir, event_file(event_names[kind], "enable").path, "1", err)
		       : -1;
}

static int open_lanes(struct changes *changes, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct lane lane = {changes->instance.dir, .fd = -1};

	if (ring_list_cpus(lane.dir, &cpus, err) || ring_read_layout(lane.dir, &lane.layout, err))
		return -1;
	array_each (cpu, &cpus) {
		lane.cpu = *cpu;
		if (!array_add(&changes->lanes, lane))
			return fail_memory(err);
		if (lane_open(&changes->lanes.items[changes->lanes.count - 1], false, err))
			return -1;
	}
	/* It is never read, but one poll of it stands for all CPUs. */
	changes->bell = tracedir_open_file(lane.dir, "trace_pipe", O_RDONLY | O_NONBLOCK, err);
	return changes->bell < 0 ? -1 : 0;
}

int changes_open(struct changes *changes, struct journal *journal, const char *clock,
		 bool wants_renames, struct error *err)
{
	struct instance *instance = &changes->instance;

	if (instance_create(instance, journal, "_tasks", err) ||
	    instance_set(instance, "trace_clock", clock, err) ||
	    instance_configure(instance, &(struct ids){0}, BUFFER_SIZE, err) ||
	    (tracedir_has(instance->dir, "buffer_percent") &&
	     instance_set(instance, "buffer_percent", "0", err)) ||
	    watch(changes, CHANGE_BIRTH, err) ||
	    (wants_renames && watch(changes, CHANGE_RENAME, err)) ||
	    (changes->hierarchy->exists && watch(changes, CHANGE_MOVE, err)) ||
	    open_lanes(changes, err))
		return error_context(err, "cannot watch for tasks that join or move");
	return tracedir_write(instance->dir, "tracing_on", "1", err);
}

static bool add_change(struct changes *changes, const struct record *record)
{
	const struct format *format =
		record_is_event(record) ? catalog_get(&changes->catalog, record->kind) : NULL;
	struct change change = {record->ts, changes->count++};

	if (!format && record_is_event(record))
		return true;
	while (change.kind < CHANGE_LOSS && (!format || changes->formats[change.kind] != format))
		change.kind++;
	if (!format)
		return array_add(&changes->read, change);
	if (change.kind == CHANGE_MOVE &&
	    field_number(format_field(format, "dst_root"), record) != changes->hierarchy->id)
		return true;
	uint64_t flags = field_number(format_field(format, "clone_flags"), record);
	struct bytes text = field_string(
		format_field(format, change.kind == CHANGE_MOVE ? "dst_path" : "newcomm"), record);

	/* Some kernels do not say who was renamed. It is the renamer, or one of its threads. */
	change.task = (uint32_t)field_number(format_field(format, "pid") ?: format->pid, record);
	change.parent = (uint32_t)field_number(format->pid, record);
	change.is_thread = flags & CLONE_THREAD;
	change.is_born_elsewhere = flags & BORN_INTO_CGROUP;
	if (!array_reserve(&changes->read, changes->read.count + 1) ||
	    (change.kind != CHANGE_BIRTH &&
	     !(change.text = strndup(text.size ? text.data : "", text.size))))
		return false;
	changes->read.items[changes->read.count++] = change;
	return true;
}

static int by_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->ts, b->ts) ?: COMPARE(a->order, b->order);
}

int changes_read(struct changes *changes, uint64_t until, struct error *err)
{
	array_each (lane, &changes->lanes) {
		for (enum lane_state state = LANE_HAS_MORE; state == LANE_HAS_MORE;) {
			state = lane_read(lane, &changes->batch, BUFFER_SIZE / 4, until, err);
			if (state == LANE_FAILED)
				return -1;
			array_each (record, &changes->batch.records)
				if (!add_change(changes, record))
					return fail_memory(err);
		}
	}
	array_sort(&changes->read, by_time);
	return 0;
}

void changes_drop(struct changes *changes, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free(changes->read.items[i].text);
	changes->read.count -= count;
	memmove(changes->read.items, changes->read.items + count,
		changes->read.count * sizeof(*changes->read.items));
}

void changes_close(struct changes *changes)
{
	close_at(&changes->bell);
	array_each (lane, &changes->lanes)
		lane_close(lane);
	changes_drop(changes, changes->read.count);
	array_free(&changes->lanes);
	array_free(&changes->read);
	batch_free(&changes->batch);
	catalog_free(&changes->catalog);
	instance_close(&changes->instance);
}
