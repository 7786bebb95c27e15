/* The columns and values of tables that are read row by row, and may never be whole in memory. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum column_type {
	COLUMN_INTEGER,
	COLUMN_UNSIGNED, /* it may need all 64 bits */
	COLUMN_TIME,     /* on the trace's clock */
	COLUMN_FLAG,
	COLUMN_DATE, /* microseconds since 1970 */
	COLUMN_REAL,
	COLUMN_TEXT,
};

/* Its column's type tells which member is set. A zeroed one is null. */
struct datum {
	bool is_known;
	union {
		int64_t number;
		double real;
		struct bytes text; /* any bytes */
	};
};

static inline struct datum datum_number_if(bool is_known, uint64_t number)
{
	return (struct datum){is_known, .number = (int64_t)number};
}

static inline struct datum datum_number(uint64_t number)
{
	return datum_number_if(true, number);
}

static inline struct datum datum_bytes(struct bytes text)
{
	return (struct datum){true, .text = {text.size ? text.data : "", text.size}};
}

/* NULL gives null. */
static inline struct datum datum_text(const char *text)
{
	return text ? datum_bytes(bytes_of(text)) : (struct datum){0};
}

/* In the result of a query, each value has a type of its own. */
struct typed_datum {
	enum column_type type;
	struct datum datum;
};

/* Takes the results of queries. */
struct row_sink {
	/* The names differ, and last until `finish`. */
	void (*start)(struct row_sink *sink, char *const *names, size_t count);
	/* False once nothing more can be written. */
	bool (*row)(struct row_sink *sink, const struct typed_datum *values);
	/* Gets 0, or -1 if the query has failed, and returns the same of both. */
	int (*finish)(struct row_sink *sink, int result, struct error *err);
};
