/* Where ktr's threads go on machines that no guest can be, and work at idle priority. */
#include <pthread.h>
#include <sched.h>

#include "../harness.h"
#include "base/io.h"
#include "capture/idler.h"

/* Two sockets of 64 cores, whose second threads are numbered after all the first. */
static const char *const large_nodes[] = {"0-63,128-191", "64-127,192-255", "", NULL};

struct machine {
	const char *online, *reserved, *started;
	const char *const *nodes;
	const char *recorded, *recorder_cpus;
};

static struct ids ids_of(const char *list)
{
	struct ids ids = {0};
	struct error err;

	REQUIRE(!list || !*list || !parse_ids(list, 8191, &ids, &err));
	return ids;
}

static void check_each_is_served_once(const struct cpu_groups *groups, const struct ids *cpus)
{
	size_t served = 0;

	array_each (group, groups)
		served += group->serves.count;
	CHECK_NUMBER(served, cpus->count);
	array_each (cpu, cpus)
		CHECK(ids_contain(&groups->items[cpu_group_of(groups, *cpu)].serves, *cpu));
}

static void check_plan(struct machine machine, const char *expected)
{
	CLEANUP(topology_free)
	struct topology topology = {ids_of(machine.online), ids_of(machine.reserved),
				    ids_of(machine.started ? machine.started : machine.online)};
	CLEANUP(plan_free)
	struct plan plan = {.cpus = ids_of(machine.recorded),
			    .recorder_cpus = ids_of(machine.recorder_cpus)};
	CLEANUP(placement_free) struct placement placement = {0};
	CLEANUP(buffer_free) struct buffer text = {0};
	const struct ids *recorded = machine.recorded ? &plan.cpus : &topology.online;
	struct error err;

	for (const char *const *node = machine.nodes; node && *node; node++)
		REQUIRE(array_add(&topology.nodes, ids_of(*node)));
	REQUIRE(!placement_plan(&placement, &topology, &plan, &err));
	placement_describe(&placement, true, &text);
	CHECK_TEXT(buffer_text(&text), expected);
	check_each_is_served_once(&placement.readers, recorded);
	check_each_is_served_once(&placement.unwinders, recorded);
}

static void threads_scale_to_256_cpus_and_stay_on_their_node(void)
{
	check_plan((struct machine){"0-255", .nodes = large_nodes},
		   "recorder on CPUs 0-255\n"
		   "read     CPUs 0-63,128-191, by 32 threads on 0-63,128-191\n"
		   "read     CPUs 64-127,192-255, by 32 threads on 64-127,192-255\n"
		   "unwind   CPUs 0-63,128-191, by 16 threads on 0-63,128-191\n"
		   "unwind   CPUs 64-127,192-255, by 16 threads on 64-127,192-255\n");
}

static void reserved_cpus_are_read_from_the_others_of_their_node(void)
{
	check_plan((struct machine){"0-255", "4-63,66-255", .nodes = large_nodes},
		   "recorder on CPUs 0-3,64-65\n"
		   "read     CPUs 0-63,128-191, by 4 threads on 0-3\n"
		   "read     CPUs 64-127,192-255, by 2 threads on 64-65\n"
		   "unwind   CPUs 0-63,128-191, by 4 threads on 0-3\n"
		   "unwind   CPUs 64-127,192-255, by 2 threads on 64-65\n");
}

static void a_node_without_a_recorder_cpu_is_read_from_another(void)
{
	check_plan((struct machine){"0-255", "2-3", .nodes = large_nodes, .recorded = "63-65",
				    .recorder_cpus = "3,2"},
		   "recorder on CPUs 2-3\n"
		   "read     CPUs 63-65, by 3 threads on 2-3\n"
		   "unwind   CPUs 63-65, by 2 threads on 2-3\n");
}

static void ktr_stays_where_it_was_started_unless_that_is_reserved(void)
{
	check_plan((struct machine){"0-3", "3", "2-3"}, "recorder on CPUs 2\n"
							"read     CPUs 0-3, by 1 thread on 2\n"
							"unwind   CPUs 0-3, by 1 thread on 2\n");
	check_plan((struct machine){"0-3", "3", "3"}, "recorder on CPUs 0-2\n"
						      "read     CPUs 0-3, by 3 threads on 0-2\n"
						      "unwind   CPUs 0-3, by 1 thread on 0-2\n");
}

static void count_run(void *runs)
{
	++*(int *)runs;
}

/* Like a job that gets no CPU, it ends only when its priority is raised. */
static void starve(void *runs)
{
	struct timespec pause = {.tv_nsec = NS_PER_MS};
	int policy;

	while (!pthread_getschedparam(pthread_self(), &policy, &(struct sched_param){0}) &&
	       policy == SCHED_IDLE)
		nanosleep(&pause, NULL);
	count_run(runs);
}

static void idle_jobs_run_once_and_do_not_starve(void)
{
	CLEANUP(placement_free) struct placement placement = {0};
	struct error err;
	int runs = 0;

	REQUIRE(!placement_open(&placement, &(struct plan){0}, &err));
	for (int round = 1; round <= 3; round++) {
		AUTO(idler_close) struct idler *idler = idler_open(&placement, NULL);

		for (int i = 1; i <= round; i++)
			idler_run(idler, i == round ? starve : count_run, &runs);
		idler_run(idler, count_run, &runs);
	}
	CHECK_NUMBER(runs, 2 + 3 + 4);
}

const struct test_case cases[] = {
	CASE(threads_scale_to_256_cpus_and_stay_on_their_node),
	CASE(reserved_cpus_are_read_from_the_others_of_their_node),
	CASE(a_node_without_a_recorder_cpu_is_read_from_another),
	CASE(ktr_stays_where_it_was_started_unless_that_is_reserved),
	CASE(idle_jobs_run_once_and_do_not_starve),
	{0},
};
