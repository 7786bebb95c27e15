/* Tells a trace's format from its first bytes, and opens the right kind of source. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "config.h"
#include "file/readers.h"
#include "file/unwrap.h"
#include "symbols/user/root_path.h"

#define MOST_WRAPPERS 3
#define PEEK_SIZE 4096

struct input {
	int fd;
	int folder; /* of a perf.data that is one; else -1 */
	struct timespec written_at;
	const struct binary_search *search;
	uint64_t size; /* 0 for a pipe, from which `start` has been read */
	struct bytes start;
	char first[PEEK_SIZE];
	const char *wrapper; /* the outermost */
	const char *damaged_wrapper;
};

static void input_free(struct input *input)
{
	close_at(&input->fd);
	close_at(&input->folder);
}

/* Names may hold any bytes, and a serial console adds a few, so some are let through. */
static bool looks_like_text(struct bytes start)
{
	size_t controls = 0;

	for (size_t i = 0; i < start.size; i++)
		controls += (uint8_t)start.data[i] < '\t' ||
			    ((uint8_t)start.data[i] > '\r' && (uint8_t)start.data[i] < ' ');
	return controls <= start.size / 20;
}

static int vet(struct bytes start, struct error *err)
{
	static const struct {
		const char *magic, *what;
	} strangers[] = {
		{"PERFFILE",
		 "a perf.data from before Linux 3.4\nRead its text: perf script | ktr report -"},
		{"\177ELF",
		 "an ELF file, not a trace\nRecord a program with 'ktr record PROGRAM'."},
		{"\3757zXZ", "compressed with xz\nUnpack it first: xzcat FILE | ktr report -"},
		{"BZh9", "compressed with bzip2\nUnpack it first: bzcat FILE | ktr report -"},
		{"PK\3\4", "a zip archive\nUnpack the trace from it first."},
	};

	if (!start.size)
		return fail(err, "it is empty");
	for (size_t i = 0; i < COUNT_OF(strangers); i++) {
		size_t length = strlen(strangers[i].magic);

		if (start.size >= length && !memcmp(start.data, strangers[i].magic, length))
			return fail(err, "it is %s", strangers[i].what);
	}
	if (!HAVE_READER && !is_ktr(start))
		return fail(err, "it is no .ktr recording, and this build of ktr only records");
	if (is_ktr(start) || is_dat(start) || (HAVE_READER && is_perf_data(start)) ||
	    is_wrapped(start) || looks_like_text(start))
		return 0;
	return fail(err, "it is neither a .ktr recording, a trace.dat, a perf.data, nor text");
}

static int peek(struct input *input, struct error *err)
{
	ssize_t got = input->size ? pread_all(input->fd, input->first, PEEK_SIZE, 0)
				  : read_all(input->fd, input->first, SNIFF_SIZE);

	/* A live .ktr may be slow to come, and is told from less. */
	if (!input->size && got == SNIFF_SIZE && !is_ktr((struct bytes){input->first, got})) {
		ssize_t more = read_all(input->fd, input->first + got, PEEK_SIZE - got);

		got = more < 0 ? more : got + more;
	}
	if (got < 0)
		return fail_errno(err, "cannot read");
	input->start = (struct bytes){input->first, got};
	return vet(input->start, err);
}

static void replace_file(struct input *input, int fd, uint64_t size)
{
	close(input->fd);
	input->fd = fd;
	input->size = size;
}

/* Replaces the pipe with a file that holds all of it. */
static int spool(struct input *input, struct error *err)
{
	AUTO(close) int file = open_scratch_file();
	char chunk[64 << 10];
	uint64_t size = 0;

	if (file < 0)
		return fail_errno(err, "cannot make a temporary file");
	for (struct bytes part = input->start; part.size;) {
		if (write_all(file, part.data, part.size))
			return fail_errno(err, "cannot copy it to a temporary file");
		size += part.size;
		ssize_t got = read_all(input->fd, chunk, sizeof(chunk));

		if (got < 0)
			return fail_errno(err, "cannot read");
		part = (struct bytes){chunk, got};
	}
	replace_file(input, take_fd(&file), size);
	return 0;
}

static int remove_wrappers(struct input *input, struct error *err)
{
	for (int count = 0; HAVE_READER && is_wrapped(input->start); count++) {
		struct unwrapped inner;

		if (count == MOST_WRAPPERS)
			return fail(err, "it is compressed more often than the limit of %d times",
				    MOST_WRAPPERS);
		if (unwrap(input->fd, input->size, input->start, &inner, err))
			return -1;
		replace_file(input, inner.fd, inner.size);
		if (!count)
			input->wrapper = inner.wrapper;
		if (inner.is_damaged)
			input->damaged_wrapper = inner.wrapper;
		if (!inner.size)
			return fail(err, "its %s data is %s", inner.wrapper,
				    inner.is_damaged ? "cut or damaged" : "empty");
		if (peek(input, err))
			return -1;
	}
	return 0;
}

/* perf writes a folder with --threads or --kcore. */
static bool enter_folder(struct input *input, struct stat *status)
{
	AUTO(close) int fd = open_under_root(TEXT("/proc/self/fd/%d", input->fd), "/data");
	char start[SNIFF_SIZE];

	if (fd < 0 || pread_all(fd, start, sizeof(start), 0) != sizeof(start) ||
	    !is_perf_data((struct bytes){start, sizeof(start)}) || fstat(fd, status))
		return false;
	input->folder = input->fd;
	input->fd = take_fd(&fd);
	return true;
}

static int prepare(struct input *input, enum source_access access, struct error *err)
{
	struct stat status;

	if (fstat(input->fd, &status))
		return fail_errno(err, "cannot read");
	if (S_ISDIR(status.st_mode) && !(HAVE_READER && enter_folder(input, &status)))
		return fail(err, "it is a folder, not a trace");
	if (isatty(input->fd))
		return fail(err, "it is a terminal, not a trace");
	input->size = S_ISREG(status.st_mode) ? status.st_size : 0;
	if (peek(input, err))
		return -1;
	if (!input->size && !(is_ktr(input->start) && access == SOURCE_ONCE) && spool(input, err))
		return -1;
	if (S_ISREG(status.st_mode))
		input->written_at = status.st_mtim;
	else
		clock_gettime(CLOCK_REALTIME, &input->written_at);
	return remove_wrappers(input, err);
}

static struct source *open_kind(const struct input *input, struct error *err)
{
	if (!HAVE_READER || is_ktr(input->start))
		return ktr_source_open(
			input->fd, input->size,
			(struct bytes){input->first, MIN(input->start.size, SNIFF_SIZE)}, err);
	if (is_dat(input->start))
		return dat_source_open(input->fd, input->size, err);
	struct import import = {input->fd, input->size, input->folder, input->written_at,
				input->search};

	if (is_perf_data(input->start))
		return import_source(&import, perf_data_import, err);
	if (is_folded(input->fd, input->size))
		return import_source(&import, folded_import, err);
	return text_source_open(input->fd, input->size, err);
}

static struct source *open_input(int fd, enum source_access access,
				 const struct binary_search *search, struct error *err)
{
	CLEANUP(input_free) struct input input = {fd, -1, .search = search};
	struct source *source = prepare(&input, access, err) ? NULL : open_kind(&input, err);

	if (!source)
		return NULL;
	source->fd = take_fd(&input.fd);
	if (input.wrapper) {
		size_t used = strlen(source->kind);

		snprintf(source->kind + used, sizeof(source->kind) - used, ", in %s",
			 input.wrapper);
	}
	if (input.damaged_wrapper)
		source_fault(source, "its %s data is cut or damaged", input.damaged_wrapper);
	return source;
}

struct source *source_open_fd(int fd, enum source_access access, struct error *err)
{
	return open_input(fd, access, NULL, err);
}

struct source *source_open(const char *path, enum source_access access, struct error *err)
{
	return source_open_searching(path, access, NULL, err);
}

struct source *source_open_searching(const char *path, enum source_access access,
				     const struct binary_search *search, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot open %s", path);
		return NULL;
	}
	struct source *source = open_input(fd, access, search, err);

	if (!source)
		error_context(err, "%s", is_stdin ? "standard input" : path);
	return source;
}
