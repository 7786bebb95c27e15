/* Opens, reads, writes and syncs by path. */
#include <errno.h>
#include <string.h>

#include "descriptor_needs.h"

#define OPERATIONS (KTR_SYNC + 1)
/* From here on, the codes are the kernel's own, for a call that is to be tried again. */
#define FIRST_RESTART 512

enum {
	CALL_COUNT,
	BYTES,
	ERRORS,
};

static const char *const operations[OPERATIONS] = {"open", "read", "write", "sync"};

struct state {
	struct ktr_run *run;
	struct ktr_tally *files, *by_operation[OPERATIONS], *errors;
	struct ktr_worst *worst;
};

static bool is_unknown(const char *path)
{
	return !strncmp(path, "[unknown]", strlen("[unknown]"));
}

/* A pipe or an eventfd is waited on by design, so its time is no sign of trouble. */
static bool may_be_file(const char *path)
{
	return *path == '/' || is_unknown(path);
}

static bool has_failed(const struct ktr_file_call *call)
{
	return call->error && call->error < FIRST_RESTART &&
	       (call->operation == KTR_OPEN || (call->error != EAGAIN && call->error != EINTR));
}

static const char *name_error(struct ktr_run *run, int code)
{
	const char *name = strerrorname_np(code);

	return name ? name : ktr_format(run, "%d", code);
}

static void count_error(struct state *state, const struct ktr_span *span)
{
	const struct ktr_file_call *call = span->file;
	const char *what = ktr_format(state->run, "%s %s", operations[call->operation],
				      name_error(state->run, call->error));

	ktr_tally_row(state->errors, call->path, what, span->task, span->cpu, span->label)
		->sums[ERRORS]++;
}

static void on_call(void *context, const struct ktr_span *span)
{
	struct state *state = context;
	const struct ktr_file_call *call = span->file;
	struct ktr_row *row =
		ktr_tally_span(state->by_operation[call->operation], call->path, NULL, span);
	const char **text = may_be_file(span->name) ? ktr_worst_offer(state->worst, span) : NULL;

	ktr_tally_span(state->files, call->path, NULL, span);
	row->sums[CALL_COUNT] += call->has_result && (call->operation != KTR_OPEN || !call->error);
	row->sums[BYTES] += call->bytes;
	row->sums[ERRORS] += has_failed(call);
	if (has_failed(call))
		count_error(state, span);
	if (text)
		*text = call->bytes
				? ktr_format(state->run, "%s, %llu B", operations[call->operation],
					     (unsigned long long)call->bytes)
				: operations[call->operation];
}

static struct ktr_tally *new_tally(struct ktr_run *run)
{
	return ktr_tally_merging(ktr_tally_new(run, NULL, true));
}

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	*state = (struct state){run, new_tally(run), .errors = new_tally(run),
				.worst = ktr_worst_new(run)};
	for (int i = 0; i < OPERATIONS; i++)
		state->by_operation[i] = new_tally(run);
	ktr_on_span(run, "file", on_call);
}

/* Returns its errors. */
static uint64_t put_operation(struct state *state, struct ktr_table *table,
			      const struct ktr_row *file, enum ktr_file_operation operation)
{
	static const struct ktr_row none;
	const struct ktr_row *found = ktr_tally_largest(state->by_operation[operation], file->key,
							file->group, CALL_COUNT);
	const struct ktr_row *row = found ? found : &none;
	bool is_timed = ktr_stats_count(row->stats);

	ktr_put_number(table, row->sums[CALL_COUNT]);
	if (operation != KTR_SYNC)
		ktr_put_number(table, row->sums[operation == KTR_OPEN ? ERRORS : BYTES]);
	ktr_put_number(table, ktr_stats_total(row->stats));
	ktr_put_number_if(table, is_timed, ktr_stats_percentile(row->stats, 500));
	ktr_put_number_if(table, is_timed, ktr_stats_percentile(row->stats, 990));
	ktr_put_number_if(table, is_timed, ktr_stats_percentile(row->stats, 1000));
	return operation == KTR_OPEN ? 0 : row->sums[ERRORS];
}

/* clang-format off */
#define TIMES(name, title, flags)                             \
	{name "_ns", NULL, KTR_DURATION, KTR_HIDDEN},         \
	{name "_p50_ns", NULL, KTR_DURATION, KTR_HIDDEN},     \
	{name "_p99_ns", title " P99", KTR_DURATION, flags},  \
	{name "_max_ns", NULL, KTR_DURATION, KTR_HIDDEN}
/* clang-format on */

static void make_files(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "FILE", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"total_ns", "TIME", KTR_DURATION, KTR_SORTS},
		{"opens", "OPENS", KTR_COUNT, KTR_SPARSE},
		{"failed_opens", "FAILED", KTR_COUNT, KTR_SPARSE | KTR_UNLESS_ZERO},
		TIMES("open", "OPEN", KTR_HIDDEN),
		{"reads", "READS", KTR_COUNT, KTR_SPARSE | KTR_EXTRA_WIDE},
		{"bytes_read", "READ", KTR_BYTES, KTR_SPARSE},
		TIMES("read", "READ", KTR_SPARSE | KTR_WIDE),
		{"writes", "WRITES", KTR_COUNT, KTR_SPARSE | KTR_EXTRA_WIDE},
		{"bytes_written", "WRITTEN", KTR_BYTES, KTR_SPARSE},
		TIMES("write", "WRITE", KTR_SPARSE | KTR_WIDE),
		{"syncs", "SYNCS", KTR_COUNT, KTR_SPARSE | KTR_UNLESS_ZERO},
		TIMES("sync", "SYNC", KTR_SPARSE | KTR_WIDE),
		{"errors", NULL, KTR_COUNT, KTR_HIDDEN},
		{"unpaired", NULL, KTR_COUNT, KTR_HIDDEN},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(state->run, "files", "Files", columns, state->files);

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->files, row));) {
		uint64_t errors = 0;

		ktr_put_text(table, row->key);
		ktr_table_rank(table, !may_be_file(row->key));
		ktr_put_group(table, row->group);
		ktr_put_number(table, ktr_stats_total(row->stats));
		for (int i = 0; i < OPERATIONS; i++)
			errors += put_operation(state, table, row, i);
		ktr_put_number(table, errors);
		ktr_put_number(table, row->unpaired);
	}
}

static void make_latencies(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "FILE", KTR_TEXT},
		{"operation", "OP", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"", "CALLS", KTR_STATS, KTR_SORTS | KTR_WIDE},
		{0},
	};
	struct ktr_table *table = ktr_table_new(state->run, "file_latencies", "Time in each call",
						columns, state->files);

	ktr_table_limit(table, 10);
	for (int i = 0; i < OPERATIONS; i++) {
		for (const struct ktr_row *row = NULL;
		     (row = ktr_tally_next(state->by_operation[i], row));) {
			ktr_put_text(table, row->key);
			ktr_table_rank(table, !may_be_file(row->key));
			ktr_put_text(table, operations[i]);
			ktr_put_group(table, row->group);
			ktr_put_stats(table, row->stats);
		}
	}
}

static void make_errors(struct state *state)
{
	static const struct ktr_column columns[] = {
		{"name", "FILE", KTR_TEXT},
		{"", NULL, KTR_GROUP},
		{"operation", "OP", KTR_TEXT},
		{"error", "ERROR", KTR_TEXT},
		{"count", "COUNT", KTR_COUNT, KTR_SORTS},
		{0},
	};
	struct ktr_table *table =
		ktr_table_new(state->run, "file_errors", "Errors", columns, state->errors);

	ktr_table_limit(table, 10);
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->errors, row));) {
		const char *what = row->subkey;
		int length = (int)strcspn(what, " ");

		ktr_put_text(table, row->key);
		ktr_put_group(table, row->group);
		ktr_put_text(table, ktr_format(state->run, "%.*s", length, what));
		ktr_put_text(table, what + length + 1);
		ktr_put_number(table, row->sums[ERRORS]);
	}
}

static const char *why_unknown(struct ktr_run *run, const struct ktr_descriptor_gaps *gaps)
{
	if (gaps->is_thinned)
		return "only some CPUs or events were kept, so any descriptor may have changed";
	if (!ktr_event_count(run, "ktr:process"))
		return "it has no list of open files, as after a cut or 'ktr start'";
	if (gaps->lacks_paths)
		return "this kernel puts no path into its events, and took no kprobe for them";
	if (!ktr_intact_since(run, KTR_ALL_CPUS, 0))
		return "events were lost, and descriptors may have changed meanwhile";
	if (gaps->lacks_pipes)
		return "without kprobes, that includes pipes and socket pairs";
	return "it was passed by another process, say, or used just as the recording began";
}

static void explain(struct state *state)
{
	struct ktr_run *run = state->run;
	const struct ktr_descriptor_gaps *gaps = ktr_descriptor_gaps(run);
	uint64_t unpaired = 0;
	bool has_unknown = false;

	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(state->files, row));) {
		unpaired += row->unpaired;
		has_unknown |= is_unknown(row->key);
	}
	ktr_note_unpaired(run, unpaired, "duration");
	if (has_unknown)
		ktr_note(run, "[unknown] is a file that the trace does not name: %s.",
			 why_unknown(run, gaps));
	if (gaps->has_cut_paths)
		ktr_note(
			run,
			"Without kprobes, the kernel cuts long paths. Those that end in ... may stand for several files.");
	if (gaps->has_asynchronous_io)
		ktr_note(run, "What goes through io_uring or AIO is not counted.");
	if (gaps->has_32_bit_program)
		ktr_note(
			run,
			"A 32-bit program ran. The kernel has no events for its calls, so its files are missing.");
}

static void finish(struct ktr_run *run, void *context)
{
	struct state *state = context;

	make_files(state);
	make_latencies(state);
	make_errors(state);
	ktr_worst_table(state->worst, "worst_files", "Longest calls", "call");
	explain(state);
}

/* A kprobe reads the kernel's own copy of a path, which is whole and cannot fault. */
#define PATH " path=+0(+0($arg2)):string"

static const struct ktr_need needs[] = {
	BOTH_ENDS("openat", 0),
	DESCRIPTOR_NEEDS,
	CALLS("open"),
	CALLS("openat2"),
	CALLS("creat"),
	CALLS("copy_file_range"),
	CALLS("f*sync"),
	CALLS("sync?*"),
	CALLS("newstat"),
	CALLS("newlstat"),
	CALLS("newfstatat"),
	CALLS("statx"),
	CALLS("*access*"),
	CALLS("mkdir*"),
	CALLS("rmdir"),
	CALLS("unlink*"),
	CALLS("rename*"),
	CALLS("*chdir"),
	CALLS("*root"),
	CALLS("setns"),
	CALLS("pipe*"),
	CALLS("socketpair"),
	CALLS("eventfd*"),
	CALLS("signalfd4"),
	CALLS("timerfd_create"),
	CALLS("inotify_init*"),
	CALLS("memfd_create"),
	{"kprobe:open_path do_filp_open|do_file_open" PATH, KTR_OPTIONAL},
	{"kprobe:lookup_path filename_lookup" PATH, KTR_OPTIONAL, "path != \"\""},
	{"kprobe:lookup_path __filename_parentat|filename_parentat" PATH, KTR_OPTIONAL},
	{"kprobe:follow_link security_inode_follow_link", KTR_OPTIONAL},
	{"kprobe:fd_install fd_install fd=$arg1:s32", KTR_OPTIONAL},
	/* Without kprobes, this has the address of a connect or a listen. */
	{"sock:inet_sock_set_state", KTR_OPTIONAL, "newstate == 2 || newstate == 10"},
	{0},
};

KTR_PLUGIN(.name = "files", .summary = "opens, reads, writes and syncs by path: bytes and latency",
	   .needs = needs, .state_size = sizeof(struct state), .start = start, .finish = finish,
	   .help = "opens, reads, writes and syncs by path",
	   .record_help = "system calls on files, with their paths",
	   .in_summary = KTR_SUMMARY_MIDDLE, .tab = "Files");
