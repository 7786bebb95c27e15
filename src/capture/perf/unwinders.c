#include "capture/perf/unwinders.h"

/* The rings get their room back only at the end of a round. */
#define JOBS_IN_A_ROUND 128
/* Fewer take less time than a thread's wakeup. */
#define FEWEST_JOBS_FOR_A_THREAD 16

static void work(struct unwinder_thread *thread)
{
	struct error *err = &thread->failure;

	thread->has_failed = !unwinder_run(&thread->unwinder) && fail_memory(err);
	array_each (job, &thread->unwinder.jobs)
		if (job->outbox && !thread->has_failed)
			thread->has_failed =
				outbox_send_full(job->outbox, job->at.cpu, thread->all->sink, err);
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *run(void *argument)
{
	struct unwinder_thread *thread = argument;
	struct unwinders *all = thread->all;

	pthread_setname_np(pthread_self(), "ktr-stacks");
	take_place(all->placement, 0, &all->placement->unwinders.items[thread - all->threads.items],
		   URGENCY_READER);
	for (await(&thread->go); !all->is_ending; await(&thread->go)) {
		work(thread);
		sem_post(&all->done);
	}
	return NULL;
}

int unwinders_start(struct unwinders *all, struct objects *objects, struct sink *sink,
		    struct error *err)
{
	if (!array_at(&all->threads, all->placement->unwinders.count - 1))
		return fail_memory(err);
	all->sink = sink;
	sem_init(&all->done, 0, 0);
	array_each (thread, &all->threads) {
		thread->unwinder.objects = objects;
		thread->all = all;
		sem_init(&thread->go, 0, 0);
		thread->is_running = thread != all->threads.items &&
				     !pthread_create(&thread->thread, NULL, run, thread);
	}
	return 0;
}

struct unwind_job *unwinders_add(struct unwinders *all, uint32_t cpu)
{
	uint32_t *index = array_at(&all->by_cpu, cpu);

	if (!index)
		return NULL;
	if (!*index)
		*index = cpu_group_of(&all->placement->unwinders, cpu) + 1;
	struct unwinder *unwinder = &all->threads.items[*index - 1].unwinder;

	if (!array_reserve(&unwinder->jobs, unwinder->jobs.count + 1))
		return NULL;
	all->is_due |= unwinder->jobs.count + 1 >= JOBS_IN_A_ROUND;
	return &unwinder->jobs.items[unwinder->jobs.count++];
}

static bool is_worth_waking(const struct unwinder_thread *thread)
{
	return thread->is_running && thread->unwinder.jobs.count >= FEWEST_JOBS_FOR_A_THREAD;
}

int unwinders_run(struct unwinders *all, bool (*review)(void *, const struct unwind_job *),
		  void *context, struct error *err)
{
	array_each (thread, &all->threads)
		if (is_worth_waking(thread))
			sem_post(&thread->go);
	array_each (thread, &all->threads)
		if (!is_worth_waking(thread))
			work(thread);
	array_each (thread, &all->threads)
		if (is_worth_waking(thread))
			await(&all->done);
	all->is_due = false;
	array_each (thread, &all->threads) {
		if (thread->has_failed) {
			*err = thread->failure;
			return -1;
		}
		array_each (job, &thread->unwinder.jobs)
			if (!review(context, job))
				return fail_memory(err);
		thread->unwinder.jobs.count = 0;
	}
	return 0;
}

void unwinders_free(struct unwinders *all)
{
	all->is_ending = true;
	array_each (thread, &all->threads) {
		if (thread->is_running) {
			sem_post(&thread->go);
			pthread_join(thread->thread, NULL);
		}
		unwinder_free(&thread->unwinder);
	}
	array_free(&all->threads);
	ids_free(&all->by_cpu);
}
