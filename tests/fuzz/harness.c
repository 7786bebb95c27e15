#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "cli/command.h"
#include "filter/filter.h"

#define MOST_WORDS 8
#define FROM_PIPE 0x80
#define PIPE_SIZE (1 << 20)

/* The file's name goes last. */
static const char *const commands[][MOST_WORDS] = {
	{"report", "-l"},
	{"report", "--format", "json"},
	{"report", "-R", "--from", "+10us", "--to", "+5ms"},
	{"report", "-e", "sched", "-F", "prev_pid > 1"},
	{"info"},
	{"export", "--format", "ktr", "-o", "-"},
	{"export", "--format", "dat", "-o", "-"},
	{"export", "--format", "json", "-o", "-"},
	{"export", "--format", "html", "-o", "-"},
	{"export", "--format", "svg", "-o", "-"},
	{"export", "--format", "callgrind", "-o", "-"},
	{"report", "--summary"},
	{"report", "--sched"},
	{"report", "--functions"},
	{"report", "--graph"},
	{"report", "--irq"},
	{"report", "--syscalls"},
	{"report", "--io"},
	{"report", "--locks"},
	{"report", "--offcpu"},
	{"report", "--profile"},
	{"report", "--tree"},
	{"report", "--hist", "mark"},
	{"report", "--hist", "wakeup", "--by", "comm"},
	{"report", "--hist", "sched_waking..sched_switch@pid=next_pid"},
	{"why", "offcpu", "--top", "3"},
	{"why", "call"},
	{"why", "thread", "--pid", "1"},
	{"report", "--files", "--net"},
	{"export", "--format", "pftrace", "-o", "-"},
	{"export", "--format", "pprof", "-o", "-"},
};

bool take_choice(struct bytes *input, uint8_t *choice)
{
	if (!input->size)
		return false;
	*choice = *input->data++;
	input->size--;
	return true;
}

static int open_trace(struct bytes trace, bool as_pipe)
{
	int ends[2];

	if (as_pipe && trace.size <= PIPE_SIZE) {
		if (pipe(ends))
			abort();
		AUTO(close) int writer = ends[1];

		if (fcntl(writer, F_SETPIPE_SZ, (int)trace.size) >= 0 &&
		    !write_all(writer, trace.data, trace.size))
			return ends[0];
		close(ends[0]);
	}
	int file = memfd_create("trace", 0);

	if (file < 0 || write_all(file, trace.data, trace.size))
		abort();
	return file;
}

void run_on_trace(struct bytes trace, uint8_t choice)
{
	const char *const *command = commands[(choice & ~FROM_PIPE) % COUNT_OF(commands)];
	AUTO(close) int fd = open_trace(trace, choice & FROM_PIPE);
	char *words[MOST_WORDS + 3] = {"ktr"};
	int count = 1;

	for (; command[count - 1]; count++)
		words[count] = (char *)command[count - 1];
	words[count++] = "-";
	/* libFuzzer keeps its own copy of standard error, and sends the rest to /dev/null. */
	if (dup2(fd, STDIN_FILENO) < 0)
		abort();
	run_command_line(count, words, NULL);
}

void filter_records(struct meta *meta, struct bytes payload, const char *text)
{
	struct error err;
	struct filter *filter = filter_compile(meta, text, &err);

	array_each (format, &meta->catalog.formats) {
		struct record record = record_of(*format, payload);

		if (filter && filter_concerns(filter, record.kind))
			filter_matches(filter, &record, 1, "bash");
	}
	filter_free(filter);
}
