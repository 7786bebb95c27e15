/* The entries of metadata that name code: symbols, objects, inlined functions and JIT processes. */
#include <stdio.h>

#include "file/meta_entry.h"

static void put_symbol(struct encoder *encoder, const struct symbol *symbol)
{
	put_number(encoder, symbol->start);
	put_number(encoder, symbol->size);
	put_number(encoder, symbol->is_code);
	put_string(encoder, symbol->name);
	put_string(encoder, symbol->module);
	put_string(encoder, symbol->file);
	put_number(encoder, symbol->line);
	if (symbol->since)
		put_number(encoder, symbol->since);
}

static bool get_symbol(struct cursor *in, struct symtab *table)
{
	struct symbol symbol = {0};

	symbol.start = cursor_varint(in);
	symbol.size = cursor_varint(in);
	symbol.is_code = cursor_varint_up_to(in, 1);
	symbol.name = cursor_string(in);
	symbol.module = cursor_string(in);
	symbol.file = cursor_string(in);
	symbol.line = get_u32(in);
	symbol.since = in->left ? cursor_varint(in) : 0;
	return in->failed || symtab_add(table, &symbol);
}

void encode_kernel_symbols(struct encoder *encoder, struct meta *meta)
{
	/* A trace.dat brings every symbol there is, and few reports need them parsed. */
	if (meta->kernel.kallsyms.size && !meta->kernel.symbols.count) {
		buffer_put_varint(encoder->out, TAG_KALLSYMS);
		buffer_put_counted(encoder->out, buffer_bytes(&meta->kernel.kallsyms));
		return;
	}
	symtab_settle(&meta->kernel);
	array_each (symbol, &meta->kernel.symbols) {
		put_symbol(encoder, symbol);
		end_entry(encoder, TAG_KERNEL_SYMBOL);
	}
}

bool decode_kernel_symbol(struct meta *meta, struct cursor *in)
{
	return get_symbol(in, &meta->kernel);
}

bool decode_kallsyms(struct meta *meta, struct cursor *in)
{
	struct bytes text = cursor_bytes(in, in->left);

	buffer_add(&meta->kernel.kallsyms, text.data, text.size);
	buffer_add_char(&meta->kernel.kallsyms, '\n');
	return !meta->kernel.kallsyms.failed;
}

static void encode_object(struct encoder *encoder, uint32_t id, const struct object_note *object)
{
	put_number(encoder, id);
	put_string(encoder, object->path);
	put_string(encoder, object->build_id);
	put_number(encoder, object->segment_count);
	for (uint32_t i = 0; i < object->segment_count; i++) {
		put_number(encoder, object->segments[i].offset);
		put_number(encoder, object->segments[i].size);
		put_number(encoder, object->segments[i].address);
	}
	end_entry(encoder, TAG_OBJECT);
}

static void encode_nameless(struct encoder *encoder, uint32_t id, struct symtab *nameless)
{
	symtab_settle(nameless);
	array_each (function, &nameless->symbols) {
		put_number(encoder, id);
		put_number(encoder, function->start);
		put_number(encoder, function->size);
		end_entry(encoder, TAG_NAMELESS);
	}
}

static void encode_inlines(struct encoder *encoder, uint32_t id, const struct inlines *inlines)
{
	map_each (slot, &inlines->functions) {
		const struct inlined_function *function = slot->value;

		put_number(encoder, id);
		put_number(encoder, slot->key);
		put_string(encoder, function->name);
		put_string(encoder, function->file);
		put_number(encoder, function->line);
		end_entry(encoder, TAG_INLINED_FUNCTION);
	}
	map_each (slot, &inlines->chains) {
		const struct inline_chain *chain = slot->value;

		put_number(encoder, id);
		put_number(encoder, slot->key);
		put_number(encoder, chain->count);
		for (size_t i = 0; i < chain->count; i++)
			put_number(encoder, chain->keys[i]);
		end_entry(encoder, TAG_INLINE_CHAIN);
	}
}

static void encode_jit_process(struct encoder *encoder, uint32_t id, const struct jit_process *jit)
{
	const uint64_t numbers[] = {
		id,        jit->lacks_names, jit->pid,           jit->own_pid,     jit->user,
		jit->born, jit->born_tick,   jit->folder_device, jit->folder_inode};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		put_number(encoder, numbers[i]);
	put_string(encoder, jit->boot_id);
	put_string(encoder, jit->runtime);
	end_entry(encoder, TAG_JIT_PROCESS);
}

/* A note without a path only brings more symbols for an object that was described earlier. */
void encode_objects(struct encoder *encoder, struct meta *meta)
{
	map_each (slot, &meta->objects) {
		struct object_note *object = slot->value;

		if (*object->path)
			encode_object(encoder, slot->key, object);
		symtab_settle(&object->symbols);
		array_each (symbol, &object->symbols.symbols) {
			put_number(encoder, slot->key);
			put_symbol(encoder, symbol);
			end_entry(encoder, TAG_OBJECT_SYMBOL);
		}
		encode_nameless(encoder, slot->key, &object->nameless);
		encode_inlines(encoder, slot->key, &object->inlines);
		if (object->jit.pid)
			encode_jit_process(encoder, slot->key, &object->jit);
		if (object->retired_at) {
			put_number(encoder, slot->key);
			put_number(encoder, object->retired_at);
			end_entry(encoder, TAG_OBJECT_RETIRED);
		}
	}
}

bool decode_object(struct meta *meta, struct cursor *in)
{
	uint32_t id = cursor_varint_up_to(in, MAX_OBJECT_ID);
	const char *path = cursor_string(in), *build_id = cursor_string(in);
	uint32_t count = cursor_varint_up_to(in, MAX_OBJECT_SEGMENTS);

	if (in->failed)
		return true;
	struct object_note *object = meta_set_object(meta, id, path, build_id);

	if (!object)
		return false;
	object->segment_count = count;
	for (uint32_t i = 0; i < count; i++) {
		object->segments[i].offset = cursor_varint(in);
		object->segments[i].size = cursor_varint(in);
		object->segments[i].address = cursor_varint(in);
	}
	return true;
}

static struct object_note *get_object(struct meta *meta, struct cursor *in)
{
	return meta_object(meta, cursor_varint_up_to(in, MAX_OBJECT_ID));
}

bool decode_nameless(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);
	struct symbol function = {.start = cursor_varint(in), .is_code = true};

	function.size = cursor_varint(in);
	return object && (in->failed || symtab_add(&object->nameless, &function));
}

bool decode_inlined_function(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);
	uint64_t key = cursor_varint(in);
	struct inlined_function function = {cursor_string(in)};

	function.file = cursor_string(in);
	function.line = get_u32(in);
	return object && (in->failed || inlines_add_function(&object->inlines, key, &function));
}

bool decode_inline_chain(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);
	uint64_t address = cursor_varint(in), keys[MOST_INLINED];
	size_t count = cursor_varint_up_to(in, MOST_INLINED);

	for (size_t i = 0; i < count; i++)
		keys[i] = cursor_varint(in);
	return object && (in->failed || inlines_add_chain(&object->inlines, address, keys, count));
}

bool decode_jit_process(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);
	struct jit_process jit = {.lacks_names = cursor_varint_up_to(in, 1)};

	jit.pid = get_u32(in);
	jit.own_pid = get_u32(in);
	jit.user = get_u32(in);
	jit.born = cursor_varint(in);
	jit.born_tick = cursor_varint(in);
	jit.folder_device = cursor_varint(in);
	jit.folder_inode = cursor_varint(in);
	snprintf(jit.boot_id, sizeof(jit.boot_id), "%s", cursor_string(in));
	snprintf(jit.runtime, sizeof(jit.runtime), "%s", cursor_string(in));
	if (object && !in->failed)
		object->jit = jit;
	return object;
}

bool decode_object_symbol(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);

	return object && get_symbol(in, &object->symbols);
}

bool decode_object_retired(struct meta *meta, struct cursor *in)
{
	struct object_note *object = get_object(meta, in);

	if (object)
		object->retired_at = cursor_varint(in);
	return object;
}
