#include "cli/input.h"

#include <sys/stat.h>

#include "cli/privacy.h"
#include "cli/relay.h"
#include "config.h"
#include "frames/kernel_image.h"
#include "frames/supply.h"
#include "render/outlet.h"
#include "session/rotation.h"
#include "session/terminal.h"
#include "views/describe.h"

#define QUICK_FILE_SIZE (16 << 20)

static int add_patterns(void *target, const char *value, struct error *err)
{
	if (!value[strspn(value, ", ")])
		return fail_usage(err, "no event is named");
	return strings_split(target, value, ", ") ? 0 : fail_memory(err);
}

static int add_events(void *target, const char *value, struct error *err)
{
	struct selection *selection = target;

	return add_patterns(selection->excluding ? &selection->left_out : &selection->events, value,
			    err);
}

static int add_filter(void *target, const char *value, struct error *err)
{
	struct selection *selection = target;

	return add_text(selection->excluding ? &selection->exclusions : &selection->filters, value,
			err);
}

static int hide_hard_interrupts(void *target, const char *value, struct error *err)
{
	*(uint8_t *)target |= FLAG_HARDIRQ | FLAG_NMI;
	return 0;
}

static int hide_soft_interrupts(void *target, const char *value, struct error *err)
{
	*(uint8_t *)target |= FLAG_SOFTIRQ;
	return 0;
}

/* trace-cmd would merge them. */
static int set_path(void *target, const char *value, struct error *err)
{
	const char **path = target;

	if (*path)
		return fail_usage(err, "one trace at a time: '%s' and '%s' were both given", *path,
				  value);
	return set_text(target, value, err);
}

int set_moment(void *target, const char *value, struct error *err)
{
	return moment_parse(target, value, err);
}

#define AT(member) offsetof(struct input, member)

const struct flag input_flags[] = {
	{'i', "input", "FILE", "the trace to read, as FILE is; - is standard input", set_path,
	 AT(path)},
	{0},
};

const struct flag strict_flags[] = {
	{0, "strict", NULL, "exit with 3 if events were lost, or an analysis warns", set_true,
	 AT(strict)},
	{0, "arguments", NULL,
	 "include the arguments of the recorded COMMAND, if the trace has them", set_true,
	 AT(shows_arguments)},
	{0},
};

const struct flag select_flags[] = {
	{'e', "event", "EVENTS",
	 "only these: a system, an event, system:event, a glob, or a comma list", add_events,
	 AT(selection)},
	{'F', "filter", "FILTER",
	 "only events whose fields match, as in 'sched_switch: next_prio < 100'", add_filter,
	 AT(selection)},
	{'v', NULL, NULL, "each later -e or -F leaves out what it matches", set_true,
	 AT(selection.excluding)},
	{'I', "no-hardirq", NULL, "leave out what happened in hard interrupts",
	 hide_hard_interrupts, AT(selection.hidden_contexts)},
	{'S', "no-softirq", NULL, "leave out what happened in soft interrupts",
	 hide_soft_interrupts, AT(selection.hidden_contexts)},
	{0, "pid", "PID,...", "only these threads", add_pids, AT(selection.pids)},
	{0, "tgid", "PID,...", "only the threads of these processes", add_pids,
	 AT(selection.tgids)},
	{0, "comm", "NAME", "only tasks of this name, or glob", add_text, AT(selection.comms)},
	{0, "cpu", "LIST", "only these CPUs, as in 0,2-5", add_cpus, AT(selection.cpus)},
	{0, "from", "TIME", "start at a timestamp from the listing, or at +DURATION from the start",
	 set_moment, AT(selection.from)},
	{0, "to", "TIME", "end there", set_moment, AT(selection.to)},
	{0, "sysroot", "DIR", "take names and code from the unstripped programs and libraries here",
	 set_text, AT(sysroot)},
	{0, "vmlinux", "FILE", "take the kernel's code from this, and names that the trace lacks",
	 set_text, AT(vmlinux)},
	{0},
};

int input_choose_path(struct input *input, const struct arguments *arguments, struct error *err)
{
	static const char *const defaults[] = {"trace.ktr", "trace.dat", "perf.data"};

	if (arguments->count + !!input->path > 1)
		return fail_usage(err, "one trace at a time: '%s' and '%s' were both given",
				  input->path ? input->path : arguments->words[0],
				  arguments->words[!input->path]);
	if (arguments->count)
		input->path = arguments->words[0];
	for (size_t i = 0; !input->path && i < COUNT_OF(defaults); i++)
		if (!access(defaults[i], F_OK))
			input->path = defaults[i];
	if (!input->path)
		return fail(err, "there is no trace.ktr, trace.dat or perf.data here\n"
				 "Name a file, or make one: ktr record -e sched -a sleep 5");
	return 0;
}

static int supply_names(const struct input *input, struct source *source, struct error *err)
{
	const struct warnings *warnings = &terminal_warnings;

	if (supply_from_perf_maps(&source->meta, input->sysroot, err))
		return -1;
	if (input->sysroot && supply_from_sysroot(source, input->sysroot, warnings, err))
		return error_context(err, "--sysroot");
	if (input->vmlinux && supply_from_vmlinux(&source->meta, input->vmlinux, warnings, err))
		return error_context(err, "--vmlinux");
	return supply_from_debuginfod(source, warnings, err);
}

int input_prepare(const struct input *input, struct source *source, struct error *err)
{
	if (!input->shows_arguments && !hide_arguments(&source->meta))
		return fail_memory(err);
	return input->needs_no_names ? 0 : supply_names(input, source, err);
}

static struct source *input_open_path(const struct input *input, enum source_access access,
				      struct error *err)
{
	struct binary_search search = {input->sysroot, input->vmlinux};
	/* Objects are looked up once, so a pipe must have told of them all. */
	AUTO(source_close)
	struct source *source = source_open_searching(
		input->path, input->sysroot || input->vmlinux ? SOURCE_REWINDABLE : access,
		input->needs_no_names ? NULL : &search, err);

	if (!source && err->code == EACCES)
		error_hint(err, "Only its owner may read a recording: use sudo, or chown it.");
	return source && !input_prepare(input, source, err) ? take(source) : NULL;
}

struct source *input_open(struct input *input, const struct arguments *arguments,
			  enum source_access access, struct error *err)
{
	if (input_choose_path(input, arguments, err))
		return NULL;
	struct source *source = NULL;

	input->relay = arguments->relay;
	if (HAVE_READER && input->relay && relay_lend_source(input->relay, input, &source, err))
		return NULL;
	if (!source)
		source = input_open_path(input, access, err);
	input->source = source;
	return source;
}

static bool is_same_file(int fd, const char *path, int (*examine)(const char *, struct stat *))
{
	struct stat open_file, named;

	return !fstat(fd, &open_file) && !examine(path, &named) &&
	       open_file.st_dev == named.st_dev && open_file.st_ino == named.st_ino;
}

/* perf record --threads writes a folder with data.0, data.1 and so on. */
static bool is_in_its_folder(const struct input *input, const char *output)
{
	const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
	const char *number = starts_with(name, "data.") ? name + strlen("data.") : "";

	return *number && !number[strspn(number, "0123456789")] &&
	       is_same_file(input->source->fd, TEXT("%.*sdata", (int)(name - output), output),
			    stat);
}

int input_protect(const struct input *input, const char *output, struct error *err)
{
	CLEANUP(buffer_free) struct buffer old = {0};

	if (is_same_file(input->source->fd, strcmp(output, "-") ? output : "/dev/stdout", stat))
		return fail_usage(err, "%s is the trace being read\nName another output with -o.",
				  output);
	if (is_in_its_folder(input, output))
		return fail_usage(
			err,
			"%s would be a part of the trace being read\nName another output with -o.",
			output);
	for (unsigned number = 0; !access(number ? buffer_text(&old) : output, F_OK); number++) {
		old.size = 0;
		add_backup_name(&old, output, BACKUP_SUFFIXED, number);
		if (is_same_file(input->source->fd, buffer_text(&old), lstat))
			return fail_usage(err,
					  "the existing %s would replace %s, the trace being read\n"
					  "Name another output with -o.",
					  output, buffer_text(&old));
	}
	return 0;
}

static void warn_of_losses(const struct trace_info *info, bool is_from_perf)
{
	uint64_t stacks = 0;

	array_each (lane, &info->lanes)
		stacks += strcmp(lane->buffer, STACKS_BUFFER) ? 0 : lane->lost;
	uint64_t events = info->lost - stacks;
	const char *bound = info->lost_is_exact ? "" : "at least ";
	const char *size_flag = is_from_perf ? "-m for perf" : "-b";

	if (events)
		say("warning: %s%s event%s lost while recording\n"
		    "'ktr info' shows on which CPUs. A larger %s, or fewer events, loses less.",
		    bound, show_count(events).text, events == 1 ? " was" : "s were", size_flag);
	if (stacks)
		say("warning: %s%s %s lost while recording\n"
		    "A larger %s, or %s fp, loses less.",
		    bound, show_count(stacks).text,
		    stacks == 1 ? "stack or sample was" : "stacks or samples were", size_flag,
		    is_from_perf ? "--call-graph" : "--unwind");
	if (info->stack_gaps)
		say("warning: stacks and samples have %s gap%s; '-e ktr:gap' lists them",
		    show_count(info->stack_gaps).text, plural(info->stack_gaps));
}

int input_verdict(const struct input *input, struct error *err)
{
	const struct source *source = input->source;
	CLEANUP(trace_info_free) struct trace_info info = {0};
	const char *name = input->path && strcmp(input->path, "-") != 0 ? input->path : "the trace";

	clear_status();
	if (describe_trace(source, &info, err))
		return -1;
	array_each (remark, &source->remarks)
		say("%s: %s", name, *remark);
	array_each (fault, &source->faults)
		say("warning: %s: %s", name, *fault);
	warn_of_losses(&info, meta_is_from_perf(&source->meta));
	if (info.missed_probes)
		say("warning: the kernel missed %s probe hit%s",
		    show_count(info.missed_probes).text, plural(info.missed_probes));
	if (info.pauses_text)
		say("warning: %s while recording", info.pauses_text);
	bool lost_any = info.lost || info.stack_gaps || info.missed_probes || info.pauses.count;

	return source->faults.count || (input->strict && (lost_any || input->has_warnings))
		       ? EXIT_PARTIAL
		       : EXIT_DONE;
}

void input_explain_nothing(const struct stream *stream)
{
	CLEANUP(buffer_free) struct buffer range = {0};
	struct time_style style = {!clock_is_nanoseconds(meta_clock(&stream->source->meta))};

	if (!stream->source->census.events) {
		say("the trace holds no events");
	} else if (stream->selector.from > stream_end(stream) ||
		   stream->selector.to < stream->start) {
		add_timestamp(&range, stream->start, style, 0);
		buffer_add_text(&range, " to ");
		add_timestamp(&range, stream_end(stream), style, 0);
		say("the window lies outside the trace, which runs from %s\n"
		    "A time from its start takes a plus: --from +2s.",
		    buffer_text(&range));
	} else {
		say("none of the trace's %s events is selected",
		    show_count(stream->source->census.events).text);
	}
}

bool input_show_progress(void *context)
{
	struct input *input = context;
	const struct source *source = input->source;

	if (HAVE_READER && input->relay)
		return relay_progress(input->relay, source);
	if (source->size <= QUICK_FILE_SIZE)
		return true;
	unsigned percent = MIN(source->position * 100 / source->size, 99);

	/* This runs for each batch, and the status line costs several system calls. */
	if (percent != input->percent_shown)
		show_status("reading: %u%%", percent);
	input->percent_shown = percent;
	return true;
}

void input_follow(struct input *input, struct stream *stream)
{
	stream->merge.before_read = input_show_progress;
	stream->merge.context = input;
}

void input_free(void *input)
{
	selection_free(&((struct input *)input)->selection);
}
