#include "tracefs/tracedir.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <tracefs.h>

#include "base/io.h"
#include "base/suggest.h"

bool kernel_is_locked_down(void)
{
	CLEANUP(buffer_free) struct buffer modes = {0};

	return !read_file("/sys/kernel/security/lockdown", &modes) &&
	       strstr(buffer_text(&modes), "[confidentiality]");
}

int tracedir_explain(struct error *err)
{
	if (err->code == EACCES || (err->code == EPERM && geteuid()))
		return error_hint(err, "Tracing needs root: run ktr with sudo.");
	if (err->code == EPERM)
		return error_hint(err, "The kernel refuses this even to root, as it does under "
				       "lockdown. 'ktr doctor' shows what works.");
	if (err->code == EROFS)
		return error_hint(err, "tracefs is mounted read-only: mount it read-write.");
	return -1;
}

static int fail_on(const char *action, const char *file, struct error *err)
{
	fail_errno(err, "cannot %s tracefs file %s", action, file);
	return tracedir_explain(err);
}

int tracedir_list(const struct tracedir *dir, const char *folder, struct strings *names,
		  struct error *err)
{
	AUTO(close) int fd = tracedir_open_file(dir, folder, O_RDONLY | O_DIRECTORY, err);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	bool ok = true;

	if (!listing)
		return fd < 0 ? -1 : fail_memory(err);
	take_fd(&fd);
	for (struct dirent *entry; ok && (entry = readdir(listing));)
		ok = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
		     strings_add(names, entry->d_name);
	closedir(listing);
	strings_sort(names);
	return ok ? 0 : fail_memory(err);
}

static void fail_for_instance(const struct tracedir *top, const char *name, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};
	struct suggest suggest = {.wanted = name};

	if (tracedir_list(top, "instances", &names, err))
		return;
	array_each (other, &names)
		suggest_offer(&suggest, *other);
	error_set(err, false, 0, "there is no tracefs instance '%s'", name);
	suggest_hint(&suggest, err);
}

struct tracedir *tracedir_open_instance(const struct tracedir *top, const char *name,
					struct error *err)
{
	AUTO(free) struct tracedir *dir = calloc(1, sizeof(*dir));

	if (!dir) {
		fail_memory(err);
		return NULL;
	}
	bool is_plain = *name && !strchr(name, '/') && strcmp(name, "..") != 0;

	snprintf(dir->name, sizeof(dir->name), "%s", name);
	snprintf(dir->path, sizeof(dir->path), "%s/instances/%s", top->path, name);
	dir->fd = is_plain ? openat(top->fd, TEXT("instances/%s", name),
				    O_RDONLY | O_DIRECTORY | O_CLOEXEC)
			   : -1;
	if (dir->fd >= 0)
		return take(dir);
	if (!is_plain || errno == ENOENT)
		fail_for_instance(top, name, err);
	else
		fail_on("open", TEXT("instances/%s", name), err);
	return NULL;
}

void tracedir_close(struct tracedir *dir)
{
	if (dir)
		close(dir->fd);
	free(dir);
}

bool tracedir_has(const struct tracedir *dir, const char *file)
{
	return !faccessat(dir->fd, file, F_OK, 0);
}

int tracedir_open_file(const struct tracedir *dir, const char *file, int flags, struct error *err)
{
	int fd = openat(dir->fd, file, flags | O_CLOEXEC);

	return fd < 0 ? fail_on("open", file, err) : fd;
}

int tracedir_read(const struct tracedir *dir, const char *file, struct buffer *contents,
		  struct error *err)
{
	enum {
		STEP = 16384
	};
	AUTO(close) int fd = tracedir_open_file(dir, file, O_RDONLY, err);

	if (fd < 0)
		return -1;
	for (ssize_t got = STEP; got == STEP; contents->size += got) {
		char *room = buffer_reserve(contents, STEP);

		if (!room)
			return fail_memory(err);
		got = read_all(fd, room, STEP);
		if (got < 0)
			return fail_on("read", file, err);
	}
	return 0;
}

int tracedir_read_number(const struct tracedir *dir, const char *file, uint64_t *number,
			 struct error *err)
{
	struct setting setting;
	char *end;

	if (tracedir_read_setting(dir, file, &setting, err))
		return -1;
	*number = strtoull(setting.text, &end, 10);
	return end > setting.text ? 0 : fail(err, "tracefs file %s holds no number", file);
}

int tracedir_read_setting(const struct tracedir *dir, const char *file, struct setting *setting,
			  struct error *err)
{
	CLEANUP(buffer_free) struct buffer contents = {0};

	if (tracedir_read(dir, file, &contents, err))
		return -1;
	const char *text = buffer_text(&contents);
	const char *chosen = strchr(text, '['), *expanded = strstr(text, "(expanded: ");

	if (chosen)
		text = chosen + 1;
	else if (expanded)
		text = expanded + strlen("(expanded: ");
	snprintf(setting->text, sizeof(setting->text), "%.*s", (int)strcspn(text, "])\n"), text);
	return 0;
}

int tracedir_read_words(const struct tracedir *dir, const char *file, struct strings *words,
			struct error *err)
{
	CLEANUP(buffer_free) struct buffer contents = {0};
	char *rest;

	if (tracedir_read(dir, file, &contents, err))
		return -1;
	AUTO(free) char *text = buffer_take(&contents);

	if (!text)
		return fail_memory(err);
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		if (*line != '#' && !strings_split(words, line, " \t"))
			return fail_memory(err);
	return 0;
}

/* The newest entry of the error_log, if the kernel explains its refusals of this file there. */
static char *last_complaint(const struct tracedir *dir, const char *file)
{
	if (!ends_with(file, "/filter") && !ends_with(file, "/trigger") &&
	    !ends_with(file, "_events"))
		return NULL;
	struct tracefs_instance *instance = tracefs_instance_alloc(dir->path, NULL);
	char *complaint = instance ? tracefs_error_last(instance) : NULL;

	tracefs_instance_free(instance);
	return complaint;
}

static void quote_complaint(const char *complaint, struct error *err)
{
	const char *after_time = strstr(complaint, "] ");
	const char *text = after_time ? after_time + 2 : complaint;
	int length = strlen(text);

	while (length && text[length - 1] == '\n')
		length--;
	error_hint(err, "The kernel says: %.*s", length, text);
}

static int put(const struct tracedir *dir, const char *file, const char *text, int flags,
	       struct error *err)
{
	AUTO(free) char *before = last_complaint(dir, file);
	AUTO(close) int fd = tracedir_open_file(dir, file, O_WRONLY | flags, err);
	CLEANUP(buffer_free) struct buffer line = {0};

	if (fd < 0)
		return -1;
	/* Old kernels never take a blank after a list's last pid, so the write would go on forever.
	 */
	buffer_add_text(&line, text);
	while (line.size && strchr(" \n", line.data[line.size - 1]))
		line.size--;
	/* Some files act only at the end of a line, or else on close, where no error is seen. */
	if (*text)
		buffer_add_char(&line, '\n');
	if (line.failed)
		return fail_memory(err);
	if (!write_all(fd, line.data, line.size))
		return 0;
	fail_errno(err, "the kernel refuses '%.*s' for %s", (int)MIN(line.size - 1, 400), text,
		   file);
	AUTO(free) char *after = last_complaint(dir, file);

	if (after && (!before || strcmp(before, after) != 0))
		quote_complaint(after, err);
	return tracedir_explain(err);
}

int tracedir_write(const struct tracedir *dir, const char *file, const char *text,
		   struct error *err)
{
	return put(dir, file, text, O_TRUNC, err);
}

int tracedir_append(const struct tracedir *dir, const char *file, const char *text,
		    struct error *err)
{
	return put(dir, file, text, O_APPEND, err);
}
