/* From an address to its place, on any number of threads: objects_locate(). */
#include "capture/perf/objects.h"

/* Called with the object's lock. Asking the parser is slow, so a rule is kept with its range. */
static const struct rule *find_rule(struct objects *objects, struct object *object,
				    uint64_t address)
{
	const struct mapping *known = mappings_find(&object->ruled, address);
	struct mapping range = {.start = address, .object = object->rules.count};
	const struct rule *rule = NULL;
	struct error why;

	if (known)
		return object->rules.items[known->object];
	if (!objects->machine || object->defeats_parser || !object_is_intact(object))
		return NULL;
	pthread_mutex_lock(&objects->parser_lock);
	if (parser_rule(&objects->parser, &object->file, objects->machine, address,
			&object->rule_pool, &rule, &range.end, &why))
		objects_give_up_on(objects, object, &why);
	pthread_mutex_unlock(&objects->parser_lock);
	if (range.end > address + 1 && !object->defeats_parser &&
	    (!array_add(&object->rules, rule) || !mappings_add(&object->ruled, &range)))
		objects->failed = true;
	return rule;
}

static struct known_place *add_place(struct objects *objects, struct object *object,
				     uint64_t offset)
{
	struct place place = {.object = object->id};

	if (layout_address(&object->layout, offset, &place.address)) {
		place.rule = find_rule(objects, object, place.address);
		if (!array_add(&object->fresh, place.address))
			return NULL;
	}
	return places_add(&object->places, offset, place);
}

/* JIT code may have another name by now, so it is fresh again in each round. */
static bool is_up_to_date(const struct objects *objects, const struct object *object,
			  const struct known_place *known)
{
	return !object->jit ||
	       (known->next_round > objects->round && object->jit->looked_at >= objects->now);
}

static bool refresh_jit_place(struct objects *objects, struct object *object,
			      struct known_place *known)
{
	if (known->next_round <= objects->round && !array_add(&object->fresh, known->offset))
		return false;
	known->next_round = objects->round + 1;
	return jit_map_look(object->jit, objects->now);
}

static const struct place *locate_slowly(struct objects *objects, struct object *object,
					 uint64_t offset)
{
	pthread_mutex_lock(&object->lock);

	struct known_place *known = places_find(&object->places, offset);

	if (!known)
		known = add_place(objects, object, offset);
	if (!known || (object->jit && !refresh_jit_place(objects, object, known)))
		objects->failed = true;
	pthread_mutex_unlock(&object->lock);
	return known ? &known->place : NULL;
}

const struct place *objects_locate(struct objects *objects, const struct mappings *mappings,
				   uint64_t address)
{
	const struct mapping *mapping = mappings_find(mappings, address);
	struct object *object = mapping ? map_get(&objects->by_id, mapping->object) : NULL;

	if (!object)
		return NULL;
	uint64_t offset = mapping_offset(mapping, address);
	const struct known_place *known = places_find(&object->places, offset);

	if (likely(known && is_up_to_date(objects, object, known)))
		return &known->place;
	return locate_slowly(objects, object, offset);
}
