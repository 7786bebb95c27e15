#include "capture/probes/spec.h"

#include "../harness.h"
#include "base/util.h"

static void forms(void)
{
	static const struct {
		const char *text;
		bool is_user;
		const char *object, *name;
		enum spec_form form;
		uint32_t number;
		size_t arguments, fetches;
	} known[] = {
		{"./bin:parse_*", true, "./bin", "parse_*"},
		{"./my (old) bin:f", true, "./my (old) bin", "f"},
		{"./bin:ns::Class::method", true, "./bin", "ns::Class::method"},
		{"./bin:(anonymous namespace)::f", true, "./bin", "(anonymous namespace)::f"},
		{"./bin:A::operator()", true, "./bin", "A::operator()"},
		{"./bin:A::operator()(this, n:s8)", true, "./bin", "A::operator()", .arguments = 2},
		{"./bin:A::operator==", true, "./bin", "A::operator=="},
		{"libstdc++:operator new n=%di", true, "libstdc++", "operator new", .fetches = 1},
		{"./bin:main.(*T).Get", true, "./bin", "main.(*T).Get"},
		{"./bin:src/file.c:42", true, "./bin", "src/file.c", SPEC_LINE, 42},
		{"./bin:0x1234", true, "./bin", "0x1234", SPEC_ADDRESS, 0x1234},
		{"./bin:f+0x10", true, "./bin", "f", SPEC_FUNCTION, 16},
		{"do_sys_openat2(dfd:s32, path:ustring)", false, "", "do_sys_openat2",
		 .arguments = 2},
		{"ext4:ext4_*", false, "ext4", "ext4_*"},
		{"f a=%di:u8 b=+0(%si):string", false, "", "f", .fetches = 2},
		{"0xc1000000", false, "", "0xc1000000", SPEC_ADDRESS, 0xc1000000},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		CLEANUP(probe_spec_free) struct probe_spec spec = {0};
		struct error err;

		REQUIRE(!probe_spec_parse(&spec, known[i].text, known[i].is_user, &err));
		CHECK_TEXT(spec.object, known[i].object);
		CHECK_TEXT(spec.name, known[i].name);
		CHECK_NUMBER(spec.form, known[i].form);
		CHECK_NUMBER(spec.number, known[i].number);
		CHECK_NUMBER(spec.argument_count, known[i].arguments);
		CHECK_NUMBER(spec.fetches.count, known[i].fetches);
	}
}

static void mistakes(void)
{
	static const char *const known[][2] = {
		{"main", "BINARY:FUNCTION"},
		{"ns::f", "BINARY:FUNCTION"},
		{"./bin:", "names no function"},
		{"./bin:f(int)", "C++ signature"},
		{"./bin:f(const char *)", "C++ signature"},
		{"./bin:f(n:int)", "s8 to s64"},
		{"./bin:f(n:s32", "parentheses"},
		{"./bin:f(a,,b)", "not an argument"},
		{"./bin:0xfg", "not an address"},
		{"./bin:f.c:0", "line number"},
		{"./bin:f a=%di\np:other", "line break"},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		CLEANUP(probe_spec_free) struct probe_spec spec = {0};
		struct error err;

		REQUIRE(probe_spec_parse(&spec, known[i][0], true, &err));
		CHECK(err.is_usage);
		CHECK(strstr(err.message, known[i][1]));
	}
}

static void any_text_parses_or_is_a_usage_error(void)
{
	static const char letters[] = "::(()), +=%0x1fs8*";
	uint64_t state = 1;

	for (int round = 0; round < 20000; round++) {
		CLEANUP(probe_spec_free) struct probe_spec spec = {0};
		struct error err;
		char text[12] = {0};

		for (size_t i = next_random(&state) % sizeof(text); i--;)
			text[i] = letters[next_random(&state) % strlen(letters)];
		CHECK(probe_spec_parse(&spec, text, round % 2, &err) ? err.is_usage : *spec.name);
	}
}

const struct test_case cases[] = {
	CASE(forms),
	CASE(mistakes),
	CASE(any_text_parses_or_is_a_usage_error),
	{0},
};
