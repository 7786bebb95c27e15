/* What `record --why` records. */
#include "views/why/why.h"

#define EVERYWHERE (KTR_MACHINE_WIDE | KTR_OPTIONAL)

/* clang-format off */
/* Both are called for a throttled cgroup and each below it. Its path is read upwards. */
#define CGROUP(group) "+{task_group.css.cgroup}(" group ")"
#define NAME(n, group) " name" #n "=+0(+{kernfs_node.name}(+{cgroup.kn}(" CGROUP(group) "))):string"
#define UP(group) "+{task_group.parent}(" group ")"
#define THROTTLED                                                                            \
	" on_cpu=+{rq.cpu}($arg2):u32 level=+{cgroup.level}(" CGROUP("$arg1") "):u32"        \
	NAME(0, "$arg1") NAME(1, UP("$arg1")) NAME(2, UP(UP("$arg1")))                       \
	NAME(3, UP(UP(UP("$arg1")))) NAME(4, UP(UP(UP(UP("$arg1")))))                        \
	NAME(5, UP(UP(UP(UP(UP("$arg1"))))))
#define STEAL " sum=+{rq.prev_steal_time}($arg1):u64"
/* Addresses and ports. The filters leave out all that has something else in the place of ports. */
#define HEADER(name, at, type) " " name "=+" #at "(+{sk_buff.data}($arg1)):" type
#define TCP_OR_UDP "(protocol == 6 || protocol == 17)"
/* clang-format on */

/* Whoever holds a task up may be outside the command. */
static const struct ktr_need needs[] = {
	{"sched:sched_switch", KTR_MACHINE_WIDE | KTR_WITH_STACK},
	{"sched:sched_waking", EVERYWHERE},
	{"sched:sched_waking", KTR_OPTIONAL | KTR_WITH_STACK,
	 "!(common_flags & 8)"}, /* no hard interrupt */
	{"sched:sched_wakeup_new", EVERYWHERE},
	{"sched:sched_pi_setprio", EVERYWHERE},
	{"sched:sched_migrate_task", EVERYWHERE},
	{"sched:sched_process_exec", EVERYWHERE},
	{"sched:sched_process_exit", EVERYWHERE},
	{"task:task_newtask", EVERYWHERE},
	{"task:task_rename", EVERYWHERE},
	{"irq:irq_handler_e*", EVERYWHERE},
	{"irq:softirq_e*", EVERYWHERE},
	{"irq_vectors:*_entry", EVERYWHERE},
	{"irq_vectors:*_exit", EVERYWHERE},
	{"ipi:ipi_e*", EVERYWHERE},
	{"power:cpu_idle", EVERYWHERE},
	{"timer:hrtimer_start", EVERYWHERE},
	{"timer:hrtimer_expire_e*", EVERYWHERE},
	{"kprobe:cgroup_throttle tg_throttle_down" THROTTLED, EVERYWHERE},
	{"kprobe:cgroup_unthrottle tg_unthrottle_up" THROTTLED, EVERYWHERE},
	{"kprobe:task_throttle throttle_cfs_rq_work", EVERYWHERE},
	{"kprobe:steal_time task_tick_fair" STEAL, EVERYWHERE, "sum != 0"},
	{"kprobe:steal_time task_tick_rt" STEAL, EVERYWHERE, "sum != 0"},
	{"net:net_dev_queue", EVERYWHERE},
	{"net:netif_rx", EVERYWHERE},
	{"net:netif_receive_skb", EVERYWHERE},
	{"napi:napi_poll", EVERYWHERE},
	{"tcp:tcp_retransmit_skb", EVERYWHERE},
	{"kprobe:ipv4_packet ip_local_deliver" HEADER("header", 0, "x32[6]") HEADER(
		 "protocol", 9, "u8") HEADER("offset_high", 6, "u8") HEADER("offset_low", 7, "u8"),
	 EVERYWHERE, TCP_OR_UDP " && !(offset_high & 31) && offset_low == 0"},
	{"kprobe:ipv6_packet ip6_input" HEADER("header", 0, "x32[11]") HEADER("protocol", 6, "u8"),
	 EVERYWHERE, TCP_OR_UDP},
	{"vmscan:mm_vmscan_direct_reclaim_*", EVERYWHERE},
	{"vmscan:mm_vmscan_memcg_reclaim_*", EVERYWHERE},
	{"vmscan:mm_vmscan_node_reclaim_*", EVERYWHERE},
	{"compaction:mm_compaction_begin", EVERYWHERE},
	{"compaction:mm_compaction_end", EVERYWHERE},
	{"writeback:balance_dirty_pages", EVERYWHERE, "pause > 0"},
	{"workqueue:workqueue_queue_work", EVERYWHERE},
	{"workqueue:workqueue_execute_*", EVERYWHERE},
	{"block:block_rq_insert", EVERYWHERE},
	{"block:block_rq_issue", EVERYWHERE},
	{"block:block_rq_requeue", EVERYWHERE},
	{"block:block_rq_complete", EVERYWHERE},
	{"block:block_bio_queue", EVERYWHERE},
	{"block:block_bio_complete", EVERYWHERE},
	{"block:block_*_remap", EVERYWHERE},
	{"lock:contention_begin", KTR_OPTIONAL | KTR_WITH_STACK},
	{"lock:contention_end", KTR_OPTIONAL},
	{"syscalls:sys_enter_futex", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex", KTR_OPTIONAL},
	{"syscalls:sys_enter_futex_time32", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex_time32", KTR_OPTIONAL},
	{"syscalls:sys_enter_futex_wa*", KTR_OPTIONAL | KTR_WITH_STACK},
	{"syscalls:sys_exit_futex_wa*", KTR_OPTIONAL},
	{"raw_syscalls:sys_enter", KTR_OPTIONAL | KTR_WITH_STACK_IF_32_BIT, KTR_32_BIT_FUTEX_CALLS},
	{"raw_syscalls:sys_exit", KTR_OPTIONAL, KTR_32_BIT_FUTEX_CALLS},
	{0},
};

const struct ktr_plugin why_recording = {.name = "why", .needs = needs};
