#include "filter/filter.h"
#include "sample.h"

/* Three kinds of event over the same bytes. */
static void add_events(struct meta *meta)
{
	add_symbols(meta);
	add_event(meta, LITTLE_64, "test", "sample", SAMPLE_FIELDS, "");
	add_event(meta, LITTLE_64, "sched", "sched_waking",
		  FIELD("char comm[8]", 48, 8, 0) FIELD("u8 cpu", 16, 1, 0)
			  FIELD("int pid", 8, 4, 1),
		  "");
	add_event(meta, LITTLE_64, "sched", "sched_other",
		  FIELD("int name", 8, 4, 1) FIELD("int beyond", 500, 4, 1), "");
}

#define MATCHES(text, expected) check_filter(text, expected, __LINE__)

/* `expected` is the ids of the events that match, or the error. */
static void check_filter(const char *text, const char *expected, unsigned line)
{
	CLEANUP(meta_free) struct meta meta = {0};
	CLEANUP(buffer_free) struct buffer found = {0};
	struct sample sample = sample_make(LITTLE_64);
	struct error err = {0};

	add_events(&meta);

	struct filter *filter = filter_compile(&meta, text, &err);

	for (uint32_t id = 0; filter && id < 5; id++) {
		struct record record = sample_record(&sample, id);

		if (filter_matches(filter, &record, 3, "bash")) {
			buffer_printf(&found, "%u", id);
			CHECK(filter_concerns(filter, id));
		}
	}
	CHECK(filter || err.is_usage);
	check_text(filter ? buffer_text(&found) : err.message, expected, __FILE__, line);
	filter_free(filter);
}

static void numbers_take_the_type_of_their_field(void)
{
	MATCHES("neg == -5 && neg < 0 && neg <= -5 && neg >= -5 && neg > -6 && neg != 5", "1");
	MATCHES("neg > 0 || neg < -5 || neg >= -4 || neg <= -6 || neg != -5", "");
	MATCHES("big > 0x7fffffff && big == 4294967280 && big == -16", "1");
	MATCHES("neg == 0xfffffffb && tiny < 0 && byte > 127 && byte == 0310", "1");
	MATCHES("ip > 1 && wide == 0x123456789abcdef0 && why == 0xffffffff83000000", "1");
	MATCHES("byte < 256 && byte != 456 && byte > -312 && neg < 0xffffffffffffffff", "1");
	MATCHES("tiny & 0x100", "");
	MATCHES("byte & 8", "1");
	MATCHES("byte&7", "");
	MATCHES("common_pid==77", "123");
	MATCHES("beyond == 0 || beyond != 0", "");
}

static void strings_globs_and_regexes(void)
{
	MATCHES("name == fullname && name == 'fullname' && name != \"full\"", "1");
	MATCHES("path == /bin/sh && near == rel && path != ''", "1");
	MATCHES("path ~ \"*/s?\" && path ~ /[a-c]in* && path ~ '!*x'", "1");
	MATCHES("path ~ bin", "");
	MATCHES("path =~ 'BIN/(ba)?sh$' && path !~ ^bin", "1");
	MATCHES("why ~ 'Start *' && why == 'Start context switch'", "1");
}

static void functions_hold_addresses(void)
{
	MATCHES("ip.function == first && ip.function != second && ip.function ~ f*", "1");
	MATCHES("ip.function == second", "");
	MATCHES("ip.function == 0xffffffff8100003f", "1");
	MATCHES("wide.function != first", "1");
}

static void and_binds_tighter_than_or(void)
{
	MATCHES("zero == 0 || zero == 1 && zero == 2", "1");
	MATCHES("(zero == 0 || zero == 1) && zero == 2", "");
	MATCHES("!zero == 1 && !(zero == 1 || zero == 2) && !!(zero == 0)", "1");
}

static void an_own_field_wins_over_a_pseudo_field(void)
{
	MATCHES("CPU == 3 && common_cpu < 4 && COMM == bash", "123");
	MATCHES("cpu == 3", "13");
	MATCHES("cpu == 200", "2");
	MATCHES("comm ~ ba*", "13");
	MATCHES("comm == fullname", "2");
}

static void events_are_chosen_by_name_or_by_their_fields(void)
{
	MATCHES("sched", "23");
	MATCHES("sched:sched_waking", "2");
	MATCHES("sample, sched/*other", "13");
	MATCHES("sched:sched_w*,test/sample : CPU == 3", "12");
	MATCHES("sched:sched_waking:pid<0", "2");
	MATCHES("sample: path != a:b", "1");
	MATCHES("neg == -5 || pid == -5", "12");
	MATCHES("!(pid == 1)", "2");
	MATCHES("name ~ full*", "1");
}

static void mistakes_in_syntax_are_pointed_at(void)
{
	MATCHES("neg = 1", "the filter needs one of == != < <= > >= & ~ =~ !~ here\n"
			   "    neg = 1\n"
			   "        ^");
	MATCHES("(neg == 1", "the filter needs &&, || or ) at its end\n"
			     "    (neg == 1\n"
			     "             ^");
	MATCHES("neg == 1 and big == 2", "the filter needs && or || here\n"
					 "    neg == 1 and big == 2\n"
					 "             ^");
	MATCHES("name == 'a", "the filter needs a closing quote for the string that begins here\n"
			      "    name == 'a\n"
			      "            ^");
	MATCHES("", "the filter needs the name of an event at its end\n    \n    ^");
	MATCHES("name =~ '(a{999}){999}'",
		"the filter has a bad regular expression: Too long, or repeats too much\n"
		"    name =~ '(a{999}){999}'\n"
		"            ^");
}

static void mistakes_in_names_get_near_misses(void)
{
	MATCHES("pth == 1", "the filter names the field pth, which no event of the trace has\n"
			    "    pth == 1\n"
			    "    ^\n"
			    "Did you mean path?");
	MATCHES("sched_waking: zzz == 1",
		"the filter names the field zzz, which none of its events has\n"
		"    sched_waking: zzz == 1\n"
		"                  ^\n"
		"sched:sched_waking has comm, cpu, pid, common_pid, CPU and COMM.");
	MATCHES("sample,sched_wakng",
		"the filter names the event sched_wakng, which the trace does not have\n"
		"    sample,sched_wakng\n"
		"           ^\n"
		"Did you mean sched:sched_waking?");
	MATCHES("neg == 1 && pid == 1",
		"no one event has all the fields that the filter needs\n"
		"To match events of several kinds, join their tests with ||.");
	MATCHES("ip.function == frist", "the trace knows no kernel function frist\n"
					"    ip.function == frist\n"
					"                   ^\n"
					"Did you mean first?");
}

static void mistakes_in_types_name_the_field(void)
{
	MATCHES("neg == 1x",
		"in the filter, neg of test:sample needs a number, such as 12, -1 or 0xff\n"
		"    neg == 1x\n"
		"           ^");
	MATCHES("path < a",
		"in the filter, path of test:sample is a string, so it takes == != ~ =~ or !~\n"
		"    path < a\n"
		"         ^");
	MATCHES("list == 1",
		"in the filter, list of test:sample is an array, which cannot be compared\n"
		"    list == 1\n"
		"    ^");
}

const struct test_case cases[] = {
	CASE(numbers_take_the_type_of_their_field),
	CASE(strings_globs_and_regexes),
	CASE(functions_hold_addresses),
	CASE(and_binds_tighter_than_or),
	CASE(an_own_field_wins_over_a_pseudo_field),
	CASE(events_are_chosen_by_name_or_by_their_fields),
	CASE(mistakes_in_syntax_are_pointed_at),
	CASE(mistakes_in_names_get_near_misses),
	CASE(mistakes_in_types_name_the_field),
	{0},
};
