/* The tables of WHAT, WHO and HOW. */
#include "cli/record/flags.h"

#include <sched.h>

#include "capture/setup/function_commands.h"
#include "tracefs/ring.h"

#define IN_PLAN(member) offsetof(struct recording_settings, plan.member)
#define WHOLE_PLAN offsetof(struct recording_settings, plan)
#define MAX_PROFILE_HZ 100000
#define MAX_REAL_TIME_PRIORITY 99

static int add_choice(void *target, const char *value, struct error *err)
{
	struct plan *plan = target;

	plan->probes.latest = NULL;
	return array_add(&plan->choices, (struct event_choice){value, plan->excluding})
		       ? 0
		       : fail_memory(err);
}

static int add_exclusion(void *target, const char *value, struct error *err)
{
	struct plan *plan = target;

	return array_add(&plan->choices, (struct event_choice){value, true}) ? 0 : fail_memory(err);
}

static struct event_choice *last_choice(struct plan *plan, struct error *err)
{
	size_t count = plan->choices.count;

	while (count && plan->choices.items[count - 1].probe)
		count--;
	if (count && !plan->choices.items[count - 1].excludes)
		return &plan->choices.items[count - 1];
	fail_usage(err, "must follow the -e that it is for");
	return NULL;
}

static int add_kprobe(void *target, const char *value, struct error *err)
{
	struct probe_settings *probes = target;

	return add_text(&probes->kprobes, probes->latest = value, err);
}

static int add_uprobe(void *target, const char *value, struct error *err)
{
	struct probe_settings *probes = target;

	return add_text(&probes->uprobes, probes->latest = value, err);
}

/* With no probe before it, it waits for those that a command has as its words. */
static int add_probe_filter(struct probe_settings *probes, const char *text, struct error *err)
{
	array_each (filter, &probes->filters)
		if (filter->probe == probes->latest)
			return fail_usage(err, "%s has a filter already\nJoin them with && or ||.",
					  probes->latest ? probes->latest : "the probe");
	return array_add(&probes->filters, (struct probe_filter){probes->latest, text})
		       ? 0
		       : fail_memory(err);
}

static int set_filter(void *target, const char *value, struct error *err)
{
	struct plan *plan = target;

	if (!value[strspn(value, " \t")])
		return fail_usage(err, "the filter is empty");
	if (plan->probes.latest || !plan->choices.count)
		return add_probe_filter(&plan->probes, value, err);

	struct event_choice *choice = last_choice(plan, err);

	if (!choice)
		return -1;
	if (choice->filter)
		return fail_usage(err, "-e %s has a filter already\nJoin them with && or ||.",
				  choice->patterns);
	choice->filter = value;
	return 0;
}

static int add_trigger(void *target, const char *value, struct error *err)
{
	struct event_choice *choice = last_choice(target, err);

	return choice ? add_text(&choice->triggers, value, err) : -1;
}

const struct flag what_flags[] = {
	{'e', "event", "EVENT", "a system, an event, SYSTEM:EVENT, a glob, a comma list, or all",
	 add_choice, WHOLE_PLAN},
	{0, "exclude", "EVENT", "leave these events out", add_exclusion, WHOLE_PLAN},
	{'v', NULL, NULL, "each later -e leaves events out", set_true, IN_PLAN(excluding)},
	{'f', "filter", "FILTER",
	 "a filter for the -e or probe before it: 'prev_pid != 0', 'ret < 0'", set_filter,
	 WHOLE_PLAN},
	{'R', "trigger", "TRIGGER", "a kernel trigger for the -e before it: 'stacktrace'",
	 add_trigger, WHOLE_PLAN},
	{'T', "stacktrace", NULL, "the kernel and user stack with every event and probe", set_true,
	 IN_PLAN(stack_per_event)},
	{0, "syscall-buffers", NULL,
	 "keep the start of what each write holds, where the kernel copies that", set_true,
	 IN_PLAN(syscall_buffers)},
	{0, "kprobe", "PROBE", "calls of a kernel function: 'vfs_read', 'ext4:ext4_*'", add_kprobe,
	 IN_PLAN(probes)},
	{0, "uprobe", "PROBE",
	 "calls of a program's function: './bin:func', 'libc:malloc'; or a USDT probe: './bin:%app:start'",
	 add_uprobe, IN_PLAN(probes)},
	{0},
};

const struct flag short_call_flags[] = {
	{0, "min", "DURATION", "leave out the probes' calls that are shorter", set_duration,
	 IN_PLAN(probes.min_ns)},
	{0},
};

static int set_tracer(void *target, const char *value, struct error *err)
{
	const char **name = target;

	if (*name && strcmp(*name, value) != 0)
		return fail_usage(err, "a recording has one tracer, and %s was named before",
				  *name);
	*name = value;
	return 0;
}

static int add_functions(void *target, const char *value, struct error *err)
{
	return plan_add_functions(target, value, err);
}

/* A number, or in rtla's words: "f:80", "r:80" or "o:-5". */
static int set_thread_priority(void *target, const char *value, struct error *err)
{
	const char *number = *value && value[1] == ':' ? value + 2 : value;
	int letter = number == value ? 'f' : *value;
	char *end;
	long level = strtol(number, &end, 10);
	bool is_real_time =
		(letter == 'f' || letter == 'r') && level >= 1 && level <= MAX_REAL_TIME_PRIORITY;

	if (end == number || *end ||
	    !(is_real_time || (letter == 'o' && level >= -20 && level <= 19)))
		return fail_usage(
			err,
			"'%s' is not a priority\nWrite 1 to 99 for SCHED_FIFO, r:1 to r:99 "
			"for SCHED_RR, or o:NICE for an ordinary thread.",
			value);
	*(struct thread_priority *)target = (struct thread_priority){value,
								     !is_real_time   ? SCHED_OTHER
								     : letter == 'f' ? SCHED_FIFO
										     : SCHED_RR,
								     (int)level};
	return 0;
}

const struct flag tracer_flags[] = {
	{'p', "tracer", "TRACER", "function, function_graph, or another of 'ktr list tracers'",
	 set_tracer, IN_PLAN(tracer.name)},
	{'l', "only", "FUNC",
	 "trace only these functions: a name, a glob, or MODULE:GLOB; or act at their calls: FUNC:stacktrace, FUNC:traceoff",
	 add_functions, WHOLE_PLAN},
	{'n', "never", "FUNC", "never trace these functions", add_text, IN_PLAN(tracer.never)},
	{'g', "graph", "FUNC", "these functions and all that they call; implies function_graph",
	 add_text, IN_PLAN(tracer.roots)},
	{0, "max-graph-depth", "N", "follow calls only this deep", set_count,
	 IN_PLAN(tracer.max_depth)},
	{0, "threshold", "DURATION",
	 "keep only longer calls, or osnoise's longer gaps; stop timerlat at this latency",
	 set_duration, IN_PLAN(tracer.threshold_ns)},
	{0, "period", "DURATION", "of --timerlat's timer (1ms), or of --osnoise's samples (1s)",
	 set_limit, IN_PLAN(tracer.period_ns)},
	{0, "runtime", "DURATION", "how long --osnoise spins in each period (all of it)", set_limit,
	 IN_PLAN(tracer.runtime_ns)},
	{0, "tracer-priority", "PRIO",
	 "of the threads of --timerlat (95) or --osnoise (o:0): 1 to 99, r:PRIO or o:NICE",
	 set_thread_priority, IN_PLAN(tracer.priority)},
	{0, "func-stack", NULL, "a kernel stack at each function of -l", set_true,
	 IN_PLAN(tracer.stack_per_function)},
	{'O', "option", "OPTION", "an ftrace option: NAME, noNAME or NAME=VALUE", add_text,
	 IN_PLAN(tracer.options)},
	{0},
};

static int set_profile(void *target, const char *value, struct error *err)
{
	uint64_t *hz = target;

	*hz = DEFAULT_PROFILE_HZ;
	if (value && parse_count(value, MAX_PROFILE_HZ, hz, err))
		return -1;
	return *hz ? 0 : fail_usage(err, "must be at least 1");
}

static int set_unwind(void *target, const char *value, struct error *err)
{
	if (strcmp(value, "dwarf") != 0 && strcmp(value, "fp") != 0)
		return fail_usage(err, "'%s' is not dwarf or fp", value);
	*(enum unwind_method *)target = *value == 'd' ? UNWIND_DWARF : UNWIND_FRAME_POINTERS;
	return 0;
}

static int set_stack_size(void *target, const char *value, struct error *err)
{
	uint64_t *size = target;

	if (parse_size(value, 1, size, err))
		return -1;
	if (*size < 1024 || *size > 64 << 10)
		return fail_usage(err, "must be from 1K to 64K, the most that the kernel copies");
	*size = MIN(*size & ~7ULL, LARGEST_STACK_COPY);
	return 0;
}

static bool describe_analysis_flag(const struct ktr_plugin *plugin, struct flag *flag)
{
	flag->help = plugin->record_help;
	return flag->help;
}

const struct flag analysis_flags[] = {
	{.apply = add_text,
	 .offset = offsetof(struct recording_settings, analyses),
	 .of_analysis = describe_analysis_flag},
	{0, "why", NULL,
	 "all that 'ktr why' uses: the whole scheduler, interrupts, I/O, locks, stacks, samples",
	 set_true, offsetof(struct recording_settings, why)},
	{0, "run", "NAME", "what any analysis of 'ktr list plugins' reads", add_text,
	 offsetof(struct recording_settings, analyses)},
	{0, "plugin", "FILE.so", "what this analysis reads", add_text,
	 offsetof(struct recording_settings, plugin_files)},
	{0, "profile", "[=HZ]", "sample the stacks of running code (999 times a second)",
	 set_profile, IN_PLAN(perf.profile_hz)},
	{0, "profile-event", "COUNTER", "sample by this counter, such as cycles; implies --profile",
	 set_text, IN_PLAN(perf.profile_event)},
	{0, "unwind", "dwarf|fp", "how to walk user stacks (dwarf)", set_unwind,
	 IN_PLAN(perf.unwind)},
	{0, "stack-size", "SIZE", "how much of a user stack to copy (32K at samples, 8K at events)",
	 set_stack_size, IN_PLAN(perf.stack_size)},
	{0},
};

static int add_cpumask(void *target, const char *value, struct error *err)
{
	return strcmp(value, "-1") ? ring_parse_cpumask(value, target, err) : 0;
}

const struct flag who_flags[] = {
	{'a', "all", NULL, "the whole machine, as when nobody is named", set_true,
	 IN_PLAN(all_tasks)},
	{'P', "pid", "PID,...", "these processes, with all their threads and descendants", add_pids,
	 IN_PLAN(pids)},
	{0, "cpus", "LIST", "only these CPUs: 0,2-5", add_cpus, IN_PLAN(cpus)},
	{'M', "cpumask", "MASK", "the same, as a hexadecimal mask", add_cpumask, IN_PLAN(cpus)},
	{'F', NULL, NULL, "only COMMAND, as is the default", ignore_flag},
	{'c', NULL, NULL, "follow children, as is the default", ignore_flag},
	{0},
};

static int add_name(void *target, const char *value, struct error *err)
{
	return *value ? add_text(target, value, err) : fail_usage(err, "must not be empty");
}

const struct flag service_flags[] = {
	{0, "cgroup", "PATH", "the processes in this cgroup or below it, and those that join later",
	 add_name, IN_PLAN(cgroups)},
	{0, "comm", "NAME", "the processes with a thread of this name, or glob, now or later",
	 add_name, IN_PLAN(comms)},
	{0},
};

int set_limit(void *target, const char *value, struct error *err)
{
	if (set_duration(target, value, err))
		return -1;
	return *(uint64_t *)target ? 0 : fail_usage(err, "must be above 0");
}

static int set_buffer_size(void *target, const char *value, struct error *err)
{
	if (parse_size(value, 1024, target, err))
		return -1;
	return *(uint64_t *)target ? 0 : fail_usage(err, "must be above 0");
}

static int set_priority(void *target, const char *value, struct error *err)
{
	return parse_count(value, MAX_REAL_TIME_PRIORITY, target, err);
}

const struct flag how_flags[] = {
	{'d', "duration", "DURATION", "end after this long: 500ms, 10s, 2m", set_limit,
	 IN_PLAN(duration_ns)},
	{'b', "buffer-size", "SIZE", "the kernel's buffer for each CPU: 64M; a bare number is KiB",
	 set_buffer_size, IN_PLAN(buffer_bytes)},
	{'C', "clock", "CLOCK", "one of 'ktr list clocks' (mono)", set_text, IN_PLAN(clock)},
	{0, "user", "USER", "run COMMAND as this user", set_text, IN_PLAN(user)},
	{0, "arguments", NULL, "store COMMAND's arguments too, and not only its name", set_true,
	 offsetof(struct recording_settings, stores_arguments)},
	{0, "force", NULL, "place a probe that ktr cannot show to be safe", set_true,
	 IN_PLAN(probes.force)},
	{0, "dry-run", NULL, "print what would be recorded, and change nothing", set_true,
	 offsetof(struct recording_settings, dry_run)},
	{0},
};

const struct flag placement_flags[] = {
	{0, "recorder-cpus", "LIST", "run ktr itself only on these CPUs (all but the isolated)",
	 add_cpus, IN_PLAN(recorder_cpus)},
	{'r', "priority", "PRIO", "run ktr itself at this real-time priority, from 1 to 99",
	 set_priority, IN_PLAN(recorder_priority)},
	{0},
};

const struct flag output_flags[] = {
	{'o', "output", "FILE",
	 "where to save (" DEFAULT_RECORDING "); - is standard output, and "
	 "a name in .dat gives a trace.dat",
	 set_text, offsetof(struct recording_settings, output)},
	{0},
};
