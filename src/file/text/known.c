#include "file/text/known.h"

#include "file/text/scan.h"

#define LONGEST_NAME 63 /* of a task: it bounds the search for where a name ends */

#define TASK "comm={comm comm} pid={pid pid} prio={int prio}"
#define SHORT_TASK "~{comm comm}:{pid pid} [{int prio}]"
#define DISK "{dev dev} {word rwbs} "
#define SECTORS "{u64 sector} + {uint nr_sector} "
#define COMMAND "({string cmd}) "
#define NOISE "start {seconds start} duration {u64 duration} ns"

static const struct known events[] = {
	{"sched",
	 " sched_switch ",
	 {"prev_comm={comm prev_comm} prev_pid={pid prev_pid} prev_prio={int prev_prio} "
	  "prev_state={state prev_state} ==> next_comm={comm next_comm} next_pid={pid next_pid} "
	  "next_prio={int next_prio}",
	  "prev_comm={comm prev_comm} prev_pid={pid prev_pid} prev_prio={int prev_prio} "
	  "prev_state={state prev_state} next_comm={comm next_comm} next_pid={pid next_pid} "
	  "next_prio={int next_prio}",
	  "~{comm prev_comm}:{pid prev_pid} [{int prev_prio}] {state prev_state} ==> "
	  "{comm next_comm}:{pid next_pid} [{int next_prio}]"}},
	{"sched",
	 " sched_waking sched_wakeup sched_wakeup_new ",
	 {TASK " target_cpu={cpu target_cpu}",
	  TASK " success={int success} target_cpu={cpu target_cpu}",
	  SHORT_TASK " CPU:{cpu target_cpu}",
	  SHORT_TASK " success={int success} CPU:{cpu target_cpu}",
	  SHORT_TASK "<CANT FIND FIELD success> CPU:{cpu target_cpu}"}},
	{"sched",
	 " sched_migrate_task ",
	 {TASK " orig_cpu={int orig_cpu} dest_cpu={int dest_cpu}"}},
	{"sched",
	 " sched_process_exit sched_process_free sched_process_wait sched_wait_task ",
	 {TASK, TASK " group_dead={word group_dead}"}},
	{"sched",
	 " sched_process_fork ",
	 {"comm={comm parent_comm} pid={pid parent_pid} child_comm={comm child_comm} "
	  "child_pid={pid child_pid}"}},
	{"sched",
	 " sched_process_exec ",
	 {"filename={string filename} pid={pid pid} old_pid={pid old_pid}"}},
	{"task",
	 " task_newtask ",
	 {"pid={pid pid} comm={comm comm} clone_flags={hex clone_flags} "
	  "oom_score_adj={short oom_score_adj}"}},
	{"task",
	 " task_rename ",
	 {"pid={pid pid} oldcomm={comm oldcomm} newcomm={comm newcomm} "
	  "oom_score_adj={short oom_score_adj}",
	  "oldcomm={comm oldcomm} newcomm={comm newcomm} oom_score_adj={short oom_score_adj}"}},
	{"irq", " irq_handler_entry ", {"irq={int irq} name={string name}"}},
	{"irq", " irq_handler_exit ", {"irq={int irq} ret={handled ret}"}},
	{"irq", " softirq_entry softirq_exit softirq_raise ", {"vec={softirq vec}"}},
	{"irq_vectors",
	 " local_timer_entry local_timer_exit reschedule_entry reschedule_exit call_function_entry "
	 "call_function_exit call_function_single_entry call_function_single_exit irq_work_entry "
	 "irq_work_exit spurious_apic_entry spurious_apic_exit error_apic_entry error_apic_exit "
	 "x86_platform_ipi_entry x86_platform_ipi_exit threshold_apic_entry threshold_apic_exit "
	 "deferred_error_apic_entry deferred_error_apic_exit thermal_apic_entry thermal_apic_exit ",
	 {"vector={int vector}"}},
	{"block",
	 " block_rq_insert block_rq_issue block_rq_merge block_io_start block_io_done ",
	 {DISK "{uint bytes} " COMMAND SECTORS "[{comm comm}]",
	  DISK "{uint bytes} " COMMAND SECTORS "{word ioprio} [{comm comm}]"}},
	{"block",
	 " block_rq_complete block_rq_error ",
	 {DISK COMMAND SECTORS "[{int error}]",
	  DISK COMMAND SECTORS "{word ioprio} [{int error}]"}},
	{"block",
	 " block_rq_requeue ",
	 {DISK COMMAND SECTORS "[0]", DISK COMMAND SECTORS "{word ioprio} [0]",
	  DISK COMMAND SECTORS "[{int errors}]"}},
	{"block",
	 " block_bio_queue block_bio_backmerge block_bio_frontmerge block_bio_bounce block_getrq ",
	 {DISK SECTORS "[{comm comm}]"}},
	{"block", " block_bio_complete ", {DISK SECTORS "[{int error}]"}},
	{"block", " block_bio_remap ", {DISK SECTORS "<- ({dev old_dev}) {u64 old_sector}"}},
	{"block",
	 " block_rq_remap ",
	 {DISK SECTORS "<- ({dev old_dev}) {u64 old_sector} {uint nr_bios}"}},
	{"power",
	 " clock_set_rate clock_enable clock_disable power_domain_target ",
	 {"{string name} state={u64 state} cpu_id={u64 cpu_id}"}},
	{"clk", " clk_set_rate clk_set_rate_complete ", {"{string name} {u64 rate}"}},
	{"lock", " contention_begin ", {"{pointer lock_addr} (flags={lock flags})"}},
	{"lock", " contention_end ", {"{pointer lock_addr} (ret={int ret})"}},
	{"raw_syscalls",
	 " sys_enter ",
	 {"NR {long id} ({arguments args})", "~id={long id} args=<INVALID-SIZE>"}},
	{"osnoise", " irq_noise ", {"{string desc}:{int vector} " NOISE}},
	{"osnoise",
	 " softirq_noise ",
	 {"{string desc}:{int vector} " NOISE, "vector={int vector} " NOISE}},
	{"osnoise", " thread_noise ", {"{comm comm}:{pid pid} " NOISE}},
	{"osnoise", " nmi_noise ", {NOISE}},
	{"osnoise",
	 " sample_threshold ",
	 {NOISE " interference {u64 interference}", "~" NOISE " interferences {u64 interference}"}},
	{"raw_syscalls", " sys_exit ", {"NR {long id} = {long ret}"}},
};

static bool list_has(const char *list, struct bytes name)
{
	struct bytes rest = bytes_of(list);

	while (scan_blanks(&rest))
		if (same_bytes(scan_word(&rest), name))
			return true;
	return false;
}

const struct known *known_find(struct bytes name)
{
	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (list_has(events[i].names, name))
			return &events[i];
	return NULL;
}

const char *known_system(struct bytes name)
{
	static const struct {
		const char *system, *prefixes;
	} systems[] = {
		{"syscalls", " sys_enter_ sys_exit_"},
		{"timer", " timer_ hrtimer_ itimer_ tick_stop"},
		{"power", " cpu_idle cpu_frequency clock_ suspend_resume wakeup_source_"},
		{"kmem", " kmalloc kfree kmem_ mm_page_ rss_stat"},
		{"vmscan", " mm_vmscan_"},
		{"compaction", " mm_compaction_"},
		{"oom", " mark_victim"},
		{"filemap", " mm_filemap_"},
		{"exceptions", " page_fault_"},
		{"preemptirq", " irq_disable irq_enable preempt_disable preempt_enable"},
		{"irq", " tasklet_"},
		{"net", " net_dev_ netif_"},
	};
	/* These begin their events' names. */
	static const char *const namesakes[] = {
		"sched",  "task", "block", "signal", "workqueue", "ipi",     "rcu",    "lock",
		"ext4",   "xfs",  "btrfs", "f2fs",   "jbd2",      "scsi",    "nvme",   "tcp",
		"binder", "kvm",  "drm",   "i915",   "amdgpu",    "thermal", "cgroup", "writeback"};
	struct bytes rest = name, first = scan_until(&rest, "_");

	for (size_t i = 0; i < COUNT_OF(systems); i++) {
		struct bytes prefixes = bytes_of(systems[i].prefixes);

		while (scan_blanks(&prefixes)) {
			struct bytes prefix = scan_word(&prefixes);

			if (name.size >= prefix.size &&
			    !memcmp(name.data, prefix.data, prefix.size))
				return systems[i].system;
		}
	}
	for (size_t i = 0; i < COUNT_OF(namesakes); i++)
		if (bytes_equal(first, namesakes[i]))
			return namesakes[i];
	return "text";
}

bool pattern_next(const char **pattern, struct piece *piece)
{
	const char *start = *pattern, *open = strchrnul(start, '{');

	*piece = (struct piece){{start, open - start}, {"", 0}, TYPE_UNKNOWN};
	*pattern = open;
	if (!*open)
		return open > start;
	const char *tag = open + 1, *space = strchrnul(tag, ' '), *close = strchrnul(space, '}');

	for (enum value_type type = 0; type < TYPE_COUNT && !piece->type; type++) {
		const char *candidate = type_info(type)->tag;

		if (*candidate == *tag && bytes_equal((struct bytes){tag, space - tag}, candidate))
			piece->type = type;
	}
	piece->name = (struct bytes){space + 1, close - space - 1};
	*pattern = close + 1;
	return true;
}

static bool is_text_type(enum value_type type)
{
	return type == TYPE_COMM || type == TYPE_WORD || type == TYPE_STRING;
}

static bool match(const char *pattern, struct bytes text, struct values *values);

/* A name may hold anything, so it ends at the first place from which all the rest matches. */
static bool match_string(const char *pattern, struct bytes text, struct value *value,
			 struct values *values)
{
	size_t count = values->count;
	size_t longest = value->type == TYPE_STRING ? text.size : MIN(text.size, LONGEST_NAME);

	for (size_t size = 0; size <= longest; size++) {
		struct bytes rest = text;

		value->text = scan_take(&rest, size);
		if (scan_peek(rest) == *pattern && match(pattern, rest, values))
			return true;
		values->count = count;
		if (value->type == TYPE_WORD && scan_peek(rest) == ' ')
			break;
	}
	return false;
}

static bool match(const char *pattern, struct bytes text, struct values *values)
{
	struct piece piece;

	while (pattern_next(&pattern, &piece)) {
		if (text.size < piece.literal.size ||
		    !same_bytes(scan_take(&text, piece.literal.size), piece.literal))
			return false;
		if (!piece.name.size)
			break;
		struct value *value = &values->items[values->count++];

		*value = (struct value){piece.name, piece.type, {"", 0}, 0};
		if (is_text_type(piece.type))
			return match_string(pattern, text, value, values);
		if (!value_scan(&text, value, values))
			return false;
	}
	return !text.size;
}

/* Gives the pairs that the pattern names their types. False if one is absent or malformed. */
static bool adopt_types(const char *pattern, struct values *values)
{
	struct piece piece;

	while (pattern_next(&pattern, &piece) && piece.name.size) {
		struct value *value = values_find(values, piece.name);

		if (!value)
			return false;
		struct bytes text = value->text;

		value->type = piece.type;
		if (!is_text_type(piece.type) && (!value_scan(&text, value, values) || text.size))
			return false;
	}
	return true;
}

bool known_parse(const struct known *known, struct bytes text, struct values *values)
{
	size_t count = 0;

	for (; count < COUNT_OF(known->patterns) && known->patterns[count]; count++) {
		const char *pattern = known->patterns[count];

		values->count = 0;
		if (match(pattern + (*pattern == '~'), text, values))
			return true;
	}
	for (size_t i = 0; i < count; i++) {
		values->count = 0;
		values_add_pairs(values, text);
		if (adopt_types(known->patterns[i], values))
			return true;
	}
	return false;
}
