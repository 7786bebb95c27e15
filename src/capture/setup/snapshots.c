#include "capture/setup/snapshots.h"

#include "base/bytes.h"

static bool is_command(const char *trigger, const char *command)
{
	return starts_with(trigger + strspn(trigger, " \t"), command);
}

static bool is_histogram(const char *trigger)
{
	return is_command(trigger, "hist:");
}

static bool has_snapshot_action(const char *trigger)
{
	return is_histogram(trigger) && strstr(trigger, ".snapshot(");
}

static bool takes_snapshot(const char *trigger)
{
	return is_command(trigger, "snapshot") || has_snapshot_action(trigger);
}

static bool takes_several(const char *trigger)
{
	return takes_snapshot(trigger) &&
	       (has_snapshot_action(trigger) || !is_command(trigger, "snapshot:") ||
		strtoul(strchr(trigger, ':') + 1, NULL, 0) != 1);
}

static bool any_trigger(const struct plan *plan, bool (*fits)(const char *trigger))
{
	array_each (choice, &plan->choices)
		array_each (trigger, &choice->triggers)
			if (fits(*trigger))
				return true;
	return false;
}

bool plan_takes_snapshots(const struct plan *plan)
{
	return any_trigger(plan, takes_snapshot);
}

bool plan_has_histograms(const struct plan *plan)
{
	return any_trigger(plan, is_histogram);
}

bool plan_repeats_snapshots(const struct plan *plan)
{
	return any_trigger(plan, takes_several);
}

bool trigger_serves_snapshot(const struct plan *plan, const char *trigger)
{
	return takes_snapshot(trigger) ||
	       (is_histogram(trigger) && any_trigger(plan, has_snapshot_action));
}
