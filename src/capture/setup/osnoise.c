#include "capture/setup/osnoise.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/perf/proc.h"
#include "capture/placement.h"
#include "capture/tasks.h"
#include "tracefs/ring.h"

/* The kernel's own defaults and limits. */
#define TIMERLAT_PERIOD_NS NS_PER_MS
#define SHORTEST_TIMERLAT_PERIOD_NS (100 * NS_PER_US)
#define LONGEST_TIMERLAT_PERIOD_NS NS_PER_S
#define OSNOISE_PERIOD_NS NS_PER_S
#define SHORTEST_OSNOISE_REST_NS NS_PER_MS

#define META_PRIORITY "tracer_priority"
#define KTHREADD 2
#define THREAD_START_NS (60 * NS_PER_S)

static bool is_timerlat(const struct tracer *tracer)
{
	return !strcmp(tracer->name, "timerlat");
}

static uint64_t period_of(const struct tracer *tracer)
{
	const struct tracer_settings *settings = tracer->settings;

	if (settings->period_ns)
		return settings->period_ns;
	return is_timerlat(tracer) ? TIMERLAT_PERIOD_NS
				   : MAX(OSNOISE_PERIOD_NS, settings->runtime_ns);
}

static uint64_t runtime_of(const struct tracer *tracer)
{
	return tracer->settings->runtime_ns ? tracer->settings->runtime_ns : period_of(tracer);
}

static bool sets_period(const struct tracer_settings *settings)
{
	return settings->is_for_analysis || settings->period_ns || settings->runtime_ns;
}

static int check_timerlat(const struct tracer *tracer, struct error *err)
{
	if (tracer->settings->runtime_ns)
		return fail_usage(err, "--runtime is for --osnoise");
	if (period_of(tracer) < SHORTEST_TIMERLAT_PERIOD_NS ||
	    period_of(tracer) > LONGEST_TIMERLAT_PERIOD_NS)
		return fail_usage(err, "timerlat's --period must be from 100us to 1s");
	return 0;
}

static int check_osnoise(const struct tracer *tracer, bool has_spare_cpu, struct error *err)
{
	if (runtime_of(tracer) > period_of(tracer))
		return fail_usage(err, "--runtime must not be longer than --period");
	if (tracer->settings->priority.policy != SCHED_OTHER && !has_spare_cpu &&
	    period_of(tracer) - runtime_of(tracer) < SHORTEST_OSNOISE_REST_NS)
		return fail_usage(err,
				  "osnoise would spin on every CPU at a real-time priority, and "
				  "starve the machine\nLeave a CPU out with --cpus, or give a "
				  "--runtime that is at least 1ms below --period.");
	return 0;
}

int osnoise_check(const struct tracer *tracer, struct error *err)
{
	const struct tracer_settings *settings = tracer->settings;
	CLEANUP(ids_free) struct ids online = {0};

	if (!tracer_measures_noise(tracer->name))
		return settings->period_ns || settings->runtime_ns || settings->priority.text
			       ? fail_usage(err,
					    "--period, --runtime and --tracer-priority are for "
					    "--timerlat and --osnoise")
			       : 0;
	if (settings->period_ns % NS_PER_US || settings->runtime_ns % NS_PER_US)
		return fail_usage(
			err, "--period and --runtime take whole microseconds, as the kernel does");
	if (settings->priority.text && in_pid_namespace())
		return fail(err, "--tracer-priority cannot be used inside a pid namespace, which "
				 "hides the kernel's threads");
	if (read_online_cpus(&online, err))
		return -1;
	array_each (cpu, tracer->cpus)
		if (!ids_contain(&online, *cpu))
			return fail(err, "%s cannot measure CPU %u, which is offline", tracer->name,
				    *cpu);
	return is_timerlat(tracer)
		       ? check_timerlat(tracer, err)
		       : check_osnoise(tracer,
				       tracer->cpus->count && tracer->cpus->count < online.count,
				       err);
}

static int set_time(struct journal *journal, const char *name, uint64_t ns, struct error *err)
{
	return journal_set(journal, TEXT("osnoise/%s", name), TEXT("%llu", ns / NS_PER_US), err);
}

/* The runtime may at no moment exceed the period, nor when the two are put back. */
static int set_period(const struct tracer *tracer, struct journal *journal,
		      const struct tracedir *top, struct error *err)
{
	uint64_t before_us;

	if (is_timerlat(tracer))
		return set_time(journal, "timerlat_period_us", period_of(tracer), err);
	if (tracedir_read_number(top, "osnoise/period_us", &before_us, err) ||
	    (period_of(tracer) / NS_PER_US > before_us &&
	     set_time(journal, "period_us", period_of(tracer), err)) ||
	    set_time(journal, "runtime_us", runtime_of(tracer), err))
		return -1;
	return set_time(journal, "period_us", period_of(tracer), err);
}

static int set_cpus(const struct tracer *tracer, struct journal *journal,
		    const struct tracedir *top, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	CLEANUP(buffer_free) struct buffer list = {0};

	array_each (cpu, tracer->cpus)
		if (!array_add(&cpus, *cpu))
			return fail_memory(err);
	if (!cpus.count && ring_list_cpus(top, &cpus, err))
		return -1;
	array_sort(&cpus, compare_ids);
	describe_cpu_ranges(&cpus, &list);
	return list.failed ? fail_memory(err)
			   : journal_set(journal, "osnoise/cpus", buffer_text(&list), err);
}

/* osnoise/options lists each option as NAME or as NO_NAME. Older kernels have none. */
static int switch_option(struct journal *journal, const struct tracedir *top, const char *from,
			 const char *to, struct error *err)
{
	static const char file[] = "osnoise/options";
	CLEANUP(strings_free) struct strings words = {0};

	if (tracedir_has(top, file) && tracedir_read_words(top, file, &words, err))
		return -1;
	if (!strings_contain(&words, from))
		return 0;
	return journal_will_append(journal, file, from, err) ? -1
							     : tracedir_append(top, file, to, err);
}

/* What an earlier rtla may have left, and would change the figures or end the recording. */
static int set_defaults(struct journal *journal, const struct tracedir *top, struct error *err)
{
	static const char *const options[][2] = {
		{"NO_OSNOISE_WORKLOAD", "OSNOISE_WORKLOAD"},
		{"OSNOISE_PREEMPT_DISABLE", "NO_OSNOISE_PREEMPT_DISABLE"},
		{"OSNOISE_IRQ_DISABLE", "NO_OSNOISE_IRQ_DISABLE"},
	};
	static const char *const limits[] = {"stop_tracing_us", "stop_tracing_total_us",
					     "print_stack"};

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (switch_option(journal, top, options[i][0], options[i][1], err))
			return -1;
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (tracedir_has(top, TEXT("osnoise/%s", limits[i])) &&
		    set_time(journal, limits[i], 0, err))
			return -1;
	return 0;
}

static int refuse_if_running(const struct tracedir *top, struct error *err)
{
	CLEANUP(strings_free) struct strings instances = {0};
	struct setting tracer;
	struct error ignored;

	if (tracedir_list(top, "instances", &instances, err))
		return -1;
	if (!strings_add(&instances, ".."))
		return fail_memory(err);
	array_each (name, &instances)
		if (!tracedir_read_setting(top, TEXT("instances/%s/current_tracer", *name), &tracer,
					   &ignored) &&
		    tracer_measures_noise(tracer.text))
			return fail(err,
				    "the %s tracer is running already, in %s\nThe kernel has one "
				    "set of its threads and settings. Wait for it to end.",
				    tracer.text, strcmp(*name, "..") ? *name : "the top level");
	return 0;
}

int osnoise_prepare(const struct tracer *tracer, const struct instance *instance,
		    const struct tracedir *top, struct error *err)
{
	const struct tracer_settings *settings = tracer->settings;
	struct journal *journal = instance->journal;
	bool sets_cpus = settings->is_for_analysis || tracer->cpus->count;
	bool stops = tracer_stops_at_threshold(tracer);

	if (!sets_period(settings) && !sets_cpus && !stops && !settings->priority.text)
		return 0;
	if (refuse_if_running(top, err) ||
	    (settings->is_for_analysis && set_defaults(journal, top, err)) ||
	    (sets_period(settings) && set_period(tracer, journal, top, err)) ||
	    (sets_cpus && set_cpus(tracer, journal, top, err)) ||
	    (stops && (switch_option(journal, top, "PANIC_ON_STOP", "NO_PANIC_ON_STOP", err) ||
		       set_time(journal, "stop_tracing_total_us", settings->threshold_ns, err))))
		return -1;
	/* Undone first: the old settings must not act on threads that are still running. */
	return instance->is_borrowed
		       ? 0
		       : journal_will_write(
				 journal, TEXT("instances/%s/current_tracer", instance->dir->name),
				 "nop", err);
}

static bool is_thread_of(const char *tracer, pid_t task)
{
	struct proc_stat stat;
	char comm[COMM_SIZE];

	return task_read_name(task, comm) && starts_with(comm, TEXT("%s/", tracer)) &&
	       proc_read_stat(task, &stat) && stat.parent == KTHREADD;
}

/* A timerlat thread begins by taking a priority of its own, which must not come after ours. */
static void await_start(pid_t thread)
{
	uint64_t since = monotonic_ns();

	while (sched_getscheduler(thread) == SCHED_OTHER &&
	       monotonic_ns() - since < THREAD_START_NS)
		usleep(1000);
}

static int set_thread_priority(pid_t thread, const struct thread_priority *priority)
{
	if (priority->policy != SCHED_OTHER)
		return sched_setscheduler(thread, priority->policy,
					  &(struct sched_param){priority->value});
	return sched_setscheduler(thread, SCHED_OTHER, &(struct sched_param){0})
		       ? -1
		       : setpriority(PRIO_PROCESS, thread, priority->value);
}

/* The threads end with the tracer, so there is nothing to put back. */
int osnoise_set_priority(const char *tracer, const struct thread_priority *priority,
			 struct error *err)
{
	CLEANUP(ids_free) struct ids processes = {0};
	bool has_any = false;

	if (!priority->text)
		return 0;
	if (!proc_list(&processes))
		return fail_memory(err);
	array_each (process, &processes) {
		if (!is_thread_of(tracer, (pid_t)*process))
			continue;
		if (!strcmp(tracer, "timerlat"))
			await_start((pid_t)*process);
		if (set_thread_priority((pid_t)*process, priority))
			return fail_errno(err, "cannot give the threads of %s the priority %s",
					  tracer, priority->text);
		has_any = true;
	}
	return has_any ? 0 : fail(err, "--tracer-priority: %s started no threads", tracer);
}

bool osnoise_note_priority(const struct thread_priority *priority, struct meta *meta)
{
	return !priority->text || meta_set(meta, META_PRIORITY,
					   bytes_of(TEXT("%d %d %s", priority->policy,
							 priority->value, priority->text)));
}

int osnoise_renew_priority(const struct tracedir *dir, const struct meta *meta, struct error *err)
{
	const char *noted = meta_get(meta, META_PRIORITY);
	struct thread_priority priority;
	struct setting tracer;
	char *rest;

	if (!noted)
		return 0;
	if (tracedir_read_setting(dir, "current_tracer", &tracer, err))
		return -1;
	priority.policy = (int)strtol(noted, &rest, 10);
	priority.value = (int)strtol(rest, &rest, 10);
	priority.text = rest + strspn(rest, " ");
	return tracer_measures_noise(tracer.text)
		       ? osnoise_set_priority(tracer.text, &priority, err)
		       : 0;
}

void osnoise_describe(const struct tracer *tracer, struct buffer *out)
{
	const struct tracer_settings *settings = tracer->settings;

	if (sets_period(settings) && !is_timerlat(tracer))
		buffer_printf(out, ", for %s of", show_duration(runtime_of(tracer)).text);
	if (sets_period(settings))
		buffer_printf(out, "%s every %s", is_timerlat(tracer) ? "," : "",
			      show_duration(period_of(tracer)).text);
	if (settings->priority.text)
		buffer_printf(out, ", at priority %s", settings->priority.text);
}
