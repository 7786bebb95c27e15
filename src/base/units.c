#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define LONGEST_RANGE 65536

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{"ns", 1},       {"us", NS_PER_US},    {"µs", NS_PER_US},      {"ms", NS_PER_MS},
	{"s", NS_PER_S}, {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S},
	{NULL, 0},
};

static const struct unit size_units[] = {
	{"B", 1},        {"K", 1 << 10},   {"KB", 1 << 10},  {"KiB", 1 << 10},
	{"M", 1 << 20},  {"MB", 1 << 20},  {"MiB", 1 << 20}, {"G", 1 << 30},
	{"GB", 1 << 30}, {"GiB", 1 << 30}, {NULL, 0},
};

static bool take_digits(const char **text, uint64_t *value)
{
	const char *start = *text;

	for (*value = 0; isdigit((uint8_t) * *text); ++*text)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return false;
	return *text > start;
}

/* In integers, since a timestamp has more digits than a double. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t scale,
			 uint64_t *value)
{
	const char *suffix = text + strspn(text, "0123456789."), *point;
	uint64_t whole = 0, fraction = 0;

	if (*suffix) {
		while (units->name && strcasecmp(units->name, suffix + (*suffix == ' ')) != 0)
			units++;
		scale = units->scale;
	}
	if (!scale || (*text == '.' ? !isdigit((uint8_t)text[1]) : !take_digits(&text, &whole)))
		return false;
	point = text;
	for (text = suffix - 1; text > point; text--) {
		if (*text == '.')
			return false;
		fraction = (fraction + (*text - '0') * scale) / 10;
	}
	return !__builtin_mul_overflow(whole, scale, value) &&
	       !__builtin_add_overflow(*value, fraction, value);
}

int parse_count(const char *text, uint64_t limit, uint64_t *count, struct error *err)
{
	const char *rest = text;

	if (!*text || text[strspn(text, "0123456789")])
		return fail_usage(err, "'%s' is not a whole number", text);
	if (!take_digits(&rest, count) || *count > limit)
		return fail_usage(err, "%s is too large: the limit is %" PRIu64, text, limit);
	return 0;
}

int parse_duration(const char *text, uint64_t bare_unit, uint64_t *ns, struct error *err)
{
	if (parse_scaled(text, time_units, strcmp(text, "0") ? bare_unit : 1, ns))
		return 0;
	return fail_usage(err, "'%s' is not a duration\nWrite one like 250us, 5ms, 2.5s or 10m.",
			  text);
}

int parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err)
{
	if (parse_scaled(text, size_units, bare_unit, bytes))
		return 0;
	return fail_usage(err, "'%s' is not a size\nWrite one like 512K, 64M or 1G.", text);
}

static bool take_range(const char **text, uint64_t *first, uint64_t *last)
{
	if (!take_digits(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return take_digits(text, last) && *last >= *first && *last - *first < LONGEST_RANGE;
}

int parse_ids(const char *text, uint32_t limit, struct ids *ids, struct error *err)
{
	const char *rest = text;
	uint64_t first, last;

	do {
		if (!take_range(&rest, &first, &last) || (*rest && *rest != ','))
			return fail_usage(err, "'%s' is not a list of numbers, like 0,2-5", text);
		if (last > limit)
			return fail_usage(err, "%" PRIu64 " is too large: the limit is %u", last,
					  limit);
		for (uint64_t id = first; id <= last; id++)
			if (!ids_contain(ids, id) && !array_add(ids, id))
				return fail_memory(err);
	} while (*rest++);
	return 0;
}

bool ids_contain(const struct ids *ids, uint32_t id)
{
	array_each (item, ids)
		if (*item == id)
			return true;
	return false;
}

int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void ids_free(struct ids *ids)
{
	array_free(ids);
}

/* Three significant digits, in the largest of `names` that leaves a whole part. */
static struct shown show_scaled(uint64_t value, double step, const char *const names[4])
{
	struct shown shown;
	double scaled = (double)value;
	int unit = 0;

	for (; unit < 3 && scaled >= 999.5; unit++)
		scaled /= step;
	int decimals = !unit || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;

	snprintf(shown.text, sizeof(shown.text), "%.*f %s", decimals, scaled, names[unit]);
	return shown;
}

struct shown show_duration(uint64_t ns)
{
	return show_scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct shown show_size(uint64_t bytes)
{
	return show_scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

struct shown show_count(uint64_t count)
{
	struct shown shown = {0};
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count), used = 0;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			shown.text[used++] = ',';
		shown.text[used++] = digits[i];
	}
	return shown;
}
