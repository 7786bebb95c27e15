#include "base/sorted.h"
#include "file/meta.h"

static struct process_note *obtain(struct meta *meta, int32_t process, uint64_t ts)
{
	struct process_note *note = map_obtain(&meta->processes, (uint32_t)process, sizeof(*note));

	if (note && ts > note->ended_at)
		note->ended_at = 0;
	return note;
}

bool meta_set_cgroup(struct meta *meta, int32_t process, uint64_t since, const char *path)
{
	struct process_note *note = obtain(meta, process, since);
	struct cgroup_stay stay = {since, intern(&meta->strings, bytes_of(path))};

	if (!note || !stay.path)
		return false;
	size_t count = note->cgroups.count;

	if (!count || note->cgroups.items[count - 1].since < since)
		return array_add(&note->cgroups, stay);
	if (note->cgroups.items[count - 1].since == since)
		note->cgroups.items[count - 1] = stay;
	return true;
}

bool meta_set_join(struct meta *meta, int32_t process, struct join join)
{
	struct process_note *note = obtain(meta, process, join.at);

	if (!note)
		return false;
	if (note->joins.count && note->joins.items[note->joins.count - 1].at >= join.at)
		return true;
	return array_add(&note->joins, join);
}

bool meta_set_process_end(struct meta *meta, int32_t process, uint64_t ts)
{
	struct process_note *note = obtain(meta, process, 0);

	if (note)
		note->ended_at = ts;
	return note;
}

/* How many of its stays had begun by then. */
static size_t stays_by(const struct process_note *note, uint64_t ts)
{
	return count_up_to(&note->cgroups, since, ts);
}

const struct cgroup_stay *meta_cgroup_at(const struct meta *meta, int32_t process, uint64_t ts)
{
	const struct process_note *note = map_get(&meta->processes, (uint32_t)process);

	if (!note || !note->cgroups.count)
		return NULL;
	/* A birth is noted a moment after the first event that tells of it. */
	return &note->cgroups.items[MAX(stays_by(note, ts), 1) - 1];
}

bool meta_has_joined(const struct meta *meta, int32_t process, uint64_t ts)
{
	const struct process_note *note = map_get(&meta->processes, (uint32_t)process);

	for (size_t i = 0; note && i < note->joins.count && note->joins.items[i].at <= ts; i++)
		if (note->joins.items[i].listed_at && note->joins.items[i].listed_at <= ts)
			return true;
	return false;
}

struct join_totals {
	uint64_t late, longest;
	uint64_t unseen; /* processes that ended before the filter got them */
};

bool join_is_within(const struct meta *meta, const struct join *join, uint64_t from, uint64_t to)
{
	uint64_t end = meta_get_number(meta, META_END) ?: UINT64_MAX;

	return join->at <= MIN(to, end) && MAX(join->at, join->complete_at) >= from;
}

static struct join_totals sum_joins(const struct meta *meta, uint64_t from, uint64_t to)
{
	struct join_totals totals = {0};

	map_each (slot, &meta->processes) {
		array_each (join, &((const struct process_note *)slot->value)->joins) {
			if (!join_is_within(meta, join, from, to))
				continue;
			totals.unseen += !join->listed_at;
			totals.late += !!join->listed_at;
			if (join->listed_at)
				totals.longest = MAX(totals.longest, join->complete_at - join->at);
		}
	}
	return totals;
}

struct shown_joins show_joins(const struct meta *meta, uint64_t from, uint64_t to)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct join_totals totals = sum_joins(meta, from, to);
	uint64_t unwatched = meta_get_number(meta, META_UNWATCHED);
	struct shown_joins shown;

	if (totals.late)
		buffer_printf(&text, "%s process%s joined, and up to %s of %s is missing",
			      show_count(totals.late).text, totals.late == 1 ? "" : "es",
			      clock_is_nanoseconds(meta_clock(meta))
				      ? show_duration(totals.longest).text
				      : "a moment",
			      totals.late == 1 ? "it" : "each");
	if (totals.unseen)
		buffer_printf(&text, "%s%s process%s joined and ended too soon to be recorded",
			      text.size ? "; " : "", show_count(totals.unseen).text,
			      totals.unseen == 1 ? "" : "es");
	if (unwatched)
		buffer_printf(&text, "%sshort-lived processes may have joined or moved unnoticed",
			      text.size ? "; " : "");
	bytes_copy(shown.text, sizeof(shown.text), buffer_bytes(&text));
	return shown;
}

static void note_free(struct process_note *note)
{
	array_free(&note->cgroups);
	array_free(&note->joins);
	free(note);
}

static void drop_old_stays(struct process_note *note, uint64_t oldest)
{
	size_t over = MAX(stays_by(note, oldest), 1) - 1;

	if (!over)
		return;
	note->cgroups.count -= over;
	memmove(note->cgroups.items, note->cgroups.items + over,
		note->cgroups.count * sizeof(*note->cgroups.items));
}

void meta_forget_processes(struct meta *meta, uint64_t oldest)
{
	CLEANUP(ids_free) struct ids gone = {0};

	map_each (slot, &meta->processes) {
		struct process_note *note = slot->value;

		drop_old_stays(note, oldest);
		if (note->ended_at && note->ended_at + RESTATE_AFTER_NS < oldest &&
		    !array_add(&gone, (uint32_t)slot->key))
			break;
	}
	array_each (process, &gone)
		note_free(map_remove(&meta->processes, *process));
}

void meta_free_processes(struct meta *meta)
{
	map_each (slot, &meta->processes)
		note_free(slot->value);
	map_free(&meta->processes);
}
