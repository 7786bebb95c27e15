/* Each check tries the real thing where that is harmless, and otherwise looks for its file. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "capture/setup/tracer.h"
#include "capture/tasks.h"
#include "cli/record/commands.h"
#include "config.h"
#include "session/terminal.h"
#include "tracefs/events.h"
#include "tracefs/functions.h"
#include "tracefs/journal.h"
#include "tracefs/switches.h"

struct exam {
	const struct tracedir *top;      /* NULL without tracefs */
	const struct tracedir *instance; /* NULL if none could be made */
	struct buffer note;              /* of a check that passes */
};

static int need_file(const struct exam *exam, const char *file, const char *option,
		     struct error *err)
{
	if (!tracedir_has(exam->top, file))
		return fail(err, "the kernel lacks %s", option);
	AUTO(close) int fd = tracedir_open_file(exam->top, file, O_RDONLY, err);

	return fd < 0 ? -1 : 0;
}

static int check_events(struct exam *exam, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	if (events_list(exam->top, &names, err) ||
	    (names.count &&
	     tracedir_write(exam->instance, event_file("task:task_rename", "enable").path, "1",
			    err)))
		return -1;
	buffer_printf(&exam->note, "%s of them", show_count(names.count).text);
	return 0;
}

static int check_syscalls(struct exam *exam, struct error *err)
{
	return need_file(exam, "events/syscalls/enable", "CONFIG_FTRACE_SYSCALLS", err);
}

static int check_locks(struct exam *exam, struct error *err)
{
	return need_file(exam, "events/lock/contention_begin/format",
			 "the contention events of Linux 5.19", err);
}

static int check_function(struct exam *exam, struct error *err)
{
	if (!tracer_runs_in("function", exam->top))
		return fail(err, "the kernel lacks CONFIG_FUNCTION_TRACER");
	return traceables_check_access(exam->top, err) ? -1 : switches_allow_functions(err);
}

static int check_graph(struct exam *exam, struct error *err)
{
	if (!tracer_runs_in("function_graph", exam->top))
		return fail(err, "the kernel lacks CONFIG_FUNCTION_GRAPH_TRACER");
	if (!tracer_runs_in("function_graph", exam->instance))
		buffer_add_text(&exam->note, "only while nobody else uses the top-level buffer");
	return traceables_check_access(exam->top, err) ? -1 : switches_allow_functions(err);
}

static int check_kprobes(struct exam *exam, struct error *err)
{
	if (need_file(exam, "kprobe_events", "CONFIG_KPROBE_EVENTS", err))
		return -1;
	return switches_allow_kprobes(err);
}

static int check_uprobes(struct exam *exam, struct error *err)
{
	if (!HAVE_ELF)
		return fail(err, "ktr was built without elfutils");
	return need_file(exam, "uprobe_events", "CONFIG_UPROBE_EVENTS", err);
}

static int check_pid_filter(struct exam *exam, struct error *err)
{
	if (in_pid_namespace())
		buffer_add_text(&exam->note, "a COMMAND, but not -P: this is a pid namespace");
	return need_file(exam, "set_event_pid", "set_event_pid", err);
}

static int check_leftovers(struct exam *exam, struct error *err)
{
	struct leftovers found = journal_sweep(exam->top, SWEEP_NOTHING, NULL);

	if (found.dead)
		return fail(err, "a ktr that was killed has left changes\nRun 'ktr reset'.");
	if (found.kept)
		buffer_add_text(&exam->note, "but 'ktr start' is recording");
	return 0;
}

static int try_counter(uint32_t type, uint64_t config)
{
	struct perf_event_attr counter = {
		.type = type, .size = sizeof(counter), .config = config, .disabled = 1};
	AUTO(close)
	int fd = syscall(SYS_perf_event_open, &counter, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -1 : 0;
}

static int check_perf(struct exam *exam, struct error *err)
{
	if (!try_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)) {
		if (try_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
			buffer_add_text(&exam->note,
					"by the clock: there are no hardware counters");
		return 0;
	}
	if (errno == ENOSYS)
		return fail(err, "the kernel lacks CONFIG_PERF_EVENTS");
	return fail_errno(err, "perf_event_open\nRun as root. A container must allow that call.");
}

static int check_symbols(struct exam *exam, struct error *err)
{
	enum {
		ENOUGH = 1 << 16
	};
	AUTO(close) int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	AUTO(free) char *text = calloc(1, ENOUGH + 1);

	if (fd < 0)
		return fail(err, "the kernel lacks CONFIG_KALLSYMS");
	if (!text || read_all(fd, text, ENOUGH) < 0)
		return fail_errno(err, "cannot read /proc/kallsyms");
	for (const char *line = text; line; line = strchr(line + 1, '\n'))
		if (strtoull(line, NULL, 16))
			return 0;
	return fail(
		err,
		"/proc/kallsyms hides addresses\nRun as root, with 'sysctl kernel.kptr_restrict=1'.");
}

static void print_verdict(const char *subject, bool works, const char *text)
{
	struct bytes rest = bytes_of(text), line = {"", 0};

	bytes_next_line(&rest, &line);
	printf("%-18s%s%s%.*s\n", subject, works ? "yes" : "no",
	       !line.size ? ""
	       : works    ? "  "
			  : "   ",
	       (int)line.size, line.data);
	while (bytes_next_line(&rest, &line))
		printf("%23s%.*s\n", "", (int)line.size, line.data);
}

static void examine(const struct tracedir *top, const struct tracedir *instance)
{
	static const struct {
		const char *subject;
		int (*check)(struct exam *exam, struct error *err);
		bool needs_tracefs;
	} checks[] = {
		{"events", check_events, true},          {"system calls", check_syscalls, true},
		{"kernel locks", check_locks, true},     {"pid filter", check_pid_filter, true},
		{"function", check_function, true},      {"function_graph", check_graph, true},
		{"kprobes", check_kprobes, true},        {"uprobes", check_uprobes, true},
		{"profile, stacks", check_perf},         {"kernel symbols", check_symbols},
		{"no leftovers", check_leftovers, true},
	};

	for (size_t i = 0; i < COUNT_OF(checks); i++) {
		struct exam exam = {top, instance};
		struct error err;

		if (checks[i].needs_tracefs && !instance)
			continue;
		bool works = !checks[i].check(&exam, &err);

		/* An error may end by pointing to this very command. */
		char *pointer = works ? NULL : strstr(err.message, " 'ktr doctor'");

		if (pointer)
			*pointer = '\0';
		print_verdict(checks[i].subject, works,
			      works ? buffer_text(&exam.note) : err.message);
		buffer_free(&exam.note);
	}
}

static int run(void *settings, const struct arguments *arguments, struct error *err)
{
	struct utsname names = {0};

	if (expect_no_words("doctor", arguments, err))
		return -1;
	uname(&names);
	printf("Linux %s on %s%s\n\n", names.release, names.machine,
	       kernel_is_locked_down() ? ", locked down" : "");

	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(err);
	struct journal *journal = top ? journal_open(top, err) : NULL;
	struct tracedir *instance = journal ? journal_add_instance(journal, "", err) : NULL;
	int status = instance ? EXIT_DONE : EXIT_FAILED;

	if (instance)
		print_verdict("tracefs", true,
			      starts_with(top->path, "/proc/")
				      ? "not mounted, so ktr uses a mount of its own"
				      : top->path);
	else
		print_verdict("tracefs", false, err->message);
	examine(top, instance);
	tracedir_close(instance);
	journal_undo(journal, &terminal_warnings);
	return status;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "tell what works on this machine, and why the rest does not",
	.usage = "",
	.description =
		"Tries each kind of tracing, and changes nothing. Exits with 1 if ktr cannot\n"
		"record here at all.",
	.examples = "sudo ktr doctor",
	.run = run,
};
