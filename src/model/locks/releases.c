/* Where each holder let go. That stack comes after its event, when the hold is in the log already.
 */
#include "model/locks/state.h"
#include "model/stacks/stacks.h"

void release_settle(struct locks *locks, const struct ktr_task *holder)
{
	const struct open_waits *open = holder && holder->thread ? holder->thread->waits : NULL;
	const struct release *release = open ? &open->release : NULL;
	struct hold_log *log =
		release && release->lock && release->stack ? lock_root(release->lock)->log : NULL;

	if (!log)
		return;
	for (size_t i = hold_log_find(log, release->ts - 1);
	     i < log->ends.count && log->ends.items[i] == release->ts; i++)
		if (log->holds.items[i].holder == holder && !log->releases.items[i].stack)
			log->releases.items[i] = (struct ktr_release){
				release->stack,
				caller_of(locks, release->stack, release->lock->in_kernel)};
}

void release_begin(struct locks *locks, const struct ktr_event *event, struct lock *lock)
{
	struct release *release = &waits_of(event)->release;

	release_settle(locks, event->task);
	*release = (struct release){lock, locks->model->now};
	stacks_claim(event, &release->stack);
}

void release_note(struct locks *locks, struct lock *lock, const struct ktr_task *holder)
{
	release_settle(locks, lock->releaser);
	lock->releaser = holder;
}
