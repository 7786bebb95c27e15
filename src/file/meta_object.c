#include "file/meta_object.h"

#include "file/meta.h"

struct object_note *meta_object(struct meta *meta, uint32_t id)
{
	struct object_note *object = map_obtain(&meta->objects, id, sizeof(*object));

	if (object && !object->path)
		object->path = object->build_id = "";
	return object;
}

struct object_note *meta_set_object(struct meta *meta, uint32_t id, const char *path,
				    const char *build_id)
{
	struct object_note *object = meta_object(meta, id);

	if (!object)
		return NULL;
	path = intern(&object->strings, bytes_of(path));
	build_id = intern(&object->strings, bytes_of(build_id));
	if (!path || !build_id)
		return NULL;
	object->path = path;
	object->build_id = build_id;
	return object;
}

static void object_note_free(struct object_note *object)
{
	if (!object)
		return;
	symtab_free(&object->symbols);
	symtab_free(&object->nameless);
	inlines_free(&object->inlines);
	intern_free(&object->strings);
	free(object);
}

void meta_remove_object(struct meta *meta, uint32_t id)
{
	object_note_free(map_remove(&meta->objects, id));
}

void meta_free_objects(struct meta *meta)
{
	map_each (slot, &meta->objects)
		object_note_free(slot->value);
	map_free(&meta->objects);
}

uint64_t object_address(const struct object_note *object, uint64_t offset)
{
	for (uint32_t i = 0; i < object->segment_count; i++) {
		const struct object_segment *segment = &object->segments[i];

		if (offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	}
	return offset;
}
