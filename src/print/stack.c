/* ktr's own stacks and samples: their print format, then a line for each frame. */
#include "base/escape.h"
#include "print/style.h"

static const char *print_frames(const struct style *style, struct scope *scope, struct buffer *out)
{
	size_t limit = out->size + MAX_TEXT;
	struct stack stack;

	template_print(&style->compiled, scope, out);
	if (!frames_read(style->frames, style->format, scope->record, &stack))
		out->failed = true;
	for (size_t i = 0; i < stack.depth && out->size < limit; i++) {
		buffer_add_text(out, "\n => ");
		/* A newline in a name must not pass for one of these. */
		escape_for_terminal(out, bytes_of(stack.frames[i]->name));
		buffer_add_text(out, " (");
		escape_for_terminal(out, bytes_of(stack.frames[i]->object_name));
		buffer_add_char(out, ')');
	}
	if (stack.is_cut)
		buffer_add_text(out, "\n => ...");
	return style->format->name;
}

/* The frames' lines say the same, and better. */
static void leave_out_addresses(struct print_template *compiled)
{
	array_each (step, &compiled->steps)
		if (step->value && step->value->kind == NODE_ARRAY)
			compiled->steps.count = step - compiled->steps.items;
}

bool style_for_stack(struct style *style, struct meta *meta)
{
	enum stack_origin origin = frames_origin(style->format);

	if (origin == STACK_AT_EVENT || origin == STACK_SAMPLE || origin == STACK_ASLEEP)
		style->frames = frames_new(meta);
	if (!style->frames)
		return false;
	leave_out_addresses(&style->compiled);
	style->print = print_frames;
	return true;
}
