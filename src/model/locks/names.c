#include "model/locks/names.h"

#include "base/patterns.h"
#include "model/stacks/reading.h"

enum {
	LOCK_SPIN = 1,
	LOCK_READ = 2,
	LOCK_WRITE = 4,
	LOCK_RT = 8,
	LOCK_PERCPU = 16,
	LOCK_MUTEX = 32,
};

const char *kernel_lock_kind(uint32_t flags)
{
	static const struct {
		uint32_t flags;
		const char *kind;
	} kinds[] = {
		{0, "semaphore"},
		{LOCK_SPIN, "spinlock"},
		{LOCK_SPIN | LOCK_READ, "rwlock:R"},
		{LOCK_SPIN | LOCK_WRITE, "rwlock:W"},
		{LOCK_READ, "rwsem:R"},
		{LOCK_WRITE, "rwsem:W"},
		{LOCK_RT, "rtmutex"},
		{LOCK_RT | LOCK_READ, "rwlock-rt:R"},
		{LOCK_RT | LOCK_WRITE, "rwlock-rt:W"},
		{LOCK_PERCPU | LOCK_READ, "pcpu-sem:R"},
		{LOCK_PERCPU | LOCK_WRITE, "pcpu-sem:W"},
		{LOCK_MUTEX, "mutex"},
		{LOCK_MUTEX | LOCK_SPIN, "mutex"},
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (kinds[i].flags == flags)
			return kinds[i].kind;
	return "unknown";
}

bool kernel_lock_sleeps(uint32_t flags)
{
	return !(flags & LOCK_SPIN) || flags & LOCK_MUTEX;
}

bool kernel_lock_is_mutex(uint32_t flags)
{
	return flags & LOCK_MUTEX;
}

static bool is_kernel_locking(const struct ktr_function *function)
{
	static const char *const patterns[] = {
		"*_lock_slowpath*",
		"*_slowlock*",
		"*raw_spin_*",
		"*raw_read_*",
		"*raw_write_*",
		"*mutex_lock*",
		"*rt_mutex_*",
		"rwsem_*",
		"__rwbase_*",
		"rwbase_*",
		"down",
		"down_*",
		"__down*",
		"*percpu_down*",
		"percpu_rwsem_*",
		"rt_spin_*",
		"rt_read_*",
		"rt_write_*",
		"*schedule*",
		"trace_contention_*",
		"__traceiter_*",
		"rtlock_*",
		"*mutex_unlock*",
		"up",
		"up_*",
		"__up*",
		"percpu_up_*",
		"wake_up_q",
		"wake_up_process",
		"try_to_wake_up",
		NULL,
	};

	return matches_any(function->name, patterns);
}

static bool is_user_locking(const struct ktr_function *function)
{
	static const char *const objects[] = {"libc.so*", "libc-*",   "libpthread*", "libstdc++*",
					      "libc++*",  "ld-musl*", "\\[vdso]",    NULL};
	static const char *const names[] = {
		"*pthread_*",     "*lll_*",
		"*futex*",        "*sem_*wait*",
		"syscall",        "__*syscall_cancel*",
		"__gthread_*",    "std::*mutex*",
		"std::*lock*",    "std::condition_variable*",
		"std::thread::*", "std::sys*",
		"std::sync::*",   "parking_lot*",
		"runtime.*",      NULL,
	};
	static const char *const runtimes[] = {
		"*PlatformEvent::*",
		"Parker::*",
		"Unsafe_Park",
		"Unsafe_Unpark",
		"ObjectMonitor::*",
		"ObjectSynchronizer::*",
		"*Runtime*::*monitor*",
		"*concurrent?locks?*",
		"*Unsafe?*park*",
		"take_gil*",
		"drop_gil*",
		NULL,
	};

	return matches_any(function->object, objects) || matches_any(function->name, names) ||
	       matches_any(function->name, runtimes) || is_inlined_from_library(function);
}

const struct ktr_function *lock_caller(const struct ktr_stack *stack, bool in_kernel)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct ktr_function *function = stack->frames[i];

		if (function->in_kernel == in_kernel &&
		    !(in_kernel ? is_kernel_locking(function) : is_user_locking(function)))
			return function;
	}
	return NULL;
}

const char *user_lock_kind(const struct ktr_stack *stack)
{
	static const char *const kinds[][2] = {
		{"*mutex*", "mutex"},   {"*cond*", "condvar"},        {"*join*", "join"},
		{"*rwlock*", "rwlock"}, {"*barrier*", "barrier"},     {"*sem_*", "semaphore"},
		{"*once*", "once"},     {"*lll_lock_wait*", "mutex"},
	};

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct ktr_function *function = stack->frames[i];

		if (function->in_kernel)
			continue;
		if (!is_user_locking(function))
			break;
		for (size_t k = 0; k < COUNT_OF(kinds); k++)
			if (!fnmatch(kinds[k][0], function->name, FNM_CASEFOLD))
				return kinds[k][1];
	}
	return NULL;
}
