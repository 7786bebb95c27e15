#include "session/rescue.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "base/trust.h"
#include "session/terminal.h"
#include "stream/convert.h"

/* For formats, names and symbols. */
#define METADATA_SIZE (1 << 20)

/* The blocks that are reserved for root may be another's. */
static bool has_room(const char *path, uint64_t size)
{
	struct statvfs system;
	struct rlimit limit;

	return !statvfs(path, &system) && !(system.f_flag & ST_RDONLY) &&
	       (!system.f_blocks || (uint64_t)system.f_bavail * system.f_frsize >= size) &&
	       (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= size);
}

int rescue_check_room(const struct destination *destination, uint64_t size, struct error *err)
{
	size += METADATA_SIZE;
	if (destination->backlog || has_room(TEXT("/proc/self/fd/%d", destination->ktr.fd), size))
		return 0;
	for (size_t i = 0; spare_folder(i); i++)
		if (has_room(spare_folder(i), size))
			return 0;
	return fail(err,
		    "%s may need %s, and there is less room, there and in %s\n"
		    "Make room, or name another place with -o or TMPDIR.",
		    destination_path(destination), show_size(size).text, spare_folder(0));
}

static int write_copy(struct output *output, const struct destination *destination,
		      const char *folder, const char *name)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	struct error ignored;

	if (name)
		buffer_printf(&path, "%s/%s.ktr", folder, name);
	else
		add_spare_path(&path, folder, destination_path(destination));
	if (output_open(output, buffer_text(&path), &ignored) || !output->is_file)
		return -1;
	output->is_numbered = !name;
	if (write_all(output->fd, destination->copy.data, destination->copy.size))
		return -1;
	return output_finish(output, &terminal_warnings, &ignored);
}

int rescue(struct destination *destination, const char *name, struct error *err)
{
	for (size_t i = 0; !destination->copy.failed && spare_folder(i); i++) {
		CLEANUP(output_close) struct output output = {0};

		if (write_copy(&output, destination, spare_folder(i), name))
			continue;
		output_remove(&destination->ktr);
		/* Even a reader that has gone is worth a word now. */
		err->code = 0;
		error_hint(err, "All of it is saved in %s instead.", output.path);
		return name ? error_hint(err, "Run 'ktr stop' again to move it and to clean up.")
			    : -1;
	}
	return destination_explain(destination, err);
}

/* Takes `fd`. */
static int move(struct destination *destination, int fd, uint64_t *events, struct error *err)
{
	AUTO(source_close) struct source *source = source_open_fd(fd, SOURCE_REWINDABLE, err);
	const struct selection all = {0};
	CLEANUP(stream_close) struct stream stream = {0};

	if (!source || stream_open(&stream, source, &all, err) ||
	    destination_begin(destination, err) ||
	    stream_convert(&stream, destination->sink, events, err))
		return -1;
	return destination_save(destination, err);
}

int rescue_take_up(struct destination *destination, const char *name, uint64_t *events,
		   struct error *err)
{
	for (size_t i = 0; spare_folder(i); i++) {
		const char *path = TEXT("%s/%s.ktr", spare_folder(i), name);
		AUTO(close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		struct stat file;

		if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_nlink > 1 ||
		    !is_trusted_user(file.st_uid))
			continue;
		int failed = move(destination, take_fd(&fd), events, err);

		if (!destination->is_saved)
			return error_hint(err, "All of it is still in %s.", path);
		remove_own_file(path, &file);
		return failed ? -1 : 1;
	}
	return 0;
}
