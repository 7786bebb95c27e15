#include "frames/used_addresses.h"

#include "frames/frames.h"

struct survey {
	struct used_addresses *used;
	struct frames *frames;
	struct map seen; /* by a frame's index */
};

static bool note_frame(struct survey *survey, const struct frame *frame)
{
	if (frame->is_kernel || frame->is_inlined || map_get(&survey->seen, frame->index))
		return true;
	struct addresses *addresses =
		map_obtain(&survey->used->by_object, frame->object, sizeof(*addresses));

	return addresses && array_add(addresses, frame->address) &&
	       map_put(&survey->seen, frame->index, survey);
}

static bool note_batch(struct survey *survey, const struct meta *meta, const struct batch *batch)
{
	array_each (record, &batch->records) {
		const struct format *format = catalog_get(&meta->catalog, record->kind);
		struct stack stack = {0};

		if (format && (!frames_note(survey->frames, format, record) ||
			       !frames_read(survey->frames, format, record, &stack)))
			return false;
		for (size_t i = 0; i < stack.depth; i++)
			if (!note_frame(survey, stack.frames[i]))
				return false;
	}
	return true;
}

int used_addresses_read(struct used_addresses *used, struct source *source, struct error *err)
{
	if (used->is_read)
		return 0;
	AUTO(frames_free) struct frames *frames = frames_new(&source->meta);
	CLEANUP(batch_free) struct batch batch = {0};
	struct survey survey = {used, frames};
	int result = frames ? 1 : fail_memory(err);
	uint64_t horizon;

	used->is_read = true;
	while (result > 0 && (result = source_next(source, &batch, &horizon, err)) > 0)
		if (!note_batch(&survey, &source->meta, &batch))
			result = fail_memory(err);
	map_free(&survey.seen);
	map_each (slot, &used->by_object)
		addresses_sort(slot->value);
	return result ? -1 : source_rewind(source, err);
}

void used_addresses_free(struct used_addresses *used)
{
	map_each (slot, &used->by_object)
		array_free((struct addresses *)slot->value);
	map_free_values(&used->by_object);
}
