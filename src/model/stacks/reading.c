#include "model/stacks/reading.h"

#include <fnmatch.h>

#include "base/patterns.h"

const struct ktr_function *stack_kernel_place(const struct ktr_stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (stack->frames[i]->in_kernel && !is_scheduler(stack->frames[i]))
			return stack->frames[i];
	return NULL;
}

static bool is_system_library(const char *object)
{
	return starts_with(object, "libc.so") || starts_with(object, "libpthread") ||
	       starts_with(object, "libstdc++") || !strcmp(object, "[vdso]");
}

bool is_inlined_from_library(const struct ktr_function *function)
{
	static const char *const files[] = {"/usr/*include/*", "/rustc/*", "/usr/src/rustc*", NULL};

	return function->is_inlined && matches_any(function->file, files);
}

bool is_programs_own(const struct ktr_function *function)
{
	return !function->in_kernel && !is_system_library(function->object) &&
	       !is_inlined_from_library(function);
}

const struct ktr_function *stack_place(const struct ktr_stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (is_programs_own(stack->frames[i]))
			return stack->frames[i];
	return stack_kernel_place(stack);
}

const char *stack_awaits(const struct ktr_stack *stack)
{
	static const char *const signs[][2] = {
		{"do_nanosleep*", "a timer"},
		{"msleep*", "a timer"},
		{"usleep_range*", "a timer"},
		{"timerfd_read*", "a timer"},
		{"*pipe_write*", "a full pipe"},
		{"*pipe_read*", "a pipe"},
		{"balance_dirty_pages*", "dirty-page throttling"},
		{"*jbd2_*", "the journal"},
		{"wait_transaction_*", "the journal"},
		{"xlog_*", "the journal"},
		{"xfs_log_force*", "the journal"},
		{"btrfs_commit_transaction*", "the journal"},
		{"wait_current_trans*", "the journal"},
		{"*flush_work*", "a work item"},
		{"rpc_wait_bit*", "a file server"},
		{"p9_client_rpc*", "a file server"},
		{"inet_csk_accept*", "a connection"},
		{"*_stream_connect*", "a connection"},
		{"sk_stream_wait_memory*", "a full socket"},
		{"sock_alloc_send_pskb*", "a full socket"},
		{"sk_wait_data*", "a socket"},
		{"unix_stream_read*", "a socket"},
		{"*skb_wait_for_more_packets*", "a socket"},
		{"eventfd_read*", "an eventfd"},
		{"n_tty_*", "a terminal"},
		{"ep_poll*", "epoll"},
		{"do_epoll_wait*", "epoll"},
		{"do_sys_poll*", "poll"},
		{"do_select*", "select"},
		{"io_cqring_wait*", "io_uring"},
		{"do_wait", "a child"},
		{"*sigsuspend*", "a signal"},
		{"*sigtimedwait*", "a signal"},
		{"do_signal_stop*", "a stop signal"},
		{"ptrace_stop*", "a debugger"},
		{"futex_wait*", "a futex"},
		{"*lock_inode_wait*", "a file lock"},
		{"synchronize_rcu*", "RCU"},
		{"worker_thread*", "its queue of work"},
	};
	/* These say less than a caller further out may. */
	static const char *const of_io[] = {"io_schedule*", "blk_io_schedule*", "submit_bio_wait*",
					    NULL};
	bool is_io = false;

	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->in_kernel; i++) {
		const char *name = stack->frames[i]->name;

		/* A worker that runs an item waits for something else. */
		if (starts_with(name, "process_one_work") ||
		    starts_with(name, "process_scheduled_works"))
			break;
		for (size_t k = 0; k < COUNT_OF(signs); k++)
			if (!fnmatch(signs[k][0], name, 0))
				return signs[k][1];
		is_io |= matches_any(name, of_io);
	}
	return is_io ? "I/O" : NULL;
}
