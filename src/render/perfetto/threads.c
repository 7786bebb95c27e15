/*
 * Threads and processes. Perfetto knows them by their ids alone, which are used again, so all that
 * is said of one bears a time just after it was first seen.
 */
#include "render/perfetto/parts.h"

enum {
	TREE_PROCESS = 1,
	TREE_THREAD = 2,
	PROCESS_PID = 1,
	PROCESS_PARENT = 2,
	PROCESS_COMMAND = 3,
	THREAD_TID = 1,
	THREAD_NAME = 2,
	THREAD_PROCESS = 3,
	DESCRIBED_PID = 1,
	DESCRIBED_TID = 2,
};

static struct known_process *new_process(struct perfetto *perfetto, int32_t pid, uint64_t ts)
{
	struct known_process *process = arena_map_add(perfetto->arena, &perfetto->processes,
						      (uint32_t)pid, sizeof(*process));

	*process = (struct known_process){pid, .seen_at = ts};
	return process;
}

static struct known_process *process_of(struct perfetto *perfetto, int32_t pid, uint64_t ts)
{
	return map_get(&perfetto->processes, (uint32_t)pid) ?: new_process(perfetto, pid, ts);
}

static struct known_thread *new_thread(struct perfetto *perfetto, const struct track *track,
				       struct known_process *process, uint64_t ts)
{
	struct known_thread *thread =
		arena_map_add(perfetto->arena, &perfetto->threads, track->task, sizeof(*thread));

	*thread = (struct known_thread){track->pid, process, ts};
	arena_require(perfetto->arena, map_put(&perfetto->by_tid, (uint32_t)track->pid, thread));
	return thread;
}

/* Perfetto would fall back on a former thread with this id that it takes to be alive. */
static void free_tid(struct perfetto *perfetto, const struct track *track, uint64_t ts)
{
	if (!map_get(&perfetto->by_tid, (uint32_t)track->pid))
		return;
	sched_end_thread(perfetto, track->pid, ts - !!ts, track->cpu);
	map_remove(&perfetto->processes, (uint32_t)track->pid);
}

struct known_thread *thread_of_track(struct perfetto *perfetto, const struct track *track,
				     uint64_t ts)
{
	struct known_thread *thread = map_get(&perfetto->threads, track->task);

	if (likely(thread))
		return thread;
	free_tid(perfetto, track, ts);
	return new_thread(perfetto, track, process_of(perfetto, track->tgid, ts), ts);
}

struct known_thread *thread_born(struct perfetto *perfetto, const struct track_wakeup *birth)
{
	const struct track *child = birth->woken;

	if (map_get(&perfetto->threads, child->task))
		return NULL;
	struct known_process *process = thread_of_track(perfetto, birth->waker, birth->ts)->process;

	free_tid(perfetto, child, birth->ts);
	if (child->tgid == child->pid) {
		int32_t parent_pid = process->pid;

		process = new_process(perfetto, child->pid, birth->ts);
		process->parent_pid = parent_pid;
	}
	return new_thread(perfetto, child, process, birth->ts);
}

/* `tid` is 0 for a process. */
static uint64_t describe(struct perfetto *perfetto, int32_t pid, int32_t tid, uint64_t seen_at)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, seen_at + 1, PACKET_TRACK_DESCRIPTOR);

	proto_number(out, DESCRIPTOR_UUID, ++perfetto->last_uuid);
	size_t owner = proto_open(out, tid ? DESCRIPTOR_THREAD : DESCRIPTOR_PROCESS);

	proto_number(out, DESCRIBED_PID, pid);
	if (tid)
		proto_number(out, DESCRIBED_TID, tid);
	proto_close(out, owner);
	packet_close(perfetto, packet);
	return perfetto->last_uuid;
}

uint64_t thread_uuid(struct perfetto *perfetto, struct known_thread *thread)
{
	if (!thread->uuid)
		thread->uuid =
			describe(perfetto, thread->process->pid, thread->tid, thread->seen_at);
	return thread->uuid;
}

uint64_t process_uuid(struct perfetto *perfetto, int32_t pid, uint64_t ts)
{
	const struct known_thread *thread = map_get(&perfetto->by_tid, (uint32_t)pid);
	struct known_process *process = thread ? thread->process : process_of(perfetto, pid, ts);

	if (!process->uuid)
		process->uuid = describe(perfetto, process->pid, 0, process->seen_at);
	return process->uuid;
}

static void name_process(struct perfetto *perfetto, struct known_process *process, const char *name)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, process->seen_at + 1, PACKET_PROCESS_TREE);
	size_t entry = proto_open(out, TREE_PROCESS);

	proto_number(out, PROCESS_PID, process->pid);
	if (process->parent_pid)
		proto_number(out, PROCESS_PARENT, process->parent_pid);
	proto_text(out, PROCESS_COMMAND, bytes_of(name));
	proto_close(out, entry);
	packet_close(perfetto, packet);
	process->is_named = true;
}

static void name_thread(struct perfetto *perfetto, struct known_thread *thread, const char *name)
{
	struct buffer *out = &perfetto->packets;
	struct packet packet = packet_open(perfetto, thread->seen_at + 1, PACKET_PROCESS_TREE);
	size_t entry = proto_open(out, TREE_THREAD);

	proto_number(out, THREAD_TID, thread->tid);
	proto_text(out, THREAD_NAME, bytes_of(name));
	proto_number(out, THREAD_PROCESS, thread->process->pid);
	proto_close(out, entry);
	packet_close(perfetto, packet);
	thread->is_named = true;
}

/* Names come last, since a task's is not final until then. */
void threads_name(struct perfetto *perfetto, const struct track_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct track *track = list->tracks[i];
		struct known_thread *thread =
			track_is_of_thread(track) ? map_get(&perfetto->threads, track->task) : NULL;

		if (!thread || thread->is_named)
			continue;
		struct known_process *process = thread->process;

		/* Perfetto gives each process a main thread, also one that the trace does not show.
		 */
		if (!process->is_named && thread->tid != process->pid)
			name_thread(perfetto,
				    &(struct known_thread){process->pid, process, process->seen_at},
				    track->process);
		if (!process->is_named)
			name_process(perfetto, process, track->process);
		name_thread(perfetto, thread, track->name);
		packets_flush_if_full(perfetto);
	}
}
