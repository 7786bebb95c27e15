#include "symbols/unwind/rule_codec.h"

enum {
	HAS_RECORD = 1,
	IS_OUTERMOST = 2,
	IS_SIGNAL = 4,
	IS_INFERRED = 8,
};

static void put_recipe(struct buffer *out, const struct recipe *recipe)
{
	buffer_put_varint(out, recipe->kind);
	buffer_put_varint(out, recipe->base);
	buffer_put_varint(out, recipe->target);
	buffer_put_varint(out, (uint32_t)recipe->offset);
	buffer_put_varint(out, recipe->operation_count);
	for (unsigned i = 0; i < recipe->operation_count; i++) {
		buffer_put_varint(out, recipe->operations[i].atom);
		buffer_put_varint(out, recipe->operations[i].number);
	}
}

void rule_encode(const struct rule *rule, struct buffer *out)
{
	buffer_put_varint(out, rule->has_record * HAS_RECORD | rule->is_outermost * IS_OUTERMOST |
				       rule->is_signal * IS_SIGNAL |
				       rule->is_inferred * IS_INFERRED);
	buffer_put_varint(out, (uint32_t)rule->record_offset);
	buffer_put_varint(out, rule->restore_count);
	put_recipe(out, &rule->frame_address);
	put_recipe(out, &rule->return_address);
	for (unsigned i = 0; i < rule->restore_count; i++)
		put_recipe(out, &rule->restores[i]);
}

static bool get_recipe(struct cursor *in, struct recipe *recipe, struct intern *pool)
{
	struct operation operations[UINT8_MAX];

	recipe->kind = cursor_varint_up_to(in, RECIPE_SAVED_AT_EXPRESSION);
	recipe->base = cursor_varint_up_to(in, MAX_REGISTERS - 1);
	recipe->target = cursor_varint_up_to(in, MAX_REGISTERS - 1);
	recipe->offset = (int32_t)cursor_varint_up_to(in, UINT32_MAX);

	size_t count = cursor_varint_up_to(in, UINT8_MAX);

	for (size_t i = 0; i < count; i++) {
		operations[i].atom = cursor_varint_up_to(in, UINT8_MAX);
		operations[i].number = cursor_varint(in);
	}
	return recipe_keep_operations(recipe, operations, count, pool);
}

const struct rule *rule_decode(struct cursor *in, struct intern *pool)
{
	AUTO(free) struct rule *rule = rule_new();
	uint64_t flags = cursor_varint(in);

	if (!rule)
		return NULL;
	rule->has_record = flags & HAS_RECORD;
	rule->is_outermost = flags & IS_OUTERMOST;
	rule->is_signal = flags & IS_SIGNAL;
	rule->is_inferred = flags & IS_INFERRED;
	rule->record_offset = (int32_t)cursor_varint_up_to(in, UINT32_MAX);
	rule->restore_count = cursor_varint_up_to(in, MAX_REGISTERS);

	bool ok = get_recipe(in, &rule->frame_address, pool) &&
		  get_recipe(in, &rule->return_address, pool);

	for (unsigned i = 0; ok && i < rule->restore_count; i++)
		ok = get_recipe(in, &rule->restores[i], pool);
	return ok && !in->failed ? rule_keep(rule, pool) : NULL;
}
