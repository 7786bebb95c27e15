#include "capture/perf/objects.h"

#include <stdio.h>

#include "symbols/jit/jitdump.h"
#include "symbols/running_kernel.h"

/* A compiler that a build runs again and again stays open in between. */
#define IDLE_SWEEPS 3
/* Stacks pile up in the rings meanwhile. */
#define PATIENCE_NS (8 * NS_PER_S)

static uint64_t file_key(uint64_t device, uint64_t inode)
{
	return inode ^ device * 0x9e3779b97f4a7c15ULL;
}

static void object_free(struct object *object)
{
	layout_free(&object->layout);
	jit_map_free(object->jit);
	close_at(&object->file.fd);
	places_free(&object->places);
	mappings_free(&object->ruled);
	array_free(&object->rules);
	intern_free(&object->rule_pool);
	map_free(&object->named);
	array_free(&object->fresh);
	array_free(&object->unnamed);
	free(object->path);
	free(object);
}

bool object_is_intact(const struct object *object)
{
	const struct stat *then = &object->when_opened;
	struct stat now;

	return object->file.fd >= 0 && !fstat(object->file.fd, &now) &&
	       now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static bool announce(struct objects *objects, const struct object *object)
{
	const struct image_layout *layout = &object->layout;
	struct object_note *note =
		meta_set_object(objects->news, object->id, object->path, layout->build_id);

	if (!note)
		return false;
	note->segment_count = MIN(layout->code.count, MAX_OBJECT_SEGMENTS);
	for (uint32_t i = 0; i < note->segment_count; i++) {
		const struct file_range *code = &layout->code.items[i];

		note->segments[i] =
			(struct object_segment){code->offset, code->size, code->address};
	}
	return true;
}

void objects_give_up_on(struct objects *objects, struct object *object, const struct error *why)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	object->defeats_parser = true;
	objects->hangs += why->code == ETIMEDOUT;
	objects->parser.sandbox.job.patience_ns = patience_after(PATIENCE_NS, objects->hangs);
	buffer_printf(&text, "%s is %s: %s", object->path,
		      object->layout.code.count ? "unwound by frame pointers only"
						: "shown by addresses",
		      why->message);
	if (why->code != ENOEXEC && !strings_add(&objects->complaints, buffer_text(&text)))
		objects->failed = true;
}

static void read_layout(struct objects *objects, struct object *object)
{
	struct error why;

	objects->parser.sandbox.job.patience_ns = patience_after(PATIENCE_NS, objects->hangs);
	if (parser_layout(&objects->parser, &object->file, &object->layout, &why))
		objects_give_up_on(objects, object, &why);
}

/* Takes over `fd`, which may be -1. */
static struct object *add_object(struct objects *objects, const char *path, int fd)
{
	static const char deleted[] = " (deleted)";
	struct object *object = map_obtain(&objects->by_id, ++objects->last_id, sizeof(*object));

	if (!object) {
		close_at(&fd);
		return NULL;
	}
	object->id = objects->last_id;
	object->path =
		strndup(path, strlen(path) - (ends_with(path, deleted) ? strlen(deleted) : 0));
	object->file = (struct parsed_file){object->id, fd, NULL, object->path};
	if (object->path && fd >= 0 && !fstat(fd, &object->when_opened))
		read_layout(objects, object);
	return object->path && announce(objects, object) ? object : NULL;
}

static uint32_t add_jit(struct objects *objects, pid_t process)
{
	struct jit_map *map = jit_map_new(process);
	char path[64];

	if (!map)
		return 0;
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", map->process.own_pid);

	struct object *object = add_object(objects, path, -1);

	if (!object) {
		jit_map_free(map);
		return 0;
	}
	object->jit = map;
	return object->id;
}

/* A 32-bit process has a vDSO of its own kind, which always lies low. */
static bool is_our_vdso(const struct mapped_file *file)
{
	return !strcmp(file->path, "[vdso]") && (file->start > UINT32_MAX) == (sizeof(long) == 8);
}

/* The kernel's own mappings, such as "[uprobes]", have no inode. Their names tell them apart. */
static uint64_t inode_of(const struct mapped_file *file)
{
	uint64_t inode = is_our_vdso(file);

	if (*file->path == '/')
		return file->inode;
	for (const char *at = file->path; *at; at++)
		inode = inode * 131 + (uint8_t)*at;
	return inode;
}

static int open_mapped(const struct mapped_file *file)
{
	if (*file->path == '/')
		return proc_open_mapped(file);
	if (strcmp(file->path, "[vdso]") != 0)
		return -1;
	return is_our_vdso(file) ? open_own_vdso() : proc_copy_image(file);
}

static struct object *find_or_open(struct objects *objects, const struct mapped_file *file)
{
	uint64_t inode = inode_of(file), key = file_key(file->device, inode);
	struct object *object = map_get(&objects->by_file, key);
	bool is_file = *file->path == '/';

	if (object && (object->device != file->device || object->inode != inode))
		object = NULL;
	if (object && (is_file ? object_is_intact(object) : object->file.fd >= 0))
		return object;
	int fd = open_mapped(file);

	if (fd < 0 && object && object->file.fd < 0 && starts_with(file->path, object->path))
		return object;
	object = add_object(objects, file->path, fd);
	if (!object || !map_put(&objects->by_file, key, object))
		return NULL;
	object->device = file->device;
	object->inode = inode;
	return object;
}

static void follow_dump(struct object *object, struct mapped_file file)
{
	file.age_ns = 0; /* unlike a program, it is meant to be written to */
	jit_map_use_dump(object->jit, proc_find_mapped(&file));
}

bool objects_map(struct objects *objects, const struct mapped_file *file, uint32_t *jit,
		 struct mapping *mapping)
{
	*mapping = (struct mapping){.start = file->start, .end = file->end};
	if (!is_anonymous_path(file->path) && !is_jitdump_path(file->path)) {
		struct object *object = find_or_open(objects, file);

		if (!object)
			return false;
		object->idle_sweeps = 0;
		if (object->layout.code.count || !starts_with(file->path, "/memfd:")) {
			mapping->offset = *file->path == '/' ? file->offset : 0;
			mapping->object = object->id;
			return true;
		}
	}
	if (!map_get(&objects->by_id, *jit))
		*jit = add_jit(objects, file->process);
	if (*jit && is_jitdump_path(file->path))
		follow_dump(map_get(&objects->by_id, *jit), *file);
	mapping->offset = file->start;
	mapping->object = *jit;
	return *jit;
}

void objects_keep(struct objects *objects, const struct mappings *mappings)
{
	array_each (mapping, mappings) {
		struct object *object = map_get(&objects->by_id, mapping->object);

		if (object)
			object->idle_sweeps = 0;
	}
}

void objects_sweep(struct objects *objects, uint64_t now)
{
	CLEANUP(ids_free) struct ids idle = {0};

	map_each (slot, &objects->by_id) {
		struct object *object = slot->value;

		if (object->idle_sweeps++ >= IDLE_SWEEPS && !object->is_being_named &&
		    !object->fresh.count)
			objects->failed |= !array_add(&idle, object->id);
	}
	array_each (id, &idle) {
		struct object *object = map_remove(&objects->by_id, *id);
		uint64_t key = file_key(object->device, object->inode);
		struct object_note *note = meta_object(objects->news, *id);

		objects->failed |= !note || !array_add(&objects->retired, *id);
		parser_forget(&objects->parser, *id);
		if (note)
			note->retired_at = now;
		if (map_get(&objects->by_file, key) == object)
			map_remove(&objects->by_file, key);
		object_free(object);
	}
}

void objects_free(struct objects *objects)
{
	map_each (slot, &objects->by_id)
		object_free(slot->value);
	map_free(&objects->by_id);
	map_free(&objects->by_file);
	ids_free(&objects->retired);
	parser_close(&objects->parser);
	strings_free(&objects->complaints);
}
