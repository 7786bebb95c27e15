#include "event/context.h"

#include "base/patterns.h"

/* These tell what the running task does. Any other system is of devices or of deferred work. */
static const char *const of_the_task[] = {
	"avc:*",          "btrfs:*",      "capability:*", "coredump:*",
	"erofs:*",        "exceptions:*", "ext4:*",       "f2fs:*",
	"filelock:*",     "filemap:*",    "ftrace:*",     "hugetlbfs:*",
	"iomap:*",        "kmem:*",       "ktr:*",        "kvm*:*",
	"lock:*",         "maple_tree:*", "mmap:*",       "mmap_lock:*",
	"module:*",       "msr:*",        "nfs:*",        "nfs4:*",
	"pagemap:*",      "percpu:*",     "preemptirq:*", "raw_syscalls:*",
	"rseq:*",         "sched:*",      "signal:*",     "synthetic:*",
	"syscalls:*",     "task:*",       "thp:*",        "tlb:*",
	"user_events*:*", "vmalloc:*",    "vmscan:*",     "vsyscall:*",
	"x86_fpu:*",      "xfs:*",        NULL,
};

/* The exceptions among them. The kernel's filter itself looks after switches and wakeups. */
static const char *const done_for_it[] = {
	"sched:sched_migrate_task",
	"sched:sched_pi_setprio",
	"sched:sched_process_free",
	"sched:sched_process_hang",
	"sched:sched_stat_[bisw]*",
	"signal:signal_generate",
	"vmscan:*_kswapd_*",
	"*:*writepage*",
	"ext4:ext4_da_write_pages*",
	"btrfs:*ordered*",
	"btrfs:*work*",
	"*:*end_io*",
	"*:*endio*",
	"xfs:*ioend*",
	"xfs:*iodone*",
	"nfs:*_done",
	"nfs4:nfs4_read",
	"nfs4:nfs4_write",
	"nfs4:nfs4_commit",
	NULL,
};

bool event_fires_elsewhere(const char *name)
{
	return !matches_any(name, of_the_task) || matches_any(name, done_for_it);
}
