#include "render/stacks.h"

#include "base/escape.h"

/* A semicolon is escaped as a control character is, so that names which differ still do. */
static void add_frame(struct buffer *out, const char *name)
{
	for (;;) {
		size_t length = strcspn(name, ";\t");

		escape_for_terminal(out, (struct bytes){name, length});
		if (!name[length])
			return;
		buffer_printf(out, "\\x%02x", name[length]);
		name += length + 1;
	}
}

uint64_t render_folded(struct outlet *outlet, const struct stack_tree *tree)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	/* By depth: where the latest node there ends in `path`. */
	AUTO(free) size_t *ends = calloc(tree->depth + 1, sizeof(*ends));
	uint64_t count = 0;

	for (const struct ktr_node *node = &tree->root;
	     ends && (node = ktr_node_next(node, true)) && outlet_flush_if_full(outlet);) {
		path.size = ends[node->depth - 1];
		buffer_add_text(&path, node->depth > 1 ? ";" : "");
		add_frame(&path, *node->label ? node->label : "[unnamed]");
		ends[node->depth] = path.size;
		if (!node->self)
			continue;
		buffer_add(&outlet->text, path.data, path.size);
		buffer_add_char(&outlet->text, ' ');
		buffer_add_decimal(&outlet->text, node->self, 0, ' ');
		buffer_add_char(&outlet->text, '\n');
		count++;
	}
	outlet->text.failed |= !ends || path.failed;
	return count;
}
