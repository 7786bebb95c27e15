/* What -f and --min ask of each of the probes' events. */
#pragma once

#include "capture/probes/call_filter.h"
#include "capture/probes/define.h"

struct probe_rule {
	uint32_t site; /* 0 for an event that is always kept */
	enum probe_role role;
	uint64_t min_ns;
	struct call_filter filter;
	const struct field *position, *fiber;
};

/* A zeroed one is empty. It must not move. */
struct probe_rules {
	ARRAY(struct probe_rule) by_id;
	struct map clauses; /* by the address of their text */
	struct meta meta;   /* holds the formats */
};

/* Before the sites are defined: reads the filters, and has the sites fetch what those need. */
int rules_prepare(struct probe_rules *rules, const struct probe_settings *settings,
		  struct sites *sites, struct error *err);
/* After that. Also hands the kernel what it can do of the work. */
int rules_bind(struct probe_rules *rules, struct part_context *context,
	       const struct probe_events *events, struct error *err);
void rules_free(struct probe_rules *rules);

/* NULL if events of this kind are always kept. */
static inline const struct probe_rule *rule_for(const struct probe_rules *rules, uint32_t kind)
{
	return kind < rules->by_id.count && rules->by_id.items[kind].site
		       ? &rules->by_id.items[kind]
		       : NULL;
}
