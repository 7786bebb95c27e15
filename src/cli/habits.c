#include "cli/habits.h"

#include "base/programs.h"
#include "capture/perf/counters.h"
#include "capture/probes/kernel_functions.h"
#include "tracefs/tracedir.h"

#define RECORDERS " record start stream top uprobe kprobe "
#define READERS " report browse why diff export info "
#define STACKS_ADVICE "Samples always have their stacks, and -T adds one to each event."
#define RATE_ADVICE "Use --profile=HZ to sample at a rate; --profile alone is 999 a second."

bool is_among(const char *list, const char *word)
{
	return !strchr(word, ' ') && strstr(list, TEXT(" %s ", word));
}

bool advise_on_command(const char *name, struct error *err)
{
	static const char *const advice[][2] = {
		{" script read ",
		 "'ktr report' lists a recording's events, and 'ktr stream' shows them live."},
		{" tui ", "'ktr browse' shows a recording on a full screen."},
		{" trace strace ",
		 "For system calls: ktr record --syscalls COMMAND; ktr report --syscalls\n"
		 "For events as they happen: ktr stream -e EVENT"},
		{" sched latency timehist runqlat runqslower ",
		 "Try: ktr record --sched -a -d 5s; ktr report --sched --hist runqueue"},
		{" lock klockstat ", "Try: ktr record --locks -a -d 5s; ktr report --locks"},
		{" offcpu offcputime ", "Try: ktr record --offcpu -a -d 5s; ktr report --offcpu"},
		{" biolatency biosnoop iostat ", "Try: ktr record --io -a -d 5s; ktr report --io"},
		{" opensnoop filetop fileslower files ",
		 "Try: ktr record --files -a -d 5s; ktr report --files"},
		{" tcplife tcptop tcpretrans tcpdrop net ",
		 "Try: ktr record --net -a -d 5s; ktr report --net"},
		{" syscount syscalls ",
		 "Try: ktr record --syscalls -a -d 5s; ktr report --syscalls"},
		{" hardirqs softirqs ", "Try: ktr record --irq -a -d 5s; ktr report --irq"},
		{" kwork wqlat ", "Try: ktr record --workqueues --irq -d 5s; ktr report --summary"},
		{" powertop cpuidle ", "Try: ktr record --power -d 5s; ktr report --power"},
		{" drsnoop compactsnoop oomkill ",
		 "Try: ktr record --reclaim -d 5s; ktr report --reclaim"},
		{" profile ", "Try: ktr record --profile COMMAND; ktr report --profile"},
		{" annotate ", "Try: ktr report --annotate FUNC, or --lines FUNC"},
		{" probe funclatency funccount funcslower ",
		 "Try: ktr kprobe FUNC, or ktr uprobe ./BINARY:FUNC"},
		{" ftrace funcgraph ", "Try: ktr record -g FUNC COMMAND; ktr report --graph"},
		{" flamegraph flame ", "Try: ktr record COMMAND; ktr export -o flame.svg"},
		{" data timechart ", "'ktr export -o OUT' converts, by OUT's suffix."},
		{" evlist header buildid-list ", "'ktr info' tells what a recording holds."},
		{" attach ",
		 "ktr does not merge a guest's trace into its host's. 'ktr report' lists each."},
		{" listen agent setup-guest ", "Try: ssh HOST ktr record -o - -d 5s >trace.ktr"},
		{" version -v -V ", "Try: ktr --version"},
	};

	for (size_t i = 0; i < COUNT_OF(advice); i++)
		if (is_among(advice[i][0], name))
			return error_hint(err, "%s", advice[i][1]);
	if (*name == '-' || strchr(name, '/'))
		return error_hint(err, "A command comes first, as in: ktr record %s", name);
	return false;
}

bool advise_on_flag(const struct command *command, const char *spelling, struct error *err)
{
	static const char *const advice[][3] = {
		{RECORDERS, " --call-graph ", STACKS_ADVICE "\n--unwind picks the method."},
		{RECORDERS, " --freq --count ", RATE_ADVICE},
		{RECORDERS " stat ", " -p -t --tid --tgid ", "For a running process, use -P PID."},
		{RECORDERS " stat ", " --all-cpus ", "-a is the whole machine."},
		{RECORDERS, " -u --uid ", "--user USER runs COMMAND as that user."},
		{RECORDERS, " -m --mmap-pages ",
		 "-b SIZE sets the buffer, and --last limits what is kept."},
		{RECORDERS, " -B ", "ktr always records in an instance of its own."},
		{RECORDERS, " -N -V -A ",
		 "To record over a network: ssh HOST ktr record -o - >trace.ktr"},
		{RECORDERS, " --off-cpu ", "Use --offcpu."},
		{RECORDERS, " -D --timeout ", "-d DURATION ends a recording after that long."},
		{RECORDERS, " -z --compression --date -s -k ",
		 "ktr needs no such option: leave it out."},
		{READERS, " --stdio --tui ",
		 "The listing is the default. For perf's table, use --profile.\n"
		 "'ktr browse' shows it on a full screen."},
		{READERS, " -g -G --call-graph --children --no-children ",
		 "--profile has self and total time, --tree the stacks, --graph the calls."},
		{READERS, " -s ", "Use --sort COLUMN to sort, and --by KEY to group."},
		{READERS, " -p -P --tid ",
		 "Use --tgid PID for a process, and --pid PID for a thread."},
		{READERS, " -n ", "--top N shows the first N rows or events."},
		{" export ", " --svg --html --json --folded --callgrind --dat --pprof --perfetto ",
		 "The suffix of -o gives the format: -o out.svg"},
		{" uprobe ", " -x ", "A probe names its binary: ktr uprobe ./BINARY:FUNC"},
		{READERS, " -c --comms ", "Use --comm NAME."},
		{READERS, " -C ", "Use --cpu LIST."},
		{READERS, " -f ", "Here a filter is -F FILTER."},
		{READERS, " -w ", "For wakeup latencies, use --hist wakeup."},
		{READERS, " --time ", "Use --from TIME and --to TIME."},
		{READERS, " -k ", "Use --vmlinux FILE."},
		{READERS, " --symfs ", "Use --sysroot DIR."},
		{READERS, " --stat --header --header-only --events ",
		 "'ktr info' tells what a trace holds."},
		{READERS, " --json --csv ", "Use --format json or --format csv."},
		{" stream top stat ", " -o --output ",
		 "It keeps no file: redirect its output, or use 'ktr record -o'."},
		{" start ", " -o --output ", "'ktr stop -o FILE' saves what it records."},
		{" stat ", " -C --cpu ", "Use --cpus LIST."},
		{" stat ", " -x --json --csv ", "Use --format csv or --format json."},
		{" report why info ", " -o --output ",
		 "A report goes to standard output. 'ktr export -o' writes files."},
		{" list ", " -e -t -p -f -C ",
		 "Name the kind: ktr list events, tracers, functions or clocks."},
	};

	for (size_t i = 0; i < COUNT_OF(advice); i++)
		if (is_among(advice[i][0], command->name) && is_among(advice[i][1], spelling))
			return error_hint(err, "%s", advice[i][2]);
	return false;
}

bool advise_on_owner(const char *spelling, struct error *err)
{
	static const char *const owners[] = {"record", "report", "export", "diff", "why", "top"};

	for (size_t i = 0; spelling[1] == '-' && i < COUNT_OF(owners); i++) {
		const struct command *owner = command_named(owners[i]);

		if (owner && command_flag(owner, spelling).apply)
			return error_hint(err, "It is an option of 'ktr %s'.", owner->name);
	}
	return false;
}

static bool is_numbers(const char *word)
{
	return word && *word >= '0' && *word <= '9' && !word[strspn(word, "0123456789,-")];
}

/* perf's modifiers and lists too: "cycles:u,instructions". */
static bool is_counter(const char *word)
{
	struct error ignored;

	return word && counter_find(TEXT("%.*s", (int)strcspn(word, ":,/"), word), &ignored);
}

static bool is_program(const char *name)
{
	CLEANUP(strings_free) struct strings found = {0};

	return find_in_path(name, &found) && found.count;
}

static bool may_be_kernel_function(const char *name)
{
	CLEANUP(kernel_functions_free) struct kernel_functions functions = {0};
	struct error ignored;

	if (kernel_functions_read(&functions, &ignored))
		return true;
	array_each (function, &functions.all)
		if (!strcmp(function->name, name))
			return true;
	return false;
}

/* Whether it names a program and no kernel function. A probe's arguments may hold a slash. */
static bool is_command(const char *word)
{
	return word[strcspn(word, "/ (")] == '/' ||
	       ((is_program(word) || !check_program(word)) && !may_be_kernel_function(word));
}

static bool is_no_function(const char *word)
{
	return !word || *word == '-' || is_command(word);
}

/* The systems in which 'perf probe' puts its events. Those that it has made can be recorded. */
static bool is_absent_perf_probe(const char *word)
{
	if (!word || !strchr(word, ':') ||
	    !(starts_with(word, "probe:") || starts_with(word, "probe_")))
		return false;
	struct error ignored;
	AUTO(tracedir_close) struct tracedir *top = tracedir_open_top(&ignored);

	return !strchr(word, '*') &&
	       !(top && tracedir_has(top, TEXT("events/%.*s", (int)strcspn(word, ":"), word)));
}

/* By its suffix: one of the exports that are no trace. */
static bool is_picture(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && is_among(" .svg .folded .callgrind .pprof .pftrace .json .html ", dot);
}

static bool is_name(const char *word)
{
	return word && *word >= 'a' && *word <= 'z';
}

static int refuse_event(const char *spelling, const char *next, struct error *err)
{
	if (is_absent_perf_probe(next))
		return fail_usage(err,
				  "there is no event %s, and ktr makes its own probes\n"
				  "Use --kprobe FUNC, or --uprobe ./BINARY:FUNC.",
				  next);
	if (is_counter(next)) {
		int length = (int)strcspn(next, ":,/");

		return fail_usage(err,
				  "%.*s is a counter, and %s takes trace events\n"
				  "Sample by it with --profile-event %.*s,\n"
				  "or count it with 'ktr stat -e %.*s'.",
				  length, next, spelling, length, next, length, next);
	}
	return 0;
}

int refuse_habit(const struct command *command, const char *spelling, const char *next,
		 bool is_joined, struct error *err)
{
	if (is_among(READERS, command->name) && is_among(" --pid --tgid ", spelling) &&
	    is_name(next))
		return fail_usage(err, "%s takes ids\nFor a name, use --comm %s.", spelling, next);
	if (!is_among(RECORDERS " stop extract ", command->name))
		return 0;
	if (is_among(" -o --output ", spelling) && is_picture(next))
		return fail_usage(err,
				  "a recording is a .ktr or .dat file\n"
				  "Leave -o out, and then run: ktr export -o %s",
				  next);
	if (!strcmp(spelling, "-p") && is_numbers(next))
		return fail_usage(err, "-p names a tracer\nFor a process, use -P %s.", next);
	if (is_among(" -P --pid ", spelling) && is_name(next))
		return fail_usage(err, "%s takes process ids\nTry: %s \"$(pgrep -d, %s)\"",
				  spelling, spelling, next);
	if (!strcmp(spelling, "-F") && (is_numbers(next) || (next && !strcmp(next, "max"))))
		return fail_usage(err,
				  "-F is not a frequency here\nUse --profile=%s, and leave -g out: "
				  "samples always have their stacks.",
				  is_numbers(next) ? next : "HZ");
	if (!strcmp(spelling, "-c") && is_numbers(next))
		return fail_usage(err, "-c is not a period here\n" RATE_ADVICE);
	if (!strcmp(spelling, "-C") && is_numbers(next))
		return fail_usage(err, "-C names a clock\nFor CPUs, use --cpus %s.", next);
	if (!strcmp(spelling, "--profile") && is_numbers(next) && !is_joined)
		return fail_usage(err, "a rate is joined to --profile\nWrite --profile=%s.", next);
	if (!strcmp(spelling, "--graph") && is_no_function(next))
		return fail_usage(err, "--graph needs a kernel function here: --graph vfs_read\n"
				       "For all of them, use -p function_graph.");
	if (!strcmp(spelling, "-g") && is_no_function(next))
		return fail_usage(
			err, "-g needs a kernel function, whose calls it follows: -g vfs_read\n"
			     "For call stacks, leave it out.\n" STACKS_ADVICE);
	return is_among(" -e --event ", spelling) ? refuse_event(spelling, next, err) : 0;
}

static int refuse_stray_probe(bool is_user, const struct arguments *arguments, struct error *err)
{
	const char *first = arguments->words[0], *word = arguments->words[arguments->count - 1];

	if (is_user && arguments->count == 2 && !strchr(word, ':') && !strchr(first, ':'))
		return fail_usage(err, "a probe is one word, with a colon: %s:%s", first, word);
	if (arguments->count == 1 || (is_user ? strchr(word, ':') != NULL : !is_command(word)))
		return 0;
	return fail_usage(err, "'%s' is not a probe\nA command to run goes after '--'.", word);
}

int refuse_operand(const struct command *command, const struct arguments *arguments,
		   struct error *err)
{
	const char *word = arguments->words[arguments->count - 1];
	bool runs_it = command->first_word_ends_options;

	if (is_among(" uprobe kprobe ", command->name))
		return refuse_stray_probe(*command->name == 'u', arguments, err);
	if (!access(word, F_OK))
		return 0;
	if ((runs_it ? !is_program(word) : is_among(" report diff ", command->name)) &&
	    command_flag(command, TEXT("--%s", word)).apply)
		return fail_usage(err, "there is no %s '%s'\nDid you mean --%s?",
				  runs_it ? "program" : "file", word, word);
	if (!strcmp(command->name, "export") && (is_picture(word) || arguments->count == 2))
		return fail_usage(err,
				  "there is no trace '%s'\nThe file to write follows -o: -o %s",
				  word, word);
	return 0;
}
