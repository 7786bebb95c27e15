#include "harness.h"

#include <CUnit/Basic.h>
#include <inttypes.h>

void check_text(const char *actual, const char *expected, const char *file, unsigned line)
{
	char message[4096];

	snprintf(message, sizeof(message), "got \"%s\", expected \"%s\"",
		 actual ? actual : "(null)", expected);
	CU_assertImplementation(actual && !strcmp(actual, expected), line, message, file, "", 0);
}

void check_number(uint64_t actual, uint64_t expected, const char *file, unsigned line)
{
	char message[96] = "";

	if (actual != expected)
		snprintf(message, sizeof(message), "got %" PRId64 ", expected %" PRId64,
			 (int64_t)actual, (int64_t)expected);
	CU_assertImplementation(actual == expected, line, message, file, "", 0);
}

void give_up(const char *condition, const char *file, unsigned line)
{
	CU_assertImplementation(0, line, condition, file, "", 1);
	abort();
}

uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

/* With --list, names the cases. With a name, runs that one. */
int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--list")) {
		for (const struct test_case *test = cases; test->name; test++)
			puts(test->name);
		return 0;
	}
	if (CU_initialize_registry())
		return 1;
	CU_pSuite suite = CU_add_suite(argv[0], NULL, NULL);

	for (const struct test_case *test = cases; test->name; test++)
		if (argc < 2 || !strcmp(argv[1], test->name))
			CU_add_test(suite, test->name, test->run);
	CU_basic_run_tests();

	int failed = CU_get_number_of_failures() || !CU_get_number_of_asserts();

	CU_cleanup_registry();
	return failed;
}
