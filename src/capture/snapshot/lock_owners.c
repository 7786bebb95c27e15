/*
 * Threads that sleep on a lock whose owner sleeps on one too. The C library keeps the owner in the
 * lock, and of the program's memory only that number is recorded.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "capture/perf/proc.h"
#include "capture/snapshot/snapshot.h"
#include "capture/tasks.h"

#define PERIOD_NS (100 * NS_PER_MS)
#define LOCK_PI2 13 /* older headers lack it */
#define FUTEX_OF_32_BITS 240
#define FUTEX_TIME64 422

/* In glibc's pthread_mutex_t and its 64-bit pthread_rwlock_t, by words of 32 bits. */
#define MUTEX_OWNER 2
#define MUTEX_WORDS 5
#define MUTEX_CONTENDED 2
#define RWLOCK_WRITER 6
#define RWLOCK_WORDS 7
#define RWLOCK_CONTENDED 3

static const struct snapshot_event events[] = {
	{"blocked",
	 {{"tid", SNAPSHOT_INT},
	  {"owner", SNAPSHOT_INT},
	  {"address", SNAPSHOT_HEX},
	  {"since", SNAPSHOT_U64},
	  {"kind", SNAPSHOT_TEXT}}},
	{0},
};

struct futex_call {
	uint64_t address;
	uint32_t operation, value;
};

struct thread_status {
	uint64_t switches;
	uint32_t own_id; /* in its own pid namespace */
};

struct waiter {
	uint32_t process, id;
	struct thread_status status;
	struct futex_call call;
	uint32_t owner; /* as this namespace numbers it; 0 if unknown */
	const char *kind;
};

struct waiters {
	struct waiter *items;
	size_t count, capacity;
};

static bool is_futex(long number)
{
#ifdef SYS_futex
	if (number == SYS_futex)
		return true;
#endif
	return number == FUTEX_OF_32_BITS || number == FUTEX_TIME64;
}

/* False unless it sleeps in a futex call without a timeout. A condition's value is mostly 0. */
static bool read_call(const struct waiter *waiter, struct futex_call *call)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t arguments[4];
	char *at;

	proc_read((pid_t)waiter->process, TEXT("task/%u/syscall", waiter->id), &text);
	if (!is_futex(strtol(buffer_text(&text), &at, 10)))
		return false;
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		arguments[i] = strtoull(at, &at, 16);
	*call = (struct futex_call){arguments[0], arguments[1], arguments[2]};

	uint32_t command = call->operation & FUTEX_CMD_MASK;

	return !arguments[3] &&
	       (command == FUTEX_LOCK_PI || command == LOCK_PI2 ||
		((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && call->value));
}

static uint64_t last_number(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	return tab ? strtoull(tab, NULL, 10) : 0;
}

static struct thread_status read_status(const struct waiter *waiter)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	proc_read((pid_t)waiter->process, TEXT("task/%u/status", waiter->id), &text);

	const char *status = buffer_text(&text);

	return (struct thread_status){last_number(status, "\nvoluntary_ctxt_switches:") +
					      last_number(status, "\nnonvoluntary_ctxt_switches:"),
				      last_number(status, "\nNSpid:") ?: waiter->id};
}

static bool list_waiters(uint32_t process, struct waiters *waiters)
{
	CLEANUP(ids_free) struct ids threads = {0};

	process_list_threads((pid_t)process, &threads);
	array_each (thread, &threads) {
		struct waiter waiter = {process, *thread};

		if (!read_call(&waiter, &waiter.call))
			continue;
		waiter.status = read_status(&waiter);
		if (read_call(&waiter, &waiter.call) && !array_add(waiters, waiter))
			return false;
	}
	return true;
}

static bool read_words(int memory, uint64_t address, uint32_t *words, size_t count)
{
	return pread_all(memory, words, count * sizeof(*words), address) ==
	       (ssize_t)(count * sizeof(*words));
}

/* Readers wait on its third word, and writers on its fourth. */
static uint32_t rwlock_writer(int memory, uint64_t address)
{
	uint32_t words[RWLOCK_WORDS];
	bool is_written = read_words(memory, (address & ~7ULL) - 8, words, RWLOCK_WORDS) &&
			  (words[0] & 3) == 3 && !words[4] && !words[5];

	return is_written ? words[RWLOCK_WRITER] : 0;
}

/* Its kind and its count of users follow the owner, and are small. */
static uint32_t mutex_owner(int memory, uint64_t address)
{
	uint32_t words[MUTEX_WORDS];
	bool is_mutex = read_words(memory, address, words, MUTEX_WORDS) &&
			words[0] == MUTEX_CONTENDED && (words[3] | words[4]) <= UINT16_MAX;

	return is_mutex ? words[MUTEX_OWNER] : 0;
}

/* It has its owner twice. musl's locks set the same bit, beside a count or a constant. */
static uint32_t robust_owner(int memory, uint64_t address)
{
	uint32_t words[MUTEX_WORDS];
	bool is_robust = read_words(memory, address, words, MUTEX_WORDS) &&
			 (words[0] & FUTEX_TID_MASK) == words[MUTEX_OWNER];

	return is_robust ? words[MUTEX_OWNER] : 0;
}

/* As the process numbers it; 0 if this is no lock that ktr knows. */
static uint32_t read_owner(int memory, struct waiter *waiter)
{
	const struct futex_call *call = &waiter->call;
	uint32_t command = call->operation & FUTEX_CMD_MASK, word;

	waiter->kind = "mutex";
	if (!read_words(memory, call->address, &word, 1))
		return 0;
	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		return word & FUTEX_TID_MASK;
	if (word != call->value)
		return 0;
	if (command == FUTEX_WAIT && word == MUTEX_CONTENDED)
		return mutex_owner(memory, call->address);
	if (command == FUTEX_WAIT && word & FUTEX_WAITERS)
		return robust_owner(memory, call->address);
	waiter->kind = word == RWLOCK_CONTENDED ? "rwlock" : "join";
	if (word == RWLOCK_CONTENDED)
		return rwlock_writer(memory, call->address);
	/* A join waits for the kernel to clear the other thread's id. */
	return call->operation & FUTEX_PRIVATE_FLAG || word == waiter->status.own_id ? 0 : word;
}

/* Only a mutex that is shared can be another process's. */
static uint32_t find_owner(const struct waiter *waiter, uint32_t own_id,
			   const struct map *by_own_id)
{
	const struct waiter *owner = map_get(by_own_id, map_pair(waiter->process, own_id));
	bool may_be_abroad = !(waiter->call.operation & FUTEX_PRIVATE_FLAG) &&
			     strcmp(waiter->kind, "join") != 0 &&
			     waiter->status.own_id == waiter->id;

	return owner ? owner->id : may_be_abroad ? own_id : 0;
}

static bool read_owners(struct waiters *waiters)
{
	CLEANUP(map_free) struct map by_own_id = {0};
	AUTO(close) int memory = -1;
	uint32_t opened = 0;

	array_each (waiter, waiters)
		if (!map_put(&by_own_id, map_pair(waiter->process, waiter->status.own_id), waiter))
			return false;
	array_each (waiter, waiters) {
		if (waiter->process != opened) {
			close_at(&memory);
			memory = proc_open((pid_t)waiter->id, "mem", O_RDONLY);
			opened = waiter->process;
		}
		uint32_t own_id = read_owner(memory, waiter);

		waiter->owner = own_id ? find_owner(waiter, own_id, &by_own_id) : 0;
	}
	return true;
}

/* If none of them ran while the owners were read, there was a moment at which all of it held. */
static bool has_slept_on(const struct waiter *waiter)
{
	struct futex_call call;

	return read_call(waiter, &call) && call.address == waiter->call.address &&
	       read_status(waiter).switches == waiter->status.switches;
}

static bool tell(struct snapshot *snapshot, const struct waiters *waiters, uint64_t since)
{
	CLEANUP(map_free) struct map blocked = {0};
	bool ids_differ = in_pid_namespace();

	array_each (waiter, waiters)
		if (waiter->owner && has_slept_on(waiter) && !map_put(&blocked, waiter->id, waiter))
			return false;
	array_each (waiter, waiters)
		if (map_get(&blocked, waiter->id) &&
		    (ids_differ || map_get(&blocked, waiter->owner)))
			snapshot_add(snapshot, &events[0],
				     (pid_t)(ids_differ ? waiter->process : waiter->id),
				     (struct snapshot_value[]){{waiter->id},
							       {waiter->owner},
							       {waiter->call.address},
							       {since},
							       {.data = waiter->kind}});
	return true;
}

static void read_lock_owners(struct snapshot *snapshot, const struct ids *processes)
{
	struct waiters waiters = {0};
	uint64_t since = snapshot_now(snapshot);
	bool ok = true;

	array_each (process, processes)
		ok = ok && list_waiters(*process, &waiters);
	if (!ok || !read_owners(&waiters) || !tell(snapshot, &waiters, since))
		snapshot_fail(snapshot);
	array_free(&waiters);
}

const struct snapshot_subject lock_owner_subject = {events, PERIOD_NS, read_lock_owners,
						    .is_read_at_end = true};
