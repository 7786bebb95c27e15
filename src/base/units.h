/* Numbers as people type and read them. A parse failure is a usage error. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* Decimal digits only. */
int parse_count(const char *text, uint64_t limit, uint64_t *count, struct error *err);
/* "5ms", "2.5s", "10m". A bare number counts in `bare_unit` ns; with 0, only "0" may be bare. */
int parse_duration(const char *text, uint64_t bare_unit, uint64_t *ns, struct error *err);
/* "64M", "512KiB", in powers of 1024. A bare number counts in `bare_unit` bytes. */
int parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err);

struct ids {
	uint32_t *items;
	size_t count;
	size_t capacity;
};

/* Appends "0,2-5", each number at most `limit`, leaving out repeats. */
int parse_ids(const char *text, uint32_t limit, struct ids *ids, struct error *err);
bool ids_contain(const struct ids *ids, uint32_t id);
/* For array_sort() and bsearch(): the lesser first. */
int compare_ids(const void *a, const void *b);
void ids_free(struct ids *ids);

/* Returned by value, for use within one expression: printf("%s", show_size(n).text). */
struct shown {
	char text[32];
};

struct shown show_duration(uint64_t ns); /* "1.25 ms" */
struct shown show_size(uint64_t bytes);  /* "3.4 MiB" */
struct shown show_count(uint64_t count); /* "1,234,567" */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
