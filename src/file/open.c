/* Tells a trace's format from its first bytes, and opens the right kind of source. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "file/readers.h"

static int refuse(struct bytes start, struct error *err)
{
	static const struct {
		const char *magic, *what;
	} strangers[] = {
		{"PERFILE2", "a perf.data file, which ktr does not read\nTry 'perf report'."},
		{"\177ELF", "a program, not a trace\nRecord it with 'ktr record PROGRAM'."},
		{"\x1f\x8b", "compressed with gzip\nUnpack it first: zcat FILE | ktr report -"},
		{"\x28\xb5\x2f\xfd",
		 "compressed with zstd\nUnpack it first: zstdcat FILE | ktr report -"},
		{"\3757zXZ", "compressed with xz\nUnpack it first: xzcat FILE | ktr report -"},
	};

	if (!start.size)
		return fail(err, "it is empty");
	for (size_t i = 0; i < COUNT_OF(strangers); i++) {
		size_t length = strlen(strangers[i].magic);

		if (start.size >= length && !memcmp(start.data, strangers[i].magic, length))
			return fail(err, "it is %s", strangers[i].what);
	}
	return fail(err, "it is neither a .ktr recording nor a trace.dat");
}

/* Replaces the pipe, from which `start` was read, with a file that holds all of it. */
static int spool(int *fd, struct bytes start, uint64_t *size, struct error *err)
{
	AUTO(close) int file = open_scratch_file();
	char chunk[64 << 10];

	if (file < 0)
		return fail_errno(err, "cannot make a temporary file");
	for (struct bytes part = start; part.size;) {
		if (write_all(file, part.data, part.size))
			return fail_errno(err, "cannot copy it to a temporary file");
		*size += part.size;
		ssize_t got = read_all(*fd, chunk, sizeof(chunk));

		if (got < 0)
			return fail_errno(err, "cannot read");
		part = (struct bytes){chunk, got};
	}
	close(*fd);
	*fd = take_fd(&file);
	return 0;
}

/* Leaves `size` 0 for a pipe that is to be read as it comes. */
static int sniff(int *fd, enum source_access access, char *first, struct bytes *start,
		 uint64_t *size, struct error *err)
{
	struct stat status;

	if (fstat(*fd, &status))
		return fail_errno(err, "cannot read");
	if (S_ISDIR(status.st_mode))
		return fail(err, "it is a folder, not a trace");
	if (isatty(*fd))
		return fail(err, "it is a terminal, not a trace");
	*size = S_ISREG(status.st_mode) ? status.st_size : 0;
	ssize_t got =
		*size ? pread_all(*fd, first, SNIFF_SIZE, 0) : read_all(*fd, first, SNIFF_SIZE);

	if (got < 0)
		return fail_errno(err, "cannot read");
	*start = (struct bytes){first, got};
	if (!is_ktr(*start) && !is_dat(*start))
		return refuse(*start, err);
	if (*size || (is_ktr(*start) && access == SOURCE_ONCE))
		return 0;
	return spool(fd, *start, size, err);
}

struct source *source_open_fd(int fd, enum source_access access, struct error *err)
{
	AUTO(close) int owned = fd;
	char first[SNIFF_SIZE];
	struct bytes start;
	uint64_t size;

	if (sniff(&owned, access, first, &start, &size, err))
		return NULL;
	struct source *source = is_ktr(start) ? ktr_source_open(owned, size, start, err)
					      : dat_source_open(owned, size, err);

	if (source)
		source->fd = take_fd(&owned);
	return source;
}

struct source *source_open(const char *path, enum source_access access, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot open %s", path);
		return NULL;
	}
	struct source *source = source_open_fd(fd, access, err);

	if (!source)
		error_context(err, "%s", is_stdin ? "standard input" : path);
	return source;
}
