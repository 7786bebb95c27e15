/* From what the user asks for to what the kernel is told. */
#include "../harness.h"
#include "capture/setup/buffer_size.h"
#include "capture/setup/event_set.h"
#include "tracefs/functions.h"
#include "tracefs/ring.h"

#define MIB (1ULL << 20)

/* Each event that the plan comes to, with its filter in brackets; or the error. */
static void check_events(const struct plan *plan, const char *expected)
{
	CLEANUP(strings_free) struct strings available = {0};
	CLEANUP(event_set_free) struct event_set set = {0};
	CLEANUP(buffer_free) struct buffer text = {0};
	struct error err;

	REQUIRE(strings_split(
		&available,
		"ftrace:print irq:entry irq:exit ktr_1_a:probe sched:switch sched:waking", " "));
	if (event_set_make(&set, plan, &available, &err))
		buffer_printf(&text, "%.*s", (int)strcspn(err.message, "\n"), err.message);
	array_each (event, &set.events) {
		buffer_add_text(&text, event->name);
		if (event->filter)
			buffer_printf(&text, "[%s]", event->filter);
		buffer_printf(&text, "%s%s ", event->machine_wide ? "*" : "",
			      event->wants_stack ? "+" : "");
	}
	buffer_add_text(&text, set.wants_markers ? "markers" : "");
	CHECK_TEXT(buffer_text(&text), expected);
}

static void choose(struct plan *plan, const char *patterns, bool excludes, const char *filter)
{
	REQUIRE(array_add(&plan->choices, (struct event_choice){patterns, excludes, filter}));
}

static void all_leaves_out_markers_and_the_probes_of_another_ktr(void)
{
	CLEANUP(plan_free) struct plan plan = {0};

	choose(&plan, "all", false, NULL);
	check_events(&plan, "irq:entry irq:exit sched:switch sched:waking ");
	choose(&plan, "print,probe", false, NULL);
	choose(&plan, "irq,*ing", true, NULL);
	check_events(&plan, "ktr_1_a:probe sched:switch markers");
	choose(&plan, "nothing", true, NULL);
	check_events(&plan, "no event matches 'nothing'");
}

static void a_filter_stays_with_its_events(void)
{
	CLEANUP(plan_free) struct plan plan = {0};

	choose(&plan, "switch", false, "a");
	choose(&plan, "sched", false, NULL);
	check_events(&plan, "sched:switch[a] sched:waking ");
}

static void needs_get_all_that_any_of_them_wants(void)
{
	CLEANUP(plan_free) struct plan plan = {0};

	plan_need(&plan, &(struct event_need){"switch", "a", .wants_stack = true});
	plan_need(&plan, &(struct event_need){"switch", "a"});
	plan_need(&plan, &(struct event_need){"sched", "b"});
	plan_need(&plan, &(struct event_need){"irq:exit", .machine_wide = true});
	plan_need(&plan, &(struct event_need){"irq", "c"});
	plan_need(&plan, &(struct event_need){"absent", .optional = true});
	check_events(&plan, "irq:entry[c] irq:exit* sched:switch[(a) || (b)]+ sched:waking[b] ");
	choose(&plan, "waking", false, NULL);
	choose(&plan, "exit", false, "mine");
	check_events(&plan, "irq:entry[c] irq:exit[mine]* sched:switch[(a) || (b)]+ sched:waking ");
	plan_need(&plan,
		  &(struct event_need){"absent", .analysis = "lucky", .is_alternative = true});
	plan_need(&plan,
		  &(struct event_need){"waking", .analysis = "lucky", .is_alternative = true});
	plan_need(&plan, &(struct event_need){"absent", .analysis = "it", .is_alternative = true});
	check_events(&plan, "this kernel cannot record it: no event matches 'absent'");
}

static void check_pattern(const char *text, const char *module, const char *name)
{
	struct function_pattern pattern;
	struct error err;

	REQUIRE(!function_pattern_parse(&pattern, text, &err));
	CHECK_TEXT(pattern.module, module);
	CHECK_TEXT(pattern.name, name);
}

static void function_patterns(void)
{
	struct function_pattern pattern;
	struct error err;

	check_pattern("vfs_*", "", "vfs_*");
	check_pattern("ext4:*read", "ext4", "*read");
	check_pattern("ext4:", "ext4", "*");
	check_pattern("read:mod:ext4", "ext4", "read");
	check_pattern(":mod:ext4", "ext4", "*");
	CHECK(function_pattern_parse(&pattern, "read:traceoff:5", &err) && err.is_usage);
	CHECK(function_pattern_parse(&pattern, ":read", &err));
	CHECK(function_pattern_parse(&pattern, "read:mod:", &err));
}

static void check_mask(const char *mask, const char *for_kernel)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	CLEANUP(buffer_free) struct buffer text = {0};
	struct error err;

	REQUIRE(!ring_parse_cpumask(mask, &cpus, &err));
	ring_format_cpumask(&cpus, &text);
	CHECK_TEXT(buffer_text(&text), for_kernel);
}

static void cpu_masks(void)
{
	check_mask("0xA", "a");
	check_mask("180000001", "1,80000001");
	check_mask("1,0,2", "1,00000000,00000002");
}

static void the_default_buffer_shrinks_with_memory_and_cpus(void)
{
	CHECK_NUMBER(default_buffer_size(16384 * MIB, 2), 16 * MIB);
	CHECK_NUMBER(default_buffer_size(MIB << 20, 256), 2 * MIB);
	CHECK_NUMBER(default_buffer_size(128 * MIB, 4), MIB);
	CHECK_NUMBER(default_buffer_size(8 * MIB, 4), MIB / 4);
}

static void perf_rings_leave_half_of_the_free_memory(void)
{
	CHECK_NUMBER(perf_ring_size(0, 16 * MIB, 16384 * MIB, 2), 16 * MIB);
	CHECK_NUMBER(perf_ring_size(0, 16 * MIB, 512 * MIB, 4), 4 * MIB);
	CHECK_NUMBER(perf_ring_size(100 * MIB, 16 * MIB, 16384 * MIB, 2), 64 * MIB);
	CHECK_NUMBER(perf_ring_size(512 * MIB, 16 * MIB, 16384 * MIB, 64), 128 * MIB);
	CHECK_NUMBER(perf_ring_size(1024, 16 * MIB, 16384 * MIB, 2), MIB / 8);
}

const struct test_case cases[] = {
	CASE(all_leaves_out_markers_and_the_probes_of_another_ktr),
	CASE(a_filter_stays_with_its_events),
	CASE(needs_get_all_that_any_of_them_wants),
	CASE(function_patterns),
	CASE(cpu_masks),
	CASE(the_default_buffer_shrinks_with_memory_and_cpus),
	CASE(perf_rings_leave_half_of_the_free_memory),
	{0},
};
