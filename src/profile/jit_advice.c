/* What to do about a profile whose JIT code has no names. */
#include "profile/stack_sums.h"
#include "symbols/jit/runtimes.h"

#define LEAST_PERCENT 1

struct unnamed {
	const struct jit_process *process;
	uint64_t weight;
	const struct ktr_sample *counted;
};

/* By their paths, as functions have them. */
static struct map *list_unnamed(const struct model *model)
{
	struct map *by_path = arena_map(model->arena);

	map_each (slot, &model->meta->objects) {
		const struct object_note *object = slot->value;

		if (!object->jit.lacks_names || object->symbols.symbols.count)
			continue;
		const char *path = arena_intern(model->arena, bytes_of(object->path));
		struct unnamed *unnamed =
			arena_map_at(model->arena, by_path, (uintptr_t)path, sizeof(*unnamed));

		unnamed->process = &object->jit;
	}
	return by_path;
}

static void weigh(const struct map *by_path, const struct ktr_sample *sample)
{
	for (size_t i = 0; i < sample->stack->depth; i++) {
		struct unnamed *unnamed =
			map_get(by_path, (uintptr_t)sample->stack->frames[i]->path);

		if (unnamed && unnamed->counted != sample) {
			unnamed->counted = sample;
			unnamed->weight += sample->weight;
		}
	}
}

const char *advice_on_unnamed_jit_code(const struct stack_sums *sums)
{
	const struct model *model = sums->scale.model;
	const struct map *by_path = list_unnamed(model);
	const struct unnamed *worst = NULL;
	CLEANUP(buffer_free) struct buffer advice = {0};

	for (const struct stack_sums_entry *at = sums->first; at && by_path->count; at = at->next)
		weigh(by_path, &at->sample);
	map_each (slot, by_path) {
		const struct unnamed *unnamed = slot->value;

		if (!worst || unnamed->weight > worst->weight ||
		    (unnamed->weight == worst->weight &&
		     unnamed->process->pid < worst->process->pid))
			worst = unnamed;
	}
	double percent = worst ? 100.0 * (double)worst->weight / (double)MAX(sums->total, 1) : 0;

	if (!worst || percent < LEAST_PERCENT)
		return NULL;
	advise_on_jit_names(worst->process, ' ', &advice);
	return arena_format(model->arena,
			    "%.1f%% is in or under JIT code of process %u, which has no names. %s",
			    percent, worst->process->pid, buffer_text(&advice));
}
