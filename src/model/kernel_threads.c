#include "model/kernel_threads.h"

#include "base/patterns.h"

bool is_kernel_thread(const struct ktr_task *task)
{
	static const char *const names[] = {
		"kworker/*",      "ksoftirqd/*",  "ktimers/*",    "irq/*",
		"irq_work/*",     "rcu[_bcgop]*", "migration/*",  "cpuhp/*",
		"idle_inject/*",  "napi/*",       "jbd2/*",       "xfsaild/*",
		"md[0-9]*_raid*", "scsi_eh_*",    "kswapd[0-9]*", "kcompactd[0-9]*",
		"khugepaged",     "khungtaskd",   "kthreadd",     "kauditd",
		"kdevtmpfs",      "ksmd",         "oom_reaper",   "watchdogd",
		"psimon",         NULL,
	};

	return matches_any(task->comm, names);
}

bool is_stack_of_kernel_thread(const struct ktr_stack *stack)
{
	for (size_t i = ktr_stack_depth(stack); i-- && stack->frames[i]->in_kernel;)
		if (!strcmp(stack->frames[i]->name, "kthread") ||
		    !strcmp(stack->frames[i]->name, "kthreadd"))
			return true;
	return false;
}
