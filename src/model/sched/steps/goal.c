/* Which threads are the command's, and where it starts and ends. */
#include "model/recorded.h"
#include "model/sched/steps/writer.h"

static bool is_asked_for(const struct model *model, const struct ktr_task *task)
{
	int32_t command = meta_get_number(model->meta, META_COMMAND_PID);

	if (command && (task->pid == command || task->tgid == command))
		return true;
	array_each (buffer, &model->meta->buffers)
		if (buffer->coverage == COVERS_TASKS && (ids_contain(&buffer->pids, task->pid) ||
							 ids_contain(&buffer->pids, task->tgid)))
			return true;
	return false;
}

const char *steps_record_with(struct arena *arena, const char *span)
{
	static const char usual[] = "--sched --offcpu --profile";
	const char *events, *flags = usual;

	if (span)
		spans_describe(span, &events, &flags);
	return flags && !strstr(usual, flags) ? arena_format(arena, "%s %s", usual, flags) : usual;
}

/* In a recording of the whole machine, the command may only have set the time. */
bool knows_command(const struct model *model, const char *span)
{
	return model_has_pid_filter(model) ||
	       (!span && meta_get_number(model->meta, META_COMMAND_PID));
}

bool is_of_command(const struct writer *writer, const struct ktr_task *task)
{
	for (; task && writer->steps.has_command; task = task->parent) {
		const struct strand *known = task->number < writer->by_task.count
						     ? writer->by_task.items[task->number]
						     : NULL;

		if (is_asked_for(writer->steps.model, task))
			return true;
		if (known && known->task)
			return known->is_of_command;
	}
	return false;
}

static bool shows_commands_end(const struct steps *steps)
{
	for (size_t i = 1; steps->has_command && i < steps->strands.count; i++) {
		const struct strand *strand = steps->strands.items[i];

		if (strand->steps.count && strand->exit_at &&
		    (strand->task->pid == strand->task->tgid || !strand->task->tgid) &&
		    is_asked_for(steps->model, strand->task))
			return true;
	}
	return false;
}

/* Without its end, a command such as a shell may only be waiting for its children. */
static bool may_end_it(const struct steps *steps, const struct strand *strand, bool has_end)
{
	const struct model *model = steps->model;

	if (!steps->has_command)
		return selects_task(&model->stream->selector, strand->task);
	return has_end ? is_asked_for(model, strand->task) : strand->is_of_command;
}

static void add_command(struct steps *steps)
{
	struct kept_span whole = {UINT64_MAX};
	bool has_end = shows_commands_end(steps);

	for (size_t i = 1; i < steps->strands.count; i++) {
		struct strand *strand = steps->strands.items[i];

		strand->is_goal = strand->steps.count && may_end_it(steps, strand, has_end);
		if (!strand->is_goal)
			continue;
		if (strand->begin < whole.start) {
			whole.start = strand->begin;
			whole.first = strand->number;
		}
		if (strand->last_ran > whole.end) {
			whole.end = strand->last_ran;
			whole.last = strand->number;
		}
	}
	if (whole.start < whole.end)
		tape_add(&steps->store, &steps->spans, &whole, sizeof(whole));
}

void steps_finish(struct steps *steps)
{
	const struct writer *writer = writer_of(steps);
	const struct model *model = steps->model;
	uint64_t end = MIN(model->now, model->stream->selector.to);

	if (writer->is_in_hole && end > writer->hole_since)
		steps->lost_ns += end - writer->hole_since;
	if (!steps->span)
		add_command(steps);
}

void steps_explain(const struct steps *steps, void (*note)(void *context, const char *text),
		   void *context)
{
	struct arena *arena = steps->model->arena;

	if (steps->unpaired)
		note(context, unpaired_note(arena, steps->model, steps->unpaired, "span"));
	if (steps->beyond_window)
		note(context,
		     arena_format(arena, "Left out: %s span%s only partly between --from and --to.",
				  show_count(steps->beyond_window).text,
				  plural(steps->beyond_window)));
	if (steps->of_goroutines)
		note(context,
		     arena_format(
			     arena,
			     "Left out: %s call%s of goroutines, which the trace cannot follow "
			     "from thread to thread.",
			     show_count(steps->of_goroutines).text, plural(steps->of_goroutines)));
	if (steps->guessed_wakers)
		note(context,
		     arena_format(arena,
				  "Taken for messages over loopback: %s wakeup%s in software "
				  "interrupts, between threads that woke each other so.",
				  show_count(steps->guessed_wakers).text,
				  plural(steps->guessed_wakers)));
	if (steps->span || !steps->spans.count || shows_commands_end(steps))
		return;
	note(context, "The trace shows no end of a command, so this is about the thread that ran "
		      "last. For a service, name a span.");
}
