/* Opens the traces of a dataset, one at a time: there may be more than a process can keep open. */
#include <fcntl.h>
#include <sys/stat.h>

#include "dataset/maker.h"

#define MOST_CONVERTED_KEPT 16 /* each holds a descriptor, and megabytes of kernel symbols */

/* Without an index, only a pass tells which events there are, and so which passes are needless. */
static int foresee(struct source *source, struct error *err)
{
	AUTO(free) uint8_t *no_kinds = calloc(RECORD_LOSS, sizeof(*no_kinds));
	CLEANUP(batch_free) struct batch batch = {0};
	uint64_t horizon;
	int got;

	if (!no_kinds)
		return fail_memory(err);
	if (source_rewind(source, err))
		return -1;
	source->wants.kinds = no_kinds;
	do
		got = source_next(source, &batch, &horizon, err);
	while (got > 0);
	source_want_all(source);
	census_free(&source->foreseen);
	source->foreseen = source->census;
	source->census = (struct census){0};
	return got;
}

static bool can_be_opened_again(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode);
}

/* A pipe is gone once it is read, and a perf.data would have to be converted again. */
static int keep_copy(struct trace *trace, const struct source *source, struct error *err)
{
	const struct buffer *kallsyms = &source->meta.kernel.kallsyms;
	bool is_converted = source->converted >= 0;

	snprintf(trace->kind, sizeof(trace->kind), "%s", source->kind);
	if (can_be_opened_again(trace->path) &&
	    !(is_converted && trace->number < MOST_CONVERTED_KEPT))
		return 0;
	if (is_converted)
		buffer_add(&trace->kallsyms, kallsyms->data, kallsyms->size);
	trace->fd = fcntl(is_converted ? source->converted : source->fd, F_DUPFD_CLOEXEC, 0);
	return trace->fd < 0 ? fail_errno(err, "cannot keep it open") : 0;
}

static int restore_symbols(const struct trace *trace, struct source *source, struct error *err)
{
	struct buffer *kallsyms = &source->meta.kernel.kallsyms;

	if (trace->kallsyms.size)
		buffer_add(kallsyms, trace->kallsyms.data, trace->kallsyms.size);
	return trace->kallsyms.failed || kallsyms->failed ? fail_memory(err) : 0;
}

static struct source *open_trace(struct dataset *dataset, struct trace *trace, struct error *err)
{
	struct binary_search search = {dataset->options.sysroot, dataset->options.vmlinux};
	AUTO(source_close)
	struct source *source =
		trace->fd < 0 ? source_open_searching(trace->path, SOURCE_REWINDABLE, &search, err)
			      : source_open_fd(fcntl(trace->fd, F_DUPFD_CLOEXEC, 0),
					       SOURCE_REWINDABLE, err);

	if (!source && err->code == EACCES)
		error_hint(err, "Only its owner may read a recording: use sudo, or chown it.");
	if (!source)
		return NULL;
	if (!(trace->fd < 0 ? keep_copy(trace, source, err)
			    : restore_symbols(trace, source, err)) &&
	    !dataset->prepare(dataset->context, source, err) &&
	    (source->foreseen.events || !foresee(source, err)))
		return take(source);
	error_context(err, "%s", trace->path);
	return NULL;
}

struct source *dataset_borrow(struct dataset *dataset, struct trace *trace, struct error *err)
{
	if (dataset->idle && dataset->idle_trace == trace)
		return take(dataset->idle);
	return open_trace(dataset, trace, err);
}

static void add_new(struct strings *list, const struct strings *more)
{
	array_each (text, more)
		if (!strings_contain(list, *text))
			strings_add(list, *text);
}

void dataset_give_back(struct dataset *dataset, struct trace *trace, struct source *source)
{
	if (!source)
		return;
	add_new(&trace->faults, &source->faults);
	add_new(&trace->remarks, &source->remarks);
	source_close(dataset->idle);
	dataset->idle = source;
	dataset->idle_trace = trace;
}

int dataset_look_at(struct dataset *dataset, struct trace *trace, struct source *counted,
		    struct error *err)
{
	struct source *source = dataset_borrow(dataset, trace, err);

	if (!source)
		return -1;
	dataset_give_back(dataset, trace, source);
	*counted = *source;
	snprintf(counted->kind, sizeof(counted->kind), "%s", trace->kind);
	counted->census = source->foreseen;
	counted->faults = trace->faults;
	counted->remarks = trace->remarks;
	return 0;
}

static void add_trace(struct dataset *dataset, struct trace *trace, struct map *fields)
{
	struct source counted;

	if (dataset_look_at(dataset, trace, &counted, dataset->arena.err))
		arena_escape(&dataset->arena);
	traces_note_trace(dataset, trace, &counted);
	events_note_trace(dataset, fields, &counted);
	views_note_trace(dataset, trace, &counted);
}

/* Its rows would count twice, and no column would tell them apart. */
static void refuse_repeat(struct arena *arena, struct map *paths, const char *path)
{
	bool *is_known = arena_map_at(arena, paths, (uintptr_t)path, sizeof(*is_known));

	if (*is_known) {
		fail_usage(arena->err, "%s is named twice", path);
		arena_escape(arena);
	}
	*is_known = true;
}

int dataset_open(struct dataset *dataset, char *const *paths, size_t count, struct error *err)
{
	struct arena *arena = &dataset->arena;

	arena->err = err;
	if (setjmp(arena->escape))
		return -1;
	struct map *fields = arena_map(arena), *known_paths = arena_map(arena);

	dataset->by_name = arena_map(arena);
	dataset->by_origin = arena_map(arena);
	events_add_table(dataset);
	model_add_tables(dataset);
	causes_add_tables(dataset);
	traces_add_table(dataset);
	for (size_t i = 0; i < count; i++) {
		const char *path = arena_intern(arena, bytes_of(paths[i]));

		refuse_repeat(arena, known_paths, path);
		*arena_push(arena, &dataset->traces) = (struct trace){path, i, .fd = -1};
	}
	views_enlist(dataset);
	array_each (trace, &dataset->traces)
		add_trace(dataset, trace, fields);
	events_settle_columns(dataset, fields);
	return 0;
}

void dataset_free(struct dataset *dataset)
{
	source_close(take(dataset->idle));
	array_each (trace, &dataset->traces) {
		strings_free(&trace->faults);
		strings_free(&trace->remarks);
		buffer_free(&trace->kallsyms);
		close_at(&trace->fd);
	}
	notes_free(&dataset->notes);
	notes_free(&dataset->warnings);
	arena_free(&dataset->arena);
}
