#include "frames/kernel_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

struct kernel_line {
	char name[512], module[64];
	uint64_t offset;
};

static uint64_t key_of(const char *name, const char *module)
{
	return XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(module, strlen(module)));
}

static bool index_symbols(struct kernel_text *text, struct symtab *table)
{
	symtab_settle(table);
	if (text->indexed == table->symbols.count)
		return true;
	text->indexed = table->symbols.count;
	array_each (symbol, &table->symbols) {
		uint64_t *start = symbol->is_code ? map_obtain(&text->starts,
							       key_of(symbol->name, symbol->module),
							       sizeof(*start))
						  : NULL;

		if (start)
			*start = symbol->start;
		else if (symbol->is_code)
			return false;
	}
	return true;
}

static const struct frame *make_frame(struct kernel_text *text, struct frame_names *names,
				      const struct kernel_line *line)
{
	const char *object = TEXT("[%s]", *line->module ? line->module : "kernel");
	struct frame *frame = malloc(sizeof(*frame));

	if (!frame || !array_add(&text->own, frame)) {
		free(frame);
		return NULL;
	}
	*frame = (struct frame){
		.function_key = key_of(line->name, line->module),
		.object = KERNEL_OBJECT,
		.index = names->count++,
		.is_kernel = true,
		.has_symbol = true,
		.name = intern(&names->strings, bytes_of(line->name)),
		.object_name = intern(&names->strings, bytes_of(object)),
		.object_path = "",
		.file = "",
	};
	return frame->name && frame->object_name ? frame : NULL;
}

static const struct frame *look_up(struct kernel_text *text, struct frame_names *names,
				   struct bytes bytes)
{
	struct kernel_line line = {0};
	char copy[sizeof(line) + 64];

	snprintf(copy, sizeof(copy), "%.*s", (int)MIN(bytes.size, sizeof(copy)), bytes.data);
	/* NOLINTNEXTLINE(cert-err34-c): what is missing stays empty */
	(void)sscanf(copy, "%511[^+]+%" SCNx64 "/%*s [%63[^] ]", line.name, &line.offset,
		     line.module);
	if (!index_symbols(text, &names->meta->kernel))
		return NULL;
	const uint64_t *start = map_get(&text->starts, key_of(line.name, line.module));
	const struct frame *frame =
		start ? frame_of_kernel(names, *start + line.offset - !!line.offset) : NULL;

	return frame && !strcmp(frame->name, line.name) ? frame : make_frame(text, names, &line);
}

const struct frame *frame_of_kernel_text(struct kernel_text *text, struct frame_names *names,
					 struct bytes line)
{
	uint64_t key = XXH3_64bits(line.data, line.size);
	const struct frame *frame = map_get(&text->by_line, key);

	if (frame)
		return frame;
	frame = look_up(text, names, line);
	return frame && map_put(&text->by_line, key, (void *)frame) ? frame : NULL;
}

void kernel_text_free(struct kernel_text *text)
{
	array_each (frame, &text->own)
		free(*frame);
	array_free(&text->own);
	map_free(&text->by_line);
	map_free_values(&text->starts);
}
