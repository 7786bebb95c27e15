#include "tracefs/ring.h"

#include <ctype.h>

int ring_list_cpus(const struct tracedir *dir, struct ids *cpus, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	if (tracedir_list(dir, "per_cpu", &names, err))
		return -1;
	array_each (name, &names)
		if (starts_with(*name, "cpu") && !array_add(cpus, strtoul(*name + 3, NULL, 10)))
			return fail_memory(err);
	array_sort(cpus, compare_ids);
	return cpus->count ? 0 : fail(err, "tracefs lists no CPU");
}

int ring_read_layout(const struct tracedir *dir, struct page_layout *layout, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(dir, "events/header_page", &text, err))
		return -1;
	return page_layout_parse(layout, buffer_bytes(&text), HOST_IS_BIG_ENDIAN, err);
}

/* A clock that counts nanoseconds is shown as seconds.microseconds. */
static uint64_t value_of(const char *text, const char *label)
{
	for (const char *line = text; line; line = strchr(line, '\n'), line += !!line) {
		if (!starts_with(line, label))
			continue;
		char *end;
		uint64_t whole = strtoull(line + strlen(label), &end, 10);

		return *end == '.' ? whole * NS_PER_S + strtoull(end + 1, NULL, 10) * NS_PER_US
				   : whole;
	}
	return 0;
}

struct ring_stats ring_parse_stats(const char *text)
{
	return (struct ring_stats){
		.entries = value_of(text, "entries:"),
		.bytes = value_of(text, "bytes:"),
		.read = value_of(text, "read events:"),
		.overrun = value_of(text, "overrun:"),
		.dropped = value_of(text, "dropped events:") + value_of(text, "commit overrun:"),
		.now = value_of(text, "now ts:"),
	};
}

int ring_read_stats(const struct tracedir *dir, uint32_t cpu, struct ring_stats *stats,
		    struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(dir, TEXT("per_cpu/cpu%u/stats", cpu), &text, err))
		return -1;
	*stats = ring_parse_stats(buffer_text(&text));
	return 0;
}

int ring_count_entries(const struct tracedir *dir, uint64_t *entries, struct error *err)
{
	CLEANUP(ids_free) struct ids cpus = {0};
	struct ring_stats stats;

	*entries = 0;
	if (ring_list_cpus(dir, &cpus, err))
		return -1;
	array_each (cpu, &cpus) {
		if (ring_read_stats(dir, *cpu, &stats, err))
			return -1;
		*entries += stats.entries;
	}
	return 0;
}

bool ring_copies_markers(const struct tracedir *dir)
{
	struct error ignored;
	uint64_t copies;

	return *dir->name && !tracedir_read_number(dir, COPY_MARKERS, &copies, &ignored) && copies;
}

int ring_stop(const struct tracedir *dir, struct error *err)
{
	return tracedir_write(dir, ring_copies_markers(dir) ? COPY_MARKERS : "tracing_on", "0",
			      err);
}

int ring_list_clocks(const struct tracedir *dir, struct strings *clocks, struct error *err)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	if (tracedir_read(dir, "trace_clock", &text, err))
		return -1;
	return strings_split(clocks, buffer_text(&text), " []\n") ? 0 : fail_memory(err);
}

void ring_format_cpumask(const struct ids *cpus, struct buffer *out)
{
	uint32_t words[MAX_CPUS / 32] = {0}, highest = 0;

	array_each (cpu, cpus) {
		words[*cpu / 32] |= 1U << *cpu % 32;
		highest = MAX(highest, *cpu / 32);
	}
	buffer_printf(out, "%x", words[highest]);
	while (highest--)
		buffer_printf(out, ",%08x", words[highest]);
}

int ring_parse_cpumask(const char *text, struct ids *cpus, struct error *err)
{
	const char *digits = text + (starts_with(text, "0x") ? 2 : 0);
	size_t before = cpus->count;
	uint32_t first = 0;

	for (size_t i = strlen(digits); i--;) {
		if (digits[i] == ',') {
			first = (first + 31) / 32 * 32;
			continue;
		}
		if (!isxdigit((unsigned char)digits[i]) || first >= MAX_CPUS)
			return fail_usage(err, "'%s' is not a hexadecimal mask of CPUs", text);
		unsigned long bits = strtoul((char[]){digits[i], '\0'}, NULL, 16);

		for (uint32_t bit = 0; bit < 4; bit++)
			if (bits >> bit & 1 && !array_add(cpus, first + bit))
				return fail_memory(err);
		first += 4;
	}
	return cpus->count > before ? 0 : fail_usage(err, "the mask '%s' holds no CPU", text);
}
