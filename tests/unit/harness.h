/* A unit test program defines `cases`; the harness runs them under CUnit. */
#pragma once

#include <CUnit/CUnit.h>
#include <stdint.h>
#include <stdlib.h>

struct test_case {
	const char *name;
	void (*run)(void);
};

/* clang-format off */
#define CASE(function) {#function, function}
/* clang-format on */

/* Ends with a zeroed one. */
extern const struct test_case cases[];

void check_text(const char *actual, const char *expected, const char *file, unsigned line);
void check_number(uint64_t actual, uint64_t expected, const char *file, unsigned line);
__attribute__((noreturn)) void give_up(const char *condition, const char *file, unsigned line);

/* These print both values when they differ. */
#define CHECK_TEXT(actual, expected) check_text(actual, expected, __FILE__, __LINE__)
#define CHECK_NUMBER(actual, expected) check_number(actual, expected, __FILE__, __LINE__)
#define CHECK(condition) \
	CU_assertImplementation(!!(condition), __LINE__, #condition, __FILE__, "", 0)
/* Ends the case unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)CHECK(1) : give_up(#condition, __FILE__, __LINE__))

/* A seeded generator (splitmix64), so that a failure repeats. */
uint64_t next_random(uint64_t *state);
