/* What the kernel's power events leave out: the idle states' names, and the frequency so far. */
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "capture/snapshot/snapshot.h"

static const struct snapshot_event events[] = {
	{"idle_state",
	 {{"cpu_id", SNAPSHOT_INT}, {"state", SNAPSHOT_INT}, {"name", SNAPSHOT_TEXT}}},
	{"frequency", {{"cpu_id", SNAPSHOT_INT}, {"khz", SNAPSHOT_U64}}},
	{0},
};

/* Its first line, or NULL. */
static const char *read_of_cpu(uint32_t cpu, const char *file, struct buffer *text)
{
	text->size = 0;
	if (read_file(TEXT("/sys/devices/system/cpu/cpu%u/%s", cpu, file), text))
		return NULL;
	text->size = strcspn(buffer_text(text), "\n");
	return buffer_text(text);
}

/* Where the hardware picks it, no event tells of a change, and what sysfs gives is an average. */
static uint64_t read_khz(uint32_t cpu)
{
	CLEANUP(buffer_free) struct buffer list = {0}, current = {0};
	const char *steps = read_of_cpu(cpu, "cpufreq/scaling_available_frequencies", &list);
	const char *text = steps ? read_of_cpu(cpu, "cpufreq/scaling_cur_freq", &current) : NULL;
	uint64_t khz = text ? strtoull(text, NULL, 10) : 0, step;

	for (char *end; khz && (step = strtoull(steps, &end, 10)); steps = end)
		if (step == khz)
			return khz;
	return 0;
}

static void read_cpu(struct snapshot *snapshot, uint32_t cpu)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t khz = read_khz(cpu);
	const char *name;

	if (khz)
		snapshot_add(snapshot, &events[1], 0, (struct snapshot_value[]){{cpu}, {khz}});
	for (uint32_t i = 0; (name = read_of_cpu(cpu, TEXT("cpuidle/state%u/name", i), &text)); i++)
		snapshot_add(snapshot, &events[0], 0,
			     (struct snapshot_value[]){{cpu}, {i}, {.data = name}});
}

static void read_cpus(struct snapshot *snapshot, const struct ids *processes)
{
	for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
		read_cpu(snapshot, (uint32_t)cpu);
}

/* It is repeated for the flight recorder, and for the time after a loss. */
const struct snapshot_subject power_subject = {events, RESTATE_AFTER_NS, read_cpus,
					       .is_of_machine = true};
