/*
 * ktr probes its own calls through perf. Such a probe only counts, needs no name in tracefs, and
 * goes with its descriptor, however ktr ends.
 */
#include "capture/overhead/probe_costs.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/io.h"
#include "capture/overhead/stopwatch.h"
#include "capture/perf/ring.h"
#include "symbols/user/root_path.h"

enum kind {
	KPROBE,
	KRETPROBE,
	UPROBE_STEPPED,  /* the kernel runs a copy of the instruction, and traps again after it */
	UPROBE_EMULATED, /* it does what the instruction would */
	URETPROBE,
	KINDS,
	UNMEASURED = KINDS,
};

/* `stubs` is two functions that do nothing. The kernel steps over the start of the first. */
#if defined(__x86_64__) || defined(__i386__)
/* mov %eax,%eax; ret. jmp .+2; ret. */
static const uint8_t stubs[] = {0x89, 0xc0, 0xc3, 0x90, 0xeb, 0x00, 0xc3};
#define SECOND_STUB 4

static bool is_emulated(const uint8_t code[4])
{
	bool is_push = (code[code[0] == 0x41] & 0xf8) == 0x50;
	bool is_jump = code[0] == 0xe9 || code[0] == 0xeb || (code[0] & 0xf0) == 0x70 ||
		       (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);

	return is_push || is_jump || code[0] == 0xe8 || code[0] == 0x90;
}
#elif defined(__aarch64__)
/* mov x9, x9; ret. ret. */
static const uint8_t stubs[] = {0xe9, 0x03, 0x09, 0xaa, 0xc0, 0x03,
				0x5f, 0xd6, 0xc0, 0x03, 0x5f, 0xd6};
#define SECOND_STUB 8

/* Branches, adr and adrp. System instructions share a group with the first. */
static bool is_emulated(const uint8_t code[4])
{
	return ((code[3] & 0x1c) == 0x14 && (code[3] & 0xfe) != 0xd4) || (code[3] & 0x1f) == 0x10;
}
#else
static const uint8_t stubs[1];
#define SECOND_STUB 0

static bool is_emulated(const uint8_t code[4])
{
	return false;
}
#endif

struct probe {
	uint32_t id;
	enum kind kind;
};

struct survey {
	const struct meta *news;
	struct map chosen; /* the set of ids */
	struct map *ids;
	ARRAY(struct probe) probes;
	bool is_used[KINDS + 1];
	uint32_t ns[KINDS + 1];
};

static int open_probe(const char *pmu, const char *target, uint64_t offset, bool is_return)
{
	CLEANUP(buffer_free) struct buffer type = {0};
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .config = is_return,
				       .config1 = (uintptr_t)target,
				       .config2 = offset};

	if (read_file(TEXT("/sys/bus/event_source/devices/%s/type", pmu), &type))
		return -1;
	attr.type = (uint32_t)strtoul(buffer_text(&type), NULL, 10);
	return perf_open(&attr, 0, -1);
}

/* What the probe adds to `*ns`, which it then replaces; 0 unless it was hit. */
static uint32_t time_probe(int probe, void (*act)(void *), uint64_t *ns)
{
	uint64_t before = *ns, hits = 0;

	if (probe < 0)
		return 0;
	*ns = time_of(act, NULL);
	return read(probe, &hits, sizeof(hits)) > 0 && hits ? time_added(before, *ns) : 0;
}

/* A return probe shares the trap of the entry's, so it is timed on top of that. */
static void measure(struct survey *survey, enum kind kind, enum kind return_kind,
		    const char *target, uint64_t offset, void (*act)(void *))
{
	const char *pmu = kind == KPROBE ? "kprobe" : "uprobe";
	bool wants_return = return_kind != UNMEASURED && survey->is_used[return_kind];

	if (!survey->is_used[kind] && !wants_return)
		return;
	uint64_t ns = time_of(act, NULL);
	AUTO(close) int entry = open_probe(pmu, target, offset, false);

	survey->ns[kind] = time_probe(entry, act, &ns);
	if (!wants_return || !survey->ns[kind])
		return;
	AUTO(close) int exit = open_probe(pmu, target, offset, true);

	survey->ns[return_kind] = time_probe(exit, act, &ns);
}

/* In a file of its own, since a uprobe is for all who map its file. */
static void measure_uprobes(struct survey *survey)
{
	bool *is_used = survey->is_used;

	if (!SECOND_STUB ||
	    (!is_used[UPROBE_STEPPED] && !is_used[UPROBE_EMULATED] && !is_used[URETPROBE]))
		return;
	AUTO(close) int file = memfd_create("ktr-stubs", MFD_CLOEXEC);
	const char *path = TEXT("/proc/self/fd/%d", file);

	if (file < 0 || write_all(file, stubs, sizeof(stubs)))
		return;
	char *code = mmap(NULL, sizeof(stubs), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);

	if (code == MAP_FAILED)
		return;
	bool steps = is_used[UPROBE_STEPPED];

	measure(survey, UPROBE_STEPPED, steps ? URETPROBE : UNMEASURED, path, 0,
		(void (*)(void *))(uintptr_t)code);
	measure(survey, UPROBE_EMULATED, steps ? UNMEASURED : URETPROBE, path, SECOND_STUB,
		(void (*)(void *))(uintptr_t)(code + SECOND_STUB));
	munmap(code, sizeof(stubs));
}

/* `place` is "/path:0x1234", and perhaps a semaphore's offset. */
static enum kind kind_of_uprobe(char *place)
{
	char *colon = strrchr(place, ':');
	uint8_t code[4] = {0};

	if (!colon)
		return UNMEASURED;
	*colon = '\0';
	AUTO(close) int handle = open(place, O_PATH | O_CLOEXEC);
	AUTO(close) int file = handle < 0 ? -1 : reopen_regular_file(handle);

	return pread_all(file, code, sizeof(code), strtoull(colon + 1, NULL, 16)) > 0 &&
			       is_emulated(code)
		       ? UPROBE_EMULATED
		       : UPROBE_STEPPED;
}

/* "p:group/name place ...". Of an event's several places, the first stands for all. */
static bool add_probe(struct survey *survey, struct bytes line, bool is_user)
{
	AUTO(free) char *text = strndup(line.data, line.size);
	char *rest = text;
	char *type = strsep(&rest, ":"), *group = strsep(&rest, "/"), *name = strsep(&rest, " ");
	char *place = strsep(&rest, " ");
	const struct format *format =
		place ? catalog_find(&survey->news->catalog, TEXT("%s:%s", group, name)) : NULL;

	if (!format || !map_get(&survey->chosen, format->id) || map_get(survey->ids, format->id))
		return text;
	struct probe probe = {format->id, is_user ? URETPROBE : KRETPROBE};

	/* Within a function, a kprobe is a trap or a jump, as the kernel sees fit. */
	if (*type == 'p')
		probe.kind = is_user              ? kind_of_uprobe(place)
			     : strchr(place, '+') ? UNMEASURED
						  : KPROBE;
	survey->is_used[probe.kind] = true;
	return map_put(survey->ids, probe.id, survey) && array_add(&survey->probes, probe);
}

static bool list_probes(struct survey *survey, const struct tracedir *top, bool is_user)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct error ignored;

	tracedir_read(top, is_user ? "uprobe_events" : "kprobe_events", &text, &ignored);
	struct bytes rest = buffer_bytes(&text);

	for (struct bytes line; bytes_next_line(&rest, &line);)
		if (!add_probe(survey, line, is_user))
			return false;
	return true;
}

/*
 * A duration holds what follows the entry's timestamp, and what precedes the exit's. The second
 * is much like what precedes the entry's, so together they are the entry's cost.
 */
static bool state_costs(const struct survey *survey, uint32_t event_ns, struct meta *news)
{
	CLEANUP(map_free) struct map entries = {0};

	array_each (probe, &survey->probes) {
		const struct probe_note *note = map_get(&news->probes, probe->id);

		if (note && note->role == PROBE_ENTRY && !map_put(&entries, note->site, probe))
			return false;
	}
	array_each (probe, &survey->probes) {
		const struct probe_note *note = map_get(&news->probes, probe->id);
		const struct probe *entry =
			note && note->role == PROBE_RETURN ? map_get(&entries, note->site) : NULL;
		struct event_cost cost = {survey->ns[probe->kind] + event_ns,
					  entry ? survey->ns[entry->kind] + event_ns : 0};

		if (survey->ns[probe->kind] && !meta_set_cost(news, probe->id, cost))
			return false;
	}
	return true;
}

static void survey_free(struct survey *survey)
{
	map_free(&survey->chosen);
	array_free(&survey->probes);
}

bool probe_costs_state(uint32_t event_ns, const struct event_set *chosen,
		       const struct part_context *context, struct map *probes)
{
	CLEANUP(survey_free) struct survey survey = {context->news, .ids = probes};

	array_each (event, &chosen->events)
		if (!map_put(&survey.chosen, event->id, &survey))
			return false;
	if (!list_probes(&survey, context->top, false) || !list_probes(&survey, context->top, true))
		return false;
	/* A stack costs more than its probe, so a call's share would be far too low. */
	if (context->plan->stack_per_event)
		return true;
	/* A kprobe is slow to set and remove, and those of an analysis time no calls. */
	if (context->plan->probes.kprobes.count)
		measure(&survey, KPROBE, KRETPROBE, CALLED_FUNCTION, 0, call_kernel);
	measure_uprobes(&survey);
	return state_costs(&survey, event_ns, context->news);
}
