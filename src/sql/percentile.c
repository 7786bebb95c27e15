/* percentile(X, P) and median(X): exact, and by nearest rank, as the views define them. */
#include <math.h>

#include "sql/state.h"

#define SIGN_BIT (1ULL << 63)
#define PARTS_OF_PERCENT 1000000ULL

/* Values are kept as numbers that sort as they do. SQLite zeroes it. */
struct values {
	ARRAY(uint64_t) keys;
	bool are_real;
	double percent;
};

static uint64_t key_of_real(double real)
{
	uint64_t bits;

	memcpy(&bits, &real, sizeof(bits));
	return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double real_of_key(uint64_t key)
{
	uint64_t bits = key & SIGN_BIT ? key ^ SIGN_BIT : ~key;
	double real;

	memcpy(&real, &bits, sizeof(real));
	return real;
}

static bool add_value(struct values *values, sqlite3_value *value, bool is_real)
{
	if (is_real && !values->are_real) {
		array_each (key, &values->keys)
			*key = key_of_real((double)(int64_t)(*key ^ SIGN_BIT));
		values->are_real = true;
	}
	return array_add(&values->keys, values->are_real
						? key_of_real(sqlite3_value_double(value))
						: (uint64_t)sqlite3_value_int64(value) ^ SIGN_BIT);
}

static bool is_number(int type)
{
	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct values *values = sqlite3_aggregate_context(context, sizeof(*values));
	int type = sqlite3_value_type(arguments[0]);
	double percent = count == 1 ? 50
			 : is_number(sqlite3_value_type(arguments[1]))
				 ? sqlite3_value_double(arguments[1])
				 : -1;

	if (percent < 0 || percent > 100 ||
	    (values && values->keys.count && percent != values->percent))
		sqlite3_result_error(context,
				     "percentile(X, P) needs one P from 0 to 100, as in 99.9", -1);
	else if (type != SQLITE_NULL && !is_number(type))
		sqlite3_result_error(context, "a percentile can only be of numbers", -1);
	else if (!values ||
		 (type != SQLITE_NULL && !add_value(values, arguments[0], type == SQLITE_FLOAT)))
		sqlite3_result_error_nomem(context);
	else
		values->percent = percent;
}

/* Settles a byte at a time, from the highest, and drops the keys that differ in it. `rank` is from
 * 0. */
static uint64_t select_key(uint64_t *keys, size_t count, size_t rank)
{
	for (int shift = 56; shift >= 0 && count > 1; shift -= 8) {
		size_t counts[256] = {0}, byte = 0, kept = 0;

		for (size_t i = 0; i < count; i++)
			counts[keys[i] >> shift & 0xff]++;
		while (rank >= counts[byte])
			rank -= counts[byte++];
		for (size_t i = 0; i < count; i++)
			if ((keys[i] >> shift & 0xff) == byte)
				keys[kept++] = keys[i];
		count = kept;
	}
	return keys[0];
}

static void finish(sqlite3_context *context)
{
	struct database *database = sqlite3_user_data(context);
	struct values *values = sqlite3_aggregate_context(context, 0);

	if (!values || !values->keys.count)
		return;
	/* In whole numbers, since 99.9% of 1,000 is a little over 999 in floating point. */
	uint64_t parts = llround(values->percent * PARTS_OF_PERCENT);
	uint64_t rank = howmany(parts * values->keys.count, 100 * PARTS_OF_PERCENT);
	uint64_t key = select_key(values->keys.items, values->keys.count, MAX(rank, 1) - 1);

	if (values->are_real)
		sqlite3_result_double(context, real_of_key(key));
	else
		sqlite3_result_int64(context, (int64_t)(key ^ SIGN_BIT));
	database->had_fraction |= values->percent > 0 && values->percent < 1;
	array_free(&values->keys);
}

int declare_percentiles(struct database *database)
{
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;

	return sqlite3_create_function(database->connection, "percentile", 2, flags, database, NULL,
				       step, finish)
		       ?: sqlite3_create_function(database->connection, "median", 1, flags,
						  database, NULL, step, finish);
}
