#include "counters/cores.h"

#include <glob.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/io.h"
#include "base/util.h"

#define PMU_TYPE_SHIFT 32 /* PERF_PMU_TYPE_SHIFT, which older headers lack */

static bool add_pmu(const char *cpus_file, struct ids *types)
{
	CLEANUP(buffer_free) struct buffer path = {0}, type = {0};

	buffer_printf(&path, "%.*stype", (int)(strlen(cpus_file) - strlen("cpus")), cpus_file);
	return read_file(buffer_text(&path), &type) ||
	       array_add(types, strtoul(buffer_text(&type), NULL, 10));
}

/* A PMU of the cores has the file `cpus`, where others have `cpumask`. */
bool list_core_pmus(const char *folder, struct ids *types)
{
	CLEANUP(buffer_free) struct buffer pattern = {0};
	CLEANUP(globfree) glob_t found = {0};

	buffer_printf(&pattern, "%s/*/cpus", folder);
	if (pattern.failed || glob(buffer_text(&pattern), 0, NULL, &found) == GLOB_NOSPACE)
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!add_pmu(found.gl_pathv[i], types))
			return false;
	return true;
}

bool parts_by_pmu(uint32_t type, uint64_t config, const struct ids *pmus, struct count_parts *parts)
{
	parts->count = 0;
	if (pmus->count < 2 || (type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE))
		return array_add(parts, (struct count_part){config, -1});
	array_each (pmu, pmus)
		if (!array_add(parts,
			       (struct count_part){(uint64_t)*pmu << PMU_TYPE_SHIFT | config, -1}))
			return false;
	return true;
}

bool parts_by_cpu(uint64_t config, const struct ids *cpus, struct count_parts *parts)
{
	parts->count = 0;
	array_each (cpu, cpus)
		if (!array_add(parts, (struct count_part){config, (int)*cpu}))
			return false;
	return true;
}
