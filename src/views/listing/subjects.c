#include "views/listing/subjects.h"

#include "model/descriptors/descriptors.h"

int subjects_open(struct subjects *subjects, struct stream *stream, struct error *err)
{
	if (!descriptors_were_asked_for(&stream->source->meta))
		return 0;
	subjects->is_on = true;
	subjects->arena.err = err;
	if (setjmp(subjects->arena.escape))
		return -1;
	model_init(&subjects->model, &subjects->arena, stream, (struct model_options){0});
	descriptors_keep_subjects(&subjects->model);
	return 0;
}

int subjects_take(struct subjects *subjects, const struct item *item, const char **subject)
{
	if (setjmp(subjects->arena.escape))
		return -1;
	model_take(&subjects->model, &(struct ktr_event){*item});
	*subject = descriptors_take_subject(&subjects->model);
	return 0;
}

void subjects_close(struct subjects *subjects)
{
	model_free(&subjects->model);
	arena_free(&subjects->arena);
}
