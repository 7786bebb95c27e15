/* Threads that deadlock in each way that ktr knows, and others that only wait. It says when all
 * sleep. */
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define THREADS 12

pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, stock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t twice = PTHREAD_MUTEX_INITIALIZER, kept = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t patient = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t robust, passed = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t prices = PTHREAD_RWLOCK_INITIALIZER;

static pthread_barrier_t all_hold;
static pthread_t threads[THREADS];
static _Atomic pid_t ids[THREADS];

static void await_sleep(_Atomic pid_t *id)
{
	for (long call = -1; call != SYS_futex; usleep(1000)) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", *id);
		FILE *file = fopen(path, "r");

		if (file && fscanf(file, "%ld", &call) != 1)
			call = -1;
		if (file)
			fclose(file);
	}
}

static void meet(void *id, const char *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&all_hold);
	*(_Atomic pid_t *)id = gettid();
}

/* As musl's locks wait. In a container, their count is often a thread's id too. */
static void await_count(unsigned count)
{
	unsigned lock[8] = {FUTEX_WAITERS | count};

	for (;;)
		syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, lock[0], NULL);
}

#define THREAD(name, first, then)         \
	APART static void *name(void *id) \
	{                                 \
		first;                    \
		meet(id, #name);          \
		then;                     \
		abort();                  \
	}

THREAD(pay, pthread_mutex_lock(&ledger), pthread_mutex_lock(&stock))
THREAD(ship, pthread_mutex_lock(&stock), pthread_rwlock_rdlock(&prices))
THREAD(reprice, pthread_rwlock_wrlock(&prices), pthread_mutex_lock(&ledger))
THREAD(forgetful, pthread_mutex_lock(&twice), pthread_mutex_lock(&twice))
THREAD(child, , pthread_mutex_lock(&robust))
THREAD(parent, pthread_mutex_lock(&robust), pthread_join(threads[4], NULL))
/* None of these is in a cycle that lasts. */
THREAD(bystander, , pthread_mutex_lock(&ledger))
THREAD(hopeful, , pthread_mutex_lock(&kept))
THREAD(timed, pthread_mutex_lock(&patient),
       pthread_mutex_timedlock(&other, &(struct timespec){time(NULL) + 3600}))
THREAD(untimed, pthread_mutex_lock(&other), pthread_mutex_lock(&patient))
THREAD(second, , pthread_mutex_lock(&stock))
THREAD(counter, , await_count(gettid()))

static void *await_turn(void *id)
{
	*(_Atomic pid_t *)id = gettid();
	pthread_mutex_lock(&passed);
	pthread_mutex_unlock(&passed);
	return NULL;
}

APART static void let_go(void)
{
	pthread_mutex_unlock(&passed);
}

static void pass_once(void)
{
	_Atomic pid_t id = 0;
	pthread_t thread;

	pthread_mutex_lock(&passed);
	pthread_create(&thread, NULL, await_turn, &id);
	await_sleep(&id);
	let_go();
	pthread_join(thread, NULL);
}

int main(void)
{
	void *(*const bodies[THREADS])(void *) = {pay,   ship,    reprice,   forgetful,
						  child, parent,  bystander, hopeful,
						  timed, untimed, second,    counter};
	pthread_mutexattr_t attributes;

	pass_once();
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	pthread_mutex_lock(&kept);
	pthread_barrier_init(&all_hold, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, bodies[i], &ids[i]);
	for (int i = 0; i < THREADS; i++)
		await_sleep(&ids[i]);
	printf("%d\n", getpid());
	fflush(stdout);
	pause();
}
