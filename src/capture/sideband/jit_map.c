#include "capture/sideband/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "capture/sideband/proc.h"
#include "symbols/user/root_path.h"

#define CHUNK_SIZE (1 << 20)
#define CHUNKS_AT_A_TIME 256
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
	mappings_free(&map->code);
	strings_free(&map->names);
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

static bool add_line(struct jit_map *map, const char *line)
{
	char *after_start, *name;
	uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &name, 16);
	struct mapping code = {.start = start, .end = start + size, .object = map->names.count};

	if (name == after_start || *name != ' ' || !name[1])
		return true;
	return strings_add(&map->names, name + 1) && mappings_add(&map->code, &code);
}

bool jit_map_parse(struct jit_map *map, struct bytes text)
{
	for (struct bytes line; bytes_next_line(&text, &line);) {
		AUTO(free) char *copy = strndup(line.data, line.size);

		if (!copy || !add_line(map, copy))
			return false;
	}
	return true;
}

bool jit_map_refresh(struct jit_map *map)
{
	if (map->fd < 0)
		map->fd = open_map(map);
	if (map->fd < 0)
		return true;
	AUTO(free) char *chunk = malloc(CHUNK_SIZE);

	for (int i = 0; chunk && i < CHUNKS_AT_A_TIME; i++) {
		ssize_t size = pread_all(map->fd, chunk, CHUNK_SIZE, map->read_to);
		const char *last = size > 0 ? memrchr(chunk, '\n', size) : NULL;

		if (!last)
			break;
		if (!jit_map_parse(map, (struct bytes){chunk, last - chunk}))
			return false;
		map->read_to += last + 1 - chunk;
	}
	return chunk;
}

bool jit_map_find(const struct jit_map *map, uint64_t address, struct symbol *symbol)
{
	const struct mapping *code = mappings_find(&map->code, address);

	if (code)
		*symbol = (struct symbol){.start = code->start,
					  .size = code->end - code->start,
					  .name = map->names.items[code->object],
					  .is_code = true};
	return code;
}
