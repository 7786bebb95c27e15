#include "capture/perf/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "capture/perf/proc.h"
#include "symbols/jit/perf_map.h"
#include "symbols/jit/runtimes.h"
#include "symbols/user/root_path.h"

#define CHUNK_SIZE (1 << 20)
#define CHECKED_BYTES 128

static struct jit_process describe_process(pid_t pid, int folder)
{
	struct proc_identity identity = {pid, geteuid(), time(NULL)};
	CLEANUP(buffer_free) struct buffer maps = {0};
	struct proc_stat stat = {0};
	struct stat status = {0};

	proc_read_identity(pid, &identity);
	proc_read_stat(pid, &stat);
	proc_read(pid, "maps", &maps);
	fstat(folder, &status);

	struct jit_process process = {
		.pid = pid,
		.own_pid = identity.own_pid,
		.user = identity.user,
		.born = identity.born,
		.born_tick = stat.born_tick,
		.folder_device = status.st_dev,
		.folder_inode = status.st_ino,
	};

	read_boot_id(process.boot_id);
	bytes_copy(process.runtime, sizeof(process.runtime),
		   bytes_of(runtime_among(buffer_text(&maps))));
	return process;
}

struct jit_map *jit_map_new(pid_t process)
{
	struct jit_map *map = calloc(1, sizeof(*map));

	if (!map)
		return NULL;
	map->fd = map->dump_handle = map->dump_fd = -1;
	map->folder = proc_open(process, "root/tmp", O_PATH | O_DIRECTORY);
	if (map->folder < 0)
		map->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	map->process = describe_process(process, map->folder);
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	close_at(&map->folder);
	close_at(&map->fd);
	close_at(&map->dump_handle);
	close_at(&map->dump_fd);
	jitdump_free(&map->dump);
	array_free(&map->seen);
	array_free(&map->unread);
	buffer_free(&map->last_read);
	symbol_history_free(&map->code);
	free(map);
}

void jit_map_use_dump(struct jit_map *map, int handle)
{
	if (map->dump_handle < 0)
		map->dump_handle = take_fd(&handle);
	close_at(&handle);
}

/* It cannot be opened while it is empty, which Node.js leaves it until a buffer fills. */
static void try_dump(struct jit_map *map)
{
	if (map->dump_handle < 0 || map->dump_fd >= 0 ||
	    (map->dump_fd = reopen_regular_file(map->dump_handle)) < 0)
		return;
	map->seen.count = 0;
	map->last_seen = (struct stat){0};
}

static int followed_file(const struct jit_map *map)
{
	return map->dump_fd >= 0 ? map->dump_fd : map->fd;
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

	if (now <= map->looked_at)
		return true;
	map->looked_at = now;
	try_dump(map);
	if (followed_file(map) < 0)
		map->fd = open_perf_map(map->folder, &map->process);
	if (followed_file(map) < 0 || fstat(followed_file(map), &status) ||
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
	map->unread_fd = followed_file(map);
	map->reads_dump = map->dump_fd >= 0;
	return true;
}

/* The first name at an address holds for all time: many runtimes write it after the code ran. */
static bool add_code(struct jit_map *map, struct symbol symbol, uint64_t ts)
{
	symbol.since = symbol_history_overlaps(&map->code, &symbol) ? ts : 0;
	return symbol_history_add(&map->code, &symbol);
}

bool jit_map_parse(struct jit_map *map, struct bytes text, uint64_t ts)
{
	for (struct bytes line; bytes_next_line(&text, &line);) {
		AUTO(free) char *copy = strndup(line.data, line.size);
		struct symbol symbol;

		if (!copy || (perf_map_parse_line(copy, &symbol) && !add_code(map, symbol, ts)))
			return false;
	}
	return true;
}

static bool is_written_anew(const struct jit_map *map)
{
	size_t size = map->last_read.size;
	char now[CHECKED_BYTES];

	return size &&
	       (pread_all(map->unread_fd, now, size, map->read_to - size) != (ssize_t)size ||
		memcmp(now, map->last_read.data, size) != 0);
}

/*
 * Only the last line's time is known. The others get the earliest that they can have, since code is
 * replaced once it has stopped running, and the new code runs at once.
 */
static bool read_growth(struct jit_map *map, const struct jit_growth *growth, char *chunk)
{
	while (map->read_to < growth->size) {
		ssize_t size =
			pread_all(map->unread_fd, chunk,
				  MIN(CHUNK_SIZE, growth->size - map->read_to), map->read_to);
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

static bool add_dumped_code(struct jit_map *map, struct jitdump_code *code, uint64_t ts)
{
	const struct symbol *moved = symbol_history_find(&map->code, code->moved_from);

	if (!code->symbol.name && moved)
		code->symbol.name = moved->name;
	return !code->symbol.name || add_code(map, code->symbol, ts);
}

/* A time that lies ahead is by some other clock. */
static bool read_dump(struct jit_map *map, int64_t lead_ns)
{
	uint64_t now = monotonic_ns();
	struct jitdump_code code;

	array_each (growth, &map->unread)
		while (jitdump_next(&map->dump, map->unread_fd, growth->size, &code))
			if (!add_dumped_code(map, &code,
					     code.ts && code.ts <= now ? code.ts + lead_ns
								       : growth->looked_before))
				return false;
	map->unread.count = 0;
	return true;
}

bool jit_map_refresh(struct jit_map *map, int64_t lead_ns)
{
	if (!map->unread.count)
		return true;
	if (map->reads_dump)
		return read_dump(map, lead_ns);
	AUTO(free) char *chunk = malloc(CHUNK_SIZE);

	if (is_written_anew(map))
		map->read_to = map->last_read.size = 0;
	array_each (growth, &map->unread)
		if (!chunk || !read_growth(map, growth, chunk))
			return false;
	map->unread.count = 0;
	return true;
}
