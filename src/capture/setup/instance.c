#include "capture/setup/instance.h"

#include <inttypes.h>

#include "file/sink.h"
#include "tracefs/ring.h"
#include "tracefs/top_level.h"

#define MIB (1ULL << 20)
#define SUB_BUFFER_KB "16"

int instance_create(struct instance *instance, struct journal *journal, const char *suffix,
		    struct error *err)
{
	*instance = (struct instance){journal_add_instance(journal, suffix, err), journal};
	if (!instance->dir || tracedir_write(instance->dir, "tracing_on", "0", err))
		return -1;
	/*
	 * The top-level buffer grows from a stub at the first use of tracing. Older kernels take
	 * the resizing of any instance for that, and would leave it a stub for good: so use tracing
	 * first.
	 */
	return tracedir_write(instance->dir, "events/task/enable", "0", err);
}

static int check_unused(const struct tracedir *top, const struct journal *journal,
			struct error *err)
{
	const char *use = NULL;
	uint64_t unread;

	if (top_level_find_use(top, &use, err) || ring_count_entries(top, &unread, err))
		return -1;
	/* One that reads only markers leaves no other sign, and the two would share them out. */
	if (!use && journal_another_has_borrowed(journal))
		use = "another ktr is recording from it";
	if (use)
		return fail(err,
			    "it is in use: %s\nWait for the other tracer to end. If it is an "
			    "earlier 'ktr start', run 'ktr stop'.",
			    use);
	if (unread)
		return fail(err,
			    "it holds %s unread event%s\n'ktr extract' saves them, and empties it.",
			    show_count(unread).text, plural(unread));
	return 0;
}

int instance_borrow(struct instance *instance, struct journal *journal, const char *purpose,
		    struct error *err)
{
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);
	struct setting on;

	if (!top)
		return -1;
	if (check_unused(top, journal, err))
		return error_context(err, "on this kernel %s needs the top-level trace buffer",
				     purpose);
	/* Undone last: drop what was not read, then let it trace as before. */
	if (tracedir_read_setting(top, "tracing_on", &on, err) ||
	    journal_share_top_level(journal, err) ||
	    journal_will_write(journal, "tracing_on", on.text, err) ||
	    journal_will_write(journal, "trace", "", err) ||
	    tracedir_write(top, "tracing_on", "0", err))
		return -1;
	/* It is empty, but its counters are still those of its last user. */
	if (tracedir_write(top, "trace", "", err))
		return -1;
	*instance = (struct instance){take(top), journal, .is_borrowed = true};
	return 0;
}

void instance_close(struct instance *instance)
{
	tracedir_close(take(instance->dir));
}

int instance_set(const struct instance *instance, const char *file, const char *value,
		 struct error *err)
{
	if (instance->is_borrowed)
		return journal_set(instance->journal, file, value, err);
	return tracedir_write(instance->dir, file, value, err);
}

int instance_set_option(const struct instance *instance, const char *name, bool on,
			struct error *err)
{
	const char *file = TEXT("options/%s", name);

	if (tracedir_has(instance->dir, file))
		return instance_set(instance, file, on ? "1" : "0", err);
	return on ? fail(err, "this kernel lacks the trace option %s", name) : 0;
}

int instance_add(const struct instance *instance, const char *file, const char *text,
		 struct error *err)
{
	if (!tracedir_has(instance->dir, file))
		return fail(err, "this kernel lacks the tracefs file %s", file);
	if (instance->is_borrowed && journal_will_write(instance->journal, file, "", err))
		return -1;
	return tracedir_append(instance->dir, file, text, err);
}

static int set_options(const struct instance *instance, struct error *err)
{
	/* Overwriting is the one way of losing events that leaves a mark in the pages. */
	static const char *const on[] = {"overwrite", "markers", "record-cmd", "record-tgid",
					 "function-trace"};
	static const char *const off[] = {"block", "disable_on_free", "stacktrace",
					  "userstacktrace", "pause-on-trace"};

	for (size_t i = 0; i < COUNT_OF(on); i++)
		if (tracedir_has(instance->dir, TEXT("options/%s", on[i])) &&
		    instance_set_option(instance, on[i], true, err))
			return -1;
	for (size_t i = 0; i < COUNT_OF(off); i++)
		if (instance_set_option(instance, off[i], false, err))
			return -1;
	return 0;
}

static int set_size(const struct instance *instance, uint64_t size, struct error *err)
{
	uint64_t percent = MIN(MAX(100ULL * SINK_BATCH_BYTES / size, 1), 25);
	struct setting now;

	if (tracedir_read_setting(instance->dir, "buffer_size_kb", &now, err))
		return -1;
	/* Sizes that someone has set CPU by CPU could not be put back. */
	if (*now.text != 'X' &&
	    instance_set(instance, "buffer_size_kb", TEXT("%" PRIu64, MAX(size / 1024, 1)), err))
		return error_hint(err, "Ask for less with -b.");
	if (!tracedir_has(instance->dir, "buffer_percent"))
		return 0;
	return instance_set(instance, "buffer_percent", TEXT("%" PRIu64, percent), err);
}

/* Each sub-buffer takes a system call to read. Large ones need memory that is not in pieces. */
static int set_pages_and_size(const struct instance *instance, uint64_t size, struct error *err)
{
	static const char file[] = "buffer_subbuf_size_kb";
	struct setting before;
	struct error ignored;

	if (instance->is_borrowed || size < MIB ||
	    tracedir_read_setting(instance->dir, file, &before, &ignored) ||
	    tracedir_write(instance->dir, file, SUB_BUFFER_KB, &ignored))
		return set_size(instance, size, err);
	if (!set_size(instance, size, &ignored))
		return 0;
	return tracedir_write(instance->dir, file, before.text, err)
		       ? -1
		       : set_size(instance, size, err);
}

static int set_cpus(const struct instance *instance, const struct ids *cpus, struct error *err)
{
	CLEANUP(buffer_free) struct buffer mask = {0};
	CLEANUP(ids_free) struct ids all = {0};

	if (!cpus->count && !instance->is_borrowed)
		return 0;
	if (!cpus->count && ring_list_cpus(instance->dir, &all, err))
		return -1;
	ring_format_cpumask(cpus->count ? cpus : &all, &mask);
	return instance_set(instance, "tracing_cpumask", buffer_text(&mask), err);
}

int instance_configure(const struct instance *instance, const struct ids *cpus, uint64_t size,
		       struct error *err)
{
	if (set_pages_and_size(instance, size, err) || set_cpus(instance, cpus, err))
		return -1;
	return set_options(instance, err);
}
