/* A text for each function that no other has, so that no view or viewer merges two of one name. */
#include <inttypes.h>

#include "profile/stack_sums.h"

enum detail {
	NAME_ALONE,
	AS_INLINED,
	WITH_OBJECT,
	WITH_LINE,
	WITH_OBJECT_AND_LINE,
	WITH_ADDRESS,
	WITH_PATH,
	WITH_NUMBER,
};

struct label {
	const struct ktr_function *function;
	const char *text;
	bool is_unique;
};

struct labelling {
	struct arena *arena;
	struct map *by_number, *by_place;
	ARRAY(struct label *) labels;
};

static const char *text_with(struct arena *arena, const struct ktr_function *function,
			     enum detail detail)
{
	const char *name = function->name, *slash = strrchr(function->file, '/');
	const char *file = slash ? slash + 1 : function->file;
	CLEANUP(buffer_free) struct buffer text = {0};

	if (detail == NAME_ALONE || (detail == AS_INLINED && !function->is_inlined) ||
	    (!*file && (detail == WITH_LINE || detail == WITH_OBJECT_AND_LINE)))
		return name;
	if (detail == AS_INLINED)
		return arena_intern(arena, bytes_of(arena_format(arena, "%s (inlined)", name)));
	buffer_printf(&text, "%s (%s", name, function->is_inlined ? "inlined, " : "");
	if (detail != WITH_LINE)
		buffer_add_text(&text, detail == WITH_PATH && *function->path ? function->path
									      : function->object);
	if (detail == WITH_LINE || detail == WITH_OBJECT_AND_LINE)
		buffer_printf(&text, "%s%s:%u", detail == WITH_LINE ? "" : " ", file,
			      function->line);
	if ((detail == WITH_ADDRESS || detail == WITH_PATH) && !function->is_inlined)
		buffer_printf(&text, "+0x%" PRIx64, function->address);
	if (detail == WITH_NUMBER)
		buffer_printf(&text, " #%u", function->number);
	buffer_add_char(&text, ')');
	arena_require(arena, !text.failed);
	return arena_intern(arena, buffer_bytes(&text));
}

/*
 * A probed function and the same one in a stack are two to the model, and get one label. So does a
 * remark that two weights make.
 */
static void enrol(struct labelling *labelling, const struct ktr_function *function, bool is_probed)
{
	struct arena *arena = labelling->arena;

	if (map_get(labelling->by_number, function->number))
		return;
	const uint64_t place[] = {(uintptr_t)function->name, (uintptr_t)function->path,
				  (uintptr_t)function->object, function->address};
	uintptr_t key =
		(uintptr_t)arena_intern(arena, (struct bytes){(const char *)place, sizeof(place)});
	struct label *label =
		is_probed || !*function->object ? map_get(labelling->by_place, key) : NULL;

	if (!label) {
		label = *arena_push(arena, &labelling->labels) = arena_new(arena, struct label);
		label->function = function;
		arena_require(arena, map_put(labelling->by_place, key, label));
	}
	arena_require(arena, map_put(labelling->by_number, function->number, label));
}

static void enrol_all(struct labelling *labelling, const struct profiles *profiles, bool of_calls)
{
	array_each (sums, &profiles->all_sums)
		for (const struct stack_sums_entry *entry = (*sums)->first;
		     entry && (*sums)->is_of_calls == of_calls; entry = entry->next)
			for (size_t i = 0; i < entry->sample.stack->depth; i++)
				enrol(labelling, entry->sample.stack->frames[i], of_calls);
}

/* `uses` counts every text tried so far, so that a later one never equals an earlier one. */
static void try_detail(struct labelling *labelling, struct map *uses, enum detail detail,
		       bool of_inlined)
{
	array_each (label, &labelling->labels) {
		if ((*label)->is_unique || (*label)->function->is_inlined != of_inlined)
			continue;
		(*label)->text = text_with(labelling->arena, (*label)->function, detail);
		++*(size_t *)arena_map_at(labelling->arena, uses, (uintptr_t)(*label)->text,
					  sizeof(size_t));
	}
	array_each (label, &labelling->labels) {
		const size_t *count = map_get(uses, (uintptr_t)(*label)->text);

		(*label)->is_unique |= count && *count == 1;
	}
}

static struct map *make_labels(const struct profiles *profiles)
{
	struct arena *arena = profiles->arena;
	struct labelling labelling = {arena, arena_map(arena), arena_map(arena)};
	struct map *uses = arena_map(arena);

	enrol_all(&labelling, profiles, false);
	enrol_all(&labelling, profiles, true);
	/* A function keeps its plain name beside inlined copies of itself. */
	for (int of_inlined = 0; of_inlined <= 1; of_inlined++)
		for (enum detail detail = NAME_ALONE; detail <= WITH_NUMBER; detail++)
			try_detail(&labelling, uses, detail, of_inlined);
	map_free(uses);
	map_free(labelling.by_place);
	return labelling.by_number;
}

const char *profiles_label(struct profiles *profiles, const struct ktr_function *function)
{
	if (!profiles->labels)
		profiles->labels = make_labels(profiles);
	const struct label *label = map_get(profiles->labels, function->number);

	return label ? label->text : function->name;
}
