#include "capture/probes/judge.h"

/* Beyond this, the entries are those of calls whose returns the kernel has missed. */
#define DEEPEST_NESTING 65536
#define RETURN_ADDRESS_SIZE 8

struct call {
	uint64_t ts, position, min_ns;
	struct findings findings;
	enum truth truth;       /* by its entry alone */
	struct ruling *pending; /* that of its entry, while it is */
};

/* Those that share a key in the map follow each other. */
struct open_calls {
	uint32_t site;
	uint64_t owner; /* a thread, or a goroutine in its process */
	ARRAY(struct call) calls;
	struct open_calls *next;
};

void judge_note_tasks(struct judge *judge, const struct meta *news)
{
	map_each (slot, &news->tasks) {
		const struct task_note *task = slot->value;
		int32_t *tgid = map_obtain(&judge->tgids, slot->key, sizeof(*tgid));

		judge->out_of_memory |= !tgid;
		if (tgid && task->tgid)
			*tgid = task->tgid;
	}
}

static uint64_t owner_of(const struct judge *judge, const struct probe_rule *rule,
			 const struct record *record, uint32_t cpu)
{
	uint64_t thread = thread_of_record(record, cpu);
	const int32_t *tgid = rule->fiber ? map_get(&judge->tgids, thread) : NULL;

	return rule->fiber ? field_number(rule->fiber, record) ^ (uint64_t)(tgid ? *tgid : 0) << 42
			   : thread;
}

static uint64_t key_of(uint32_t site, uint64_t owner)
{
	return owner * 0x10001 + site;
}

static bool link_calls(struct map *map, struct open_calls *open)
{
	uint64_t key = key_of(open->site, open->owner);

	open->next = map_get(map, key);
	return map_put(map, key, open);
}

/* NULL when out of memory. */
static struct open_calls *find_calls(struct judge *judge, uint32_t site, uint64_t owner)
{
	struct open_calls *open = map_get(&judge->open, key_of(site, owner));

	while (open && (open->site != site || open->owner != owner))
		open = open->next;
	if (open || !(open = malloc(sizeof(*open))))
		return open;
	*open = (struct open_calls){site, owner};
	if (!link_calls(&judge->open, open))
		free(take(open));
	return open;
}

static void settle(struct call *call, bool is_kept)
{
	for (struct ruling *ruling = take(call->pending); ruling; ruling = ruling->stack)
		ruling->fate = is_kept ? FATE_KEPT : FATE_DROPPED;
}

static bool is_wanted_by(const struct call *call, uint64_t now)
{
	return call->truth == TRUTH_YES && now - MIN(call->ts, now) >= call->min_ns;
}

/* An exception or longjmp has left all but the outermost `count`. */
static void abandon(struct open_calls *open, size_t count, uint64_t now)
{
	while (open->calls.count > count) {
		struct call *call = &open->calls.items[--open->calls.count];

		settle(call, is_wanted_by(call, now));
	}
}

static bool judge_entry(const struct probe_rule *rule, struct open_calls *open,
			const struct record *record, uint32_t cpu, struct ruling *ruling)
{
	struct call call = {record->ts, field_number(rule->position, record), rule->min_ns};
	size_t count = open->calls.count < DEEPEST_NESTING ? open->calls.count : 0;

	while (call.position && count && open->calls.items[count - 1].position <= call.position)
		count--;
	abandon(open, count, record->ts);
	call.truth = call_filter_judge(&rule->filter, record, cpu, &call.findings);
	ruling->fate = call.truth == TRUTH_NO            ? FATE_DROPPED
		       : is_wanted_by(&call, record->ts) ? FATE_KEPT
							 : FATE_PENDING;
	call.pending = ruling->fate == FATE_PENDING ? ruling : NULL;
	return array_add(&open->calls, call);
}

static enum fate judge_return(const struct probe_rule *rule, struct open_calls *open,
			      const struct record *record, uint32_t cpu)
{
	uint64_t position = field_number(rule->position, record);
	size_t count = open->calls.count;

	while (count && position - open->calls.items[count - 1].position > RETURN_ADDRESS_SIZE)
		count--;
	if (!count)
		return call_filter_judge(&rule->filter, record, cpu, &(struct findings){0}) ==
				       TRUTH_YES
			       ? FATE_KEPT
			       : FATE_DROPPED;
	abandon(open, count, record->ts);

	struct call *call = &open->calls.items[--open->calls.count];
	bool was_kept = call->truth != TRUTH_NO && !call->pending;

	call->truth = call_filter_judge(&rule->filter, record, cpu, &call->findings);

	bool is_wanted = is_wanted_by(call, record->ts);

	settle(call, is_wanted);
	return is_wanted ? FATE_KEPT : was_kept ? FATE_WITHDRAWN : FATE_DROPPED;
}

void judge_event(struct judge *judge, const struct record *record, uint32_t cpu,
		 struct ruling *ruling)
{
	const struct probe_rule *rule = rule_for(judge->rules, record->kind);

	ruling->kind = record->kind;
	if (rule->role == PROBE_POINT) {
		if (call_filter_judge(&rule->filter, record, cpu, &(struct findings){0}) !=
		    TRUTH_YES)
			ruling->fate = FATE_DROPPED;
		return;
	}
	struct open_calls *open = find_calls(judge, rule->site, owner_of(judge, rule, record, cpu));

	if (open && rule->role == PROBE_RETURN)
		ruling->fate = judge_return(rule, open, record, cpu);
	else
		judge->out_of_memory |= !open || !judge_entry(rule, open, record, cpu, ruling);
}

static void age(const struct judge *judge, struct open_calls *open, uint64_t now, uint64_t *oldest)
{
	array_each (call, &open->calls) {
		if (is_wanted_by(call, now) || now - MIN(call->ts, now) >= judge->patience)
			settle(call, true);
		if (call->pending)
			*oldest = MIN(*oldest, call->ts);
	}
}

static void free_calls(struct open_calls *open)
{
	array_free(&open->calls);
	free(open);
}

uint64_t judge_catch_up(struct judge *judge, uint64_t now, bool is_last)
{
	struct map still_open = {0};
	uint64_t oldest = now;

	map_each (slot, &judge->open) {
		for (struct open_calls *open = slot->value, *next; open; open = next) {
			next = open->next;
			if (is_last)
				abandon(open, 0, now);
			age(judge, open, now, &oldest);
			if (open->calls.count && link_calls(&still_open, open))
				continue;
			judge->out_of_memory |= open->calls.count > 0;
			free_calls(open);
		}
	}
	map_free(&judge->open);
	judge->open = still_open;
	return oldest;
}

void judge_free(struct judge *judge)
{
	map_each (slot, &judge->open) {
		for (struct open_calls *open = slot->value, *next; open; open = next) {
			next = open->next;
			free_calls(open);
		}
	}
	map_free(&judge->open);
	map_free_values(&judge->tgids);
}
