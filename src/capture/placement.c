/* The plan, which is a function of the topology alone. */
#include "capture/placement.h"

#include "base/util.h"

/* A thread keeps up with so many busy CPUs. A few more threads spread a small machine's load. */
#define CPUS_PER_READER 4
#define FEWEST_READERS 4
#define CPUS_PER_UNWINDER 8
#define FEWEST_UNWINDERS 1

/* Adds those of `from` that are in `other`, or those that are not. False when out of memory. */
static bool select_ids(struct ids *to, const struct ids *from, const struct ids *other, bool inside)
{
	array_each (id, from)
		if (ids_contain(other, *id) == inside && !array_add(to, *id))
			return false;
	array_sort(to, compare_ids);
	return true;
}

static bool add_ids(struct ids *to, const struct ids *from)
{
	return select_ids(to, from, &(struct ids){0}, false);
}

/* Whoever starts ktr on a reserved CPU means the command to run there. */
static bool choose_cpus(struct ids *cpus, const struct topology *topology)
{
	CLEANUP(ids_free) struct ids ordinary = {0};

	return select_ids(&ordinary, &topology->online, &topology->reserved, false) &&
	       select_ids(cpus, &ordinary, &topology->started, true) &&
	       (cpus->count || add_ids(cpus, ordinary.count ? &ordinary : &topology->online));
}

/* ktr's own work would be counted as noise there. It stays if it has nowhere else to go. */
static void leave_measured_cpus(struct ids *cpus, const struct plan *plan)
{
	size_t kept = 0;

	if (!tracer_measures_noise(plan->tracer.name))
		return;
	array_each (cpu, cpus)
		if (!ids_contain(&plan->cpus, *cpu))
			cpus->items[kept++] = *cpu;
	cpus->count = kept ? kept : cpus->count;
}

static bool share_out(struct cpu_groups *groups, const struct ids *served,
		      const struct ids *runs_on, size_t cpus_each, size_t fewest)
{
	size_t wanted = MAX(howmany(served->count, cpus_each), fewest);
	size_t count = MIN(wanted, MIN(served->count, runs_on->count));

	for (size_t i = 0; i < count; i++) {
		size_t first = i * served->count / count, end = (i + 1) * served->count / count;
		struct cpu_group *group = array_push(groups);

		if (!group || !add_ids(&group->runs_on, runs_on) ||
		    !add_ids(&group->serves, &(struct ids){served->items + first, end - first}))
			return false;
	}
	return true;
}

static bool serve(struct placement *placement, const struct ids *served, const struct ids *runs_on)
{
	return share_out(&placement->readers, served, runs_on, CPUS_PER_READER, FEWEST_READERS) &&
	       share_out(&placement->unwinders, served, runs_on, CPUS_PER_UNWINDER,
			 FEWEST_UNWINDERS);
}

/* Takes the node's CPUs out of `left`, unless no thread may run on it. */
static bool serve_node(struct placement *placement, const struct ids *node, struct ids *left)
{
	CLEANUP(ids_free) struct ids runs_on = {0}, served = {0}, rest = {0};

	if (!select_ids(&runs_on, &placement->cpus, node, true))
		return false;
	if (!runs_on.count)
		return true;
	if (!select_ids(&served, left, node, true) || !select_ids(&rest, left, node, false))
		return false;
	left->count = 0;
	return add_ids(left, &rest) && serve(placement, &served, &runs_on);
}

int placement_plan(struct placement *placement, const struct topology *topology,
		   const struct plan *plan, struct error *err)
{
	const struct ids *asked = &plan->recorder_cpus;
	CLEANUP(ids_free) struct ids left = {0};

	array_each (cpu, asked)
		if (!ids_contain(&topology->online, *cpu))
			return fail(err, "--recorder-cpus: this machine has no CPU %u online",
				    *cpu);
	placement->priority = (int)plan->recorder_priority;

	bool ok = (asked->count ? add_ids(&placement->cpus, asked)
				: choose_cpus(&placement->cpus, topology)) &&
		  select_ids(&left, &topology->online, &plan->cpus, true) &&
		  (left.count || add_ids(&left, &topology->online));

	if (!asked->count)
		leave_measured_cpus(&placement->cpus, plan);
	array_each (node, &topology->nodes)
		ok = ok && serve_node(placement, node, &left);
	return ok && serve(placement, &left, &placement->cpus) ? 0 : fail_memory(err);
}

void describe_cpu_ranges(const struct ids *cpus, struct buffer *out)
{
	for (size_t first = 0, last = 0; first < cpus->count; first = ++last) {
		while (last + 1 < cpus->count && cpus->items[last + 1] == cpus->items[last] + 1)
			last++;
		buffer_printf(out, "%s%u", first ? "," : "", cpus->items[first]);
		if (last > first)
			buffer_printf(out, "-%u", cpus->items[last]);
	}
}

/* A line for each node, whose groups follow each other. */
static void describe_groups(const char *label, const struct cpu_groups *groups, struct buffer *out)
{
	for (size_t first = 0, end = 0; first < groups->count; first = end) {
		const struct ids *runs_on = &groups->items[first].runs_on;
		CLEANUP(ids_free) struct ids served = {0};

		for (; end < groups->count && groups->items[end].runs_on.count == runs_on->count &&
		       groups->items[end].runs_on.items[0] == runs_on->items[0];
		     end++)
			out->failed |= !add_ids(&served, &groups->items[end].serves);
		buffer_printf(out, "%-8s CPUs ", label);
		describe_cpu_ranges(&served, out);
		buffer_printf(out, ", by %zu thread%s on ", end - first, plural(end - first));
		describe_cpu_ranges(runs_on, out);
		buffer_add_char(out, '\n');
	}
}

void placement_describe(const struct placement *placement, bool unwinds, struct buffer *out)
{
	buffer_add_text(out, "recorder on CPUs ");
	describe_cpu_ranges(&placement->cpus, out);
	if (placement->priority)
		buffer_printf(out, ", at real-time priority %d", placement->priority);
	buffer_add_char(out, '\n');
	describe_groups("read", &placement->readers, out);
	if (unwinds)
		describe_groups("unwind", &placement->unwinders, out);
}

size_t cpu_group_of(const struct cpu_groups *groups, uint32_t cpu)
{
	array_each (group, groups)
		if (ids_contain(&group->serves, cpu))
			return group - groups->items;
	return cpu % MAX(groups->count, 1);
}

static void groups_free(struct cpu_groups *groups)
{
	array_each (group, groups) {
		ids_free(&group->serves);
		ids_free(&group->runs_on);
	}
	array_free(groups);
}

void placement_free(struct placement *placement)
{
	ids_free(&placement->cpus);
	groups_free(&placement->readers);
	groups_free(&placement->unwinders);
	ids_free(&placement->started.cpus);
}
