#include "memory_resident.h"

#include <stdlib.h>

#define STEPS 16
#define SHORTEST_STEP_NS 1000000

/* The last size within a stretch of time, and the largest. */
struct step {
	uint64_t time_ns, peak_bytes;
	uint64_t bytes, anonymous_bytes, file_bytes, shared_bytes;
	bool is_used;
};

struct process {
	const struct ktr_task *task;
	uint64_t start_ns, step_ns;
	uint64_t first_bytes, last_bytes, peak_bytes, peak_at_ns;
	struct step steps[STEPS];
};

struct resident_history resident_make(struct ktr_run *run)
{
	return (struct resident_history){run, ktr_tally_new(run, NULL, false)};
}

static struct step followed_by(struct step earlier, struct step later)
{
	if (!later.is_used)
		return earlier;
	if (earlier.peak_bytes > later.peak_bytes)
		later.peak_bytes = earlier.peak_bytes;
	return later;
}

static void double_steps(struct process *process)
{
	for (size_t i = 0; i < STEPS; i++)
		process->steps[i] = i < STEPS / 2 ? followed_by(process->steps[2 * i],
								process->steps[2 * i + 1])
						  : (struct step){0};
	process->step_ns *= 2;
}

void resident_add(struct resident_history *history, const struct ktr_resident *resident)
{
	struct ktr_row *row =
		ktr_tally_row(history->processes, resident->process, NULL, NULL, 0, NULL);
	uint64_t now = ktr_event_time(resident->event), bytes = resident_total(resident);
	struct process *process = row->data;

	if (!process) {
		process = row->data = ktr_alloc(history->run, sizeof(*process));
		*process = (struct process){resident->process, now, SHORTEST_STEP_NS, bytes};
		history->count++;
	}
	uint64_t since = now > process->start_ns ? now - process->start_ns : 0;

	while (since / process->step_ns >= STEPS)
		double_steps(process);

	struct step *step = &process->steps[since / process->step_ns];

	*step = followed_by(*step,
			    (struct step){now, bytes, bytes, resident->anonymous_bytes,
					  resident->file_bytes, resident->shared_bytes, true});
	process->last_bytes = bytes;
	if (bytes > process->peak_bytes || !process->peak_at_ns) {
		process->peak_bytes = bytes;
		process->peak_at_ns = now;
	}
}

static int by_peak(const void *left, const void *right)
{
	const struct process *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->peak_bytes != b->peak_bytes)
		return a->peak_bytes < b->peak_bytes ? 1 : -1;
	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void make_steps(struct ktr_run *run, void *const *processes, size_t count)
{
	static const struct ktr_column columns[] = {
		{"pid", "PID", KTR_INTEGER, KTR_ONCE},
		{"comm", "PROCESS", KTR_TEXT, KTR_ONCE},
		{"time_ns", "TIME", KTR_TIME},
		{"resident_bytes", "RESIDENT", KTR_BYTES},
		{"peak_bytes", "PEAK", KTR_BYTES},
		{"anonymous_bytes", "ANONYMOUS", KTR_BYTES},
		{"file_bytes", "FILES", KTR_BYTES},
		{"shared_bytes", "SHARED", KTR_BYTES, KTR_UNLESS_ZERO},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "resident", "Resident size over time", columns, NULL);

	ktr_table_limit(table, STEPS);
	for (size_t i = 0; i < count * STEPS; i++) {
		const struct process *process = processes[i / STEPS];
		const struct step *step = &process->steps[i % STEPS];

		if (!step->is_used)
			continue;
		ktr_put_number(table, ktr_task_pid(process->task));
		ktr_put_text(table, ktr_task_comm(process->task));
		ktr_put_number(table, step->time_ns);
		ktr_put_number(table, step->bytes);
		ktr_put_number(table, step->peak_bytes);
		ktr_put_number(table, step->anonymous_bytes);
		ktr_put_number(table, step->file_bytes);
		ktr_put_number(table, step->shared_bytes);
	}
}

static void make_peaks(struct ktr_run *run, void *const *processes, size_t count)
{
	static const struct ktr_column columns[] = {
		{"pid", "PID", KTR_INTEGER},
		{"comm", "PROCESS", KTR_TEXT},
		{"first_bytes", "FIRST", KTR_BYTES},
		{"last_bytes", "LAST", KTR_BYTES},
		{"peak_bytes", "PEAK", KTR_BYTES, KTR_SORTS},
		{"peak_at_ns", "AT", KTR_TIME},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(run, "resident_peaks", "Resident size by process", columns, NULL);

	ktr_table_limit(table, 10);
	for (size_t i = 0; i < count; i++) {
		const struct process *process = processes[i];

		ktr_put_number(table, ktr_task_pid(process->task));
		ktr_put_text(table, ktr_task_comm(process->task));
		ktr_put_number(table, process->first_bytes);
		ktr_put_number(table, process->last_bytes);
		ktr_put_number(table, process->peak_bytes);
		ktr_put_number(table, process->peak_at_ns);
	}
}

void resident_tables(struct resident_history *history)
{
	void **processes = ktr_alloc(history->run, (history->count + 1) * sizeof(*processes));
	size_t count = 0;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(history->processes, row));)
		processes[count++] = row->data;
	qsort(processes, count, sizeof(*processes), by_peak);
	make_peaks(history->run, processes, count);
	make_steps(history->run, processes, count);
}
