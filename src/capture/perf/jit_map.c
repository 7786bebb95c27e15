#include "capture/perf/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "capture/perf/proc.h"
#include "symbols/user/root_path.h"

#define CHUNK_SIZE (1 << 20)
#define CHECKED_BYTES 128
/* Both the start of a process and the time of a file are known only roughly. */
#define SLACK_SECONDS 2

struct jit_map *jit_map_new(pid_t process)
{
	struct jit_map *map = calloc(1, sizeof(*map));
	struct proc_identity identity;

	if (!map)
		return NULL;
	map->fd = -1;
	map->folder = proc_open(process, "root/tmp", O_PATH | O_DIRECTORY);
	if (map->folder < 0)
		map->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!proc_read_identity(process, &identity))
		identity = (struct proc_identity){process, geteuid(), time(NULL)};
	map->owner = identity.user;
	map->born = identity.born;
	snprintf(map->name, sizeof(map->name), "perf-%d.map", identity.own_pid);
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	close_at(&map->folder);
	close_at(&map->fd);
	array_free(&map->seen);
	array_free(&map->unread);
	buffer_free(&map->last_read);
	symbol_history_free(&map->code);
	free(map);
}

static int open_map(const struct jit_map *map)
{
	CLEANUP(close_at)
	int handle = openat(map->folder, map->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) ||
	    (status.st_uid && status.st_uid != map->owner) ||
	    status.st_mtime + SLACK_SECONDS < map->born)
		return -1;
	return reopen_regular_file(handle);
}

static uint64_t age_of(struct timespec date)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	int64_t seconds = MIN(MAX(now.tv_sec - date.tv_sec, -1), INT32_MAX);

	return MAX(seconds * (int64_t)NS_PER_S + now.tv_nsec - date.tv_nsec, 0);
}

bool jit_map_look(struct jit_map *map, uint64_t now)
{
	struct jit_growth growth = {.looked_before = map->looked_at};
	struct stat status;

	if (now == map->looked_at)
		return true;
	map->looked_at = now;
	if (map->fd < 0)
		map->fd = open_map(map);
	if (map->fd < 0 || fstat(map->fd, &status) ||
	    (status.st_size == map->last_seen.st_size &&
	     !memcmp(&status.st_mtim, &map->last_seen.st_mtim, sizeof(status.st_mtim))))
		return true;
	map->last_seen = status;
	growth.size = status.st_size;
	growth.written_at = MAX(now - MIN(age_of(status.st_mtim), now), growth.looked_before);
	return array_add(&map->seen, growth);
}

bool jit_map_hand_over(struct jit_map *map, uint64_t now)
{
	if (!jit_map_look(map, now))
		return false;
	array_each (growth, &map->seen)
		if (!array_add(&map->unread, *growth))
			return false;
	map->seen.count = 0;
	return true;
}

/* The first name at an address holds for all time: many runtimes write it after the code has run.
 */
static bool add_line(struct jit_map *map, const char *line, uint64_t ts)
{
	struct symbol symbol = {.is_code = true};
	char *after_start, *name;

	symbol.start = strtoull(line, &after_start, 16);
	symbol.size = strtoull(after_start, &name, 16);
	if (name == after_start || *name != ' ' || !name[1])
		return true;
	symbol.name = name + 1;
	symbol.since = symbol_history_overlaps(&map->code, &symbol) ? ts : 0;
	return symbol_history_add(&map->code, &symbol);
}

bool jit_map_parse(struct jit_map *map, struct bytes text, uint64_t ts)
{
	for (struct bytes line; bytes_next_line(&text, &line);) {
		AUTO(free) char *copy = strndup(line.data, line.size);

		if (!copy || !add_line(map, copy, ts))
			return false;
	}
	return true;
}

static bool is_written_anew(const struct jit_map *map)
{
	size_t size = map->last_read.size;
	char now[CHECKED_BYTES];

	return size && (pread_all(map->fd, now, size, map->read_to - size) != (ssize_t)size ||
			memcmp(now, map->last_read.data, size) != 0);
}

/*
 * Only the last line's time is known. The others get the earliest that they can have, since code is
 * replaced once it has stopped running, and the new code runs at once.
 */
static bool read_growth(struct jit_map *map, const struct jit_growth *growth, char *chunk)
{
	while (map->read_to < growth->size) {
		ssize_t size = pread_all(
			map->fd, chunk, MIN(CHUNK_SIZE, growth->size - map->read_to), map->read_to);
		const char *end = size > 0 ? memrchr(chunk, '\n', size) : NULL;

		if (!end++)
			break;
		map->read_to += end - chunk;

		const char *before = memrchr(chunk, '\n', end - chunk - 1);
		const char *last = map->read_to < growth->size ? end : before ? before + 1 : chunk;
		size_t checked = MIN(end - chunk, CHECKED_BYTES);

		map->last_read.size = 0;
		buffer_add(&map->last_read, end - checked, checked);
		if (!jit_map_parse(map, (struct bytes){chunk, last - chunk},
				   growth->looked_before) ||
		    !jit_map_parse(map, (struct bytes){last, end - last}, growth->written_at))
			return false;
	}
	return true;
}

bool jit_map_refresh(struct jit_map *map)
{
	if (!map->unread.count)
		return true;
	AUTO(free) char *chunk = malloc(CHUNK_SIZE);

	if (is_written_anew(map))
		map->read_to = map->last_read.size = 0;
	array_each (growth, &map->unread)
		if (!chunk || !read_growth(map, growth, chunk))
			return false;
	map->unread.count = 0;
	return true;
}
