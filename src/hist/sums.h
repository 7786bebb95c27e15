/* The result's table, as rows that each have a distribution. Fails through the arena. */
#pragma once

#include "hist/tasks.h"

/* The values of one power of two. Those of a negative one are magnitudes. */
struct bin {
	int power; /* 0 for zeroes, n from 2^(n-1) to 2^n - 1, and -n for their negatives */
	uint64_t count, min, max;
	uint64_t sum; /* may have wrapped */
	/* Of its largest. */
	uint64_t start;
	uint32_t pid, cpu;
};

struct sum_row {
	const char *name, *comm;
	uint32_t pid, tgid, cpu;
	const char *labels[MOST_LABELS];
	ARRAY(struct bin) bins; /* the lowest first */
	uint64_t count;
	double total;
};

struct sums {
	ARRAY(struct sum_row *) rows;
	struct hist_tasks tasks;
	uint64_t hits, dropped;
};

struct sums sums_read(struct arena *arena, const struct design *design,
		      const struct map *first_threads);

/* tables.c */
void make_sum_tables(struct sums *sums, struct section *section);
/* Returns how many events found no room. */
uint64_t make_count_table(struct arena *arena, const struct design *design,
			  struct section *section);

static inline bool bin_sum_is_exact(const struct bin *bin)
{
	return (double)bin->max * (double)bin->count < 0x1p63;
}

static inline double bin_mean(const struct bin *bin)
{
	double mean = bin_sum_is_exact(bin) ? (double)bin->sum / (double)bin->count
					    : ((double)bin->min + (double)bin->max) / 2;

	return MIN(MAX(mean, (double)bin->min), (double)bin->max);
}
