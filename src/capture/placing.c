/* What placement asks of the kernel: the topology, affinities and priorities. */
#include <glob.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/io.h"
#include "capture/host.h"
#include "capture/placement.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
/* Readers sleep most of the time, and must get a CPU quickly when they wake. */
#define READER_NICENESS (-10)

typedef cpu_set_t cpu_mask[howmany(MAX_CPUS, CPU_SETSIZE)];

/* A kernel without the feature has no such file, or no number in it. */
static int add_listed_cpus(const char *path, struct ids *cpus, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (read_file(path, &text))
		return 0;
	text.size = strspn(buffer_text(&text), "0123456789,-");
	return text.size ? parse_ids(buffer_text(&text), MAX_CPUS - 1, cpus, err) : 0;
}

static int read_affinity(struct ids *cpus, struct error *err)
{
	cpu_mask mask;

	if (sched_getaffinity(0, sizeof(mask), mask))
		return fail_errno(err, "cannot tell which CPUs ktr may run on");
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(mask), mask) && !array_add(cpus, cpu))
			return fail_memory(err);
	return 0;
}

int topology_read(struct topology *topology, struct error *err)
{
	CLEANUP(globfree) glob_t lists = {0};

	glob("/sys/devices/system/node/node*/cpulist", 0, NULL, &lists);
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		struct ids *node = array_push(&topology->nodes);

		if (node ? add_listed_cpus(lists.gl_pathv[i], node, err) : fail_memory(err))
			return -1;
	}
	if (read_online_cpus(&topology->online, err) ||
	    add_listed_cpus(CPU_FOLDER "isolated", &topology->reserved, err) ||
	    add_listed_cpus(CPU_FOLDER "nohz_full", &topology->reserved, err))
		return -1;
	return read_affinity(&topology->started, err);
}

void topology_free(struct topology *topology)
{
	ids_free(&topology->online);
	ids_free(&topology->reserved);
	ids_free(&topology->started);
	array_each (node, &topology->nodes)
		ids_free(node);
	array_free(&topology->nodes);
}

int placement_open(struct placement *placement, const struct plan *plan, struct error *err)
{
	CLEANUP(topology_free) struct topology topology = {0};
	struct sched_param parameters = {0};
	int niceness = getpriority(PRIO_PROCESS, 0);

	sched_getparam(0, &parameters);
	placement->started.policy = sched_getscheduler(0);
	placement->started.priority = parameters.sched_priority;
	placement->started.niceness = niceness;
	placement->started.timer_slack_ns = prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
	placement->started.has_huge_pages = !prctl(PR_GET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL);
	placement->can_raise = !setpriority(PRIO_PROCESS, 0, niceness - 1);
	setpriority(PRIO_PROCESS, 0, niceness);
	if (topology_read(&topology, err) || read_affinity(&placement->started.cpus, err))
		return -1;
	placement->online_count = topology.online.count;
	return placement_plan(placement, &topology, plan, err);
}

/* A task that was free to follow its cpuset, or to use a CPU that comes online, stays so. */
static int set_affinity(const struct placement *placement, pid_t task, const struct ids *cpus)
{
	cpu_mask mask = {0}, now;

	array_each (cpu, cpus)
		CPU_SET_S(*cpu, sizeof(mask), mask);
	if (!sched_getaffinity(task, sizeof(now), now) && CPU_EQUAL_S(sizeof(mask), mask, now))
		return 0;
	if (cpus->count == placement->online_count)
		memset(mask, 0xff, sizeof(mask));
	return sched_setaffinity(task, sizeof(mask), mask);
}

static int set_policy(pid_t task, int policy, int priority)
{
	return sched_setscheduler(task, policy, &(struct sched_param){priority});
}

static int set_urgency(const struct placement *placement, pid_t task, enum urgency urgency)
{
	int niceness = placement->started.niceness;

	if (urgency == URGENCY_IDLE)
		return set_policy(task, placement->can_raise ? SCHED_IDLE : SCHED_BATCH, 0);
	setpriority(PRIO_PROCESS, task,
		    urgency == URGENCY_READER && !niceness ? READER_NICENESS : niceness);
	if (placement->priority)
		return set_policy(task, SCHED_FIFO, placement->priority);
	return set_policy(task, placement->started.policy, placement->started.priority);
}

void take_place(const struct placement *placement, pid_t task, const struct cpu_group *group,
		enum urgency urgency)
{
	set_affinity(placement, task, group ? &group->runs_on : &placement->cpus);
	set_urgency(placement, task, urgency);
}

/* The kernel clears or gathers a huge page in one go, during which even a real-time task may wait.
 */
static void allow_huge_pages(const struct placement *placement, bool allows)
{
	if (placement->started.has_huge_pages)
		prctl(PR_SET_THP_DISABLE, (unsigned long)!allows, 0UL, 0UL, 0UL);
}

int place_process(const struct placement *placement, const struct plan *plan, struct error *err)
{
	if (set_urgency(placement, 0, URGENCY_NORMAL) && placement->priority)
		return fail_errno(err, "-r: cannot take the real-time priority %d",
				  placement->priority);
	if (set_affinity(placement, 0, &placement->cpus) && plan->recorder_cpus.count)
		return fail(err, "--recorder-cpus: ktr's cpuset has none of these CPUs");
	allow_huge_pages(placement, false);
	return 0;
}

void leave_place(const struct placement *placement)
{
	set_policy(0, placement->started.policy, placement->started.priority);
	setpriority(PRIO_PROCESS, 0, placement->started.niceness);
	/* A real-time task has none, and its children do not get any back with another policy. */
	prctl(PR_SET_TIMERSLACK, (unsigned long)MAX(placement->started.timer_slack_ns, 0), 0UL, 0UL,
	      0UL);
	set_affinity(placement, 0, &placement->started.cpus);
	allow_huge_pages(placement, true);
}
