#include "capture/setup/uprobes.h"

/* A line of uprobe_events starts "p:GROUP/NAME ", and a return probe's "r:". */
static bool list_own_uprobes(const char *group, struct bytes text, struct intern *names)
{
	struct bytes line;

	while (bytes_next_line(&text, &line)) {
		const char *slash = memchr(line.data, '/', line.size);
		const char *end = memchr(line.data, ' ', line.size);

		if (slash && end > slash && slash - line.data > 2 &&
		    bytes_equal((struct bytes){line.data + 2, slash - line.data - 2}, group) &&
		    !intern(names,
			    bytes_of(TEXT("%s:%.*s", group, (int)(end - slash - 1), slash + 1))))
			return false;
	}
	return true;
}

int offer_uprobes(struct setup *setup, struct error *err)
{
	struct part_context *context = &setup->context;
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(intern_free) struct intern names = {0};

	if (!tracedir_has(setup->top, "uprobe_events"))
		return 0;
	if (tracedir_read(setup->top, "uprobe_events", &text, err))
		return -1;
	if (!list_own_uprobes(journal_name(setup->journal), buffer_bytes(&text), &names))
		return fail_memory(err);
	context->main_buffer_is_free = setup->instances[0] == &setup->own && !setup->tracer.name;
	array_each (event, &setup->chosen.events) {
		event->is_uprobe = intern_find(&names, bytes_of(event->name));
		context->main_buffer_is_free &=
			event->is_uprobe || (event->machine_wide && setup->unfiltered.dir);
		if (event->is_uprobe &&
		    !array_add(&context->uprobes,
			       (struct event_request){event->name, event->id, event->filter}))
			return fail_memory(err);
	}
	return 0;
}
