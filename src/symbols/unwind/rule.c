#include "symbols/unwind/rule.h"

#include <stdlib.h>

#include "config.h"

struct rule *rule_new(void)
{
	return calloc(1, sizeof(struct rule) + MAX_REGISTERS * sizeof(struct recipe));
}

const struct rule *rule_keep(const struct rule *rule, struct intern *pool)
{
	size_t size = sizeof(*rule) + rule->restore_count * sizeof(struct recipe);

	return (const void *)intern(pool, (struct bytes){(const char *)rule, size});
}

bool recipe_keep_operations(struct recipe *recipe, const struct operation *operations, size_t count,
			    struct intern *pool)
{
	struct bytes bytes = {(const char *)operations, count * sizeof(*operations)};

	recipe->operations = count ? (const void *)intern(pool, bytes) : NULL;
	recipe->operation_count = count;
	return !count || recipe->operations;
}

#if HAVE_ELF
#include <dwarf.h>

/* Compilers use expressions for signal frames, PLT entries and realigned stacks: all short. */
#define MAX_OPERANDS 16

struct operands {
	uint64_t values[MAX_OPERANDS];
	unsigned count;
};

static bool push(struct operands *operands, uint64_t value)
{
	if (operands->count == MAX_OPERANDS)
		return false;
	operands->values[operands->count++] = value;
	return true;
}

static bool pop(struct operands *operands, uint64_t *value)
{
	if (!operands->count)
		return false;
	*value = operands->values[--operands->count];
	return true;
}

static bool combine(struct operands *operands, unsigned atom)
{
	uint64_t left, right;

	if (!pop(operands, &right) || !pop(operands, &left))
		return false;
	switch (atom) {
	case DW_OP_plus:
		return push(operands, left + right);
	case DW_OP_minus:
		return push(operands, left - right);
	case DW_OP_mul:
		return push(operands, left * right);
	case DW_OP_and:
		return push(operands, left & right);
	case DW_OP_or:
		return push(operands, left | right);
	case DW_OP_shl:
		return push(operands, right < 64 ? left << right : 0);
	case DW_OP_ge:
		return push(operands, (int64_t)left >= (int64_t)right);
	default:
		return false;
	}
}

static bool apply(struct operands *operands, const struct operation *operation,
		  const struct thread_state *state, uint64_t frame_address)
{
	unsigned atom = operation->atom;
	uint64_t top;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(operands, atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(operands, operation->number);
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return push(operands, state->registers[atom - DW_OP_breg0] + operation->number);
	switch (atom) {
	case DW_OP_call_frame_cfa:
		return push(operands, frame_address);
	case DW_OP_plus_uconst:
		return pop(operands, &top) && push(operands, top + operation->number);
	case DW_OP_deref:
		return pop(operands, &top) && stack_word(state, top, &top) && push(operands, top);
	case DW_OP_drop:
		return pop(operands, &top);
	default:
		return combine(operands, atom);
	}
}

static bool evaluate(const struct recipe *recipe, const struct thread_state *state,
		     uint64_t frame_address, uint64_t *value)
{
	struct operands operands = {0};

	for (unsigned i = 0; i < recipe->operation_count; i++)
		if (!apply(&operands, &recipe->operations[i], state, frame_address))
			return false;
	return pop(&operands, value);
}
#else
static bool evaluate(const struct recipe *recipe, const struct thread_state *state,
		     uint64_t frame_address, uint64_t *value)
{
	return false;
}
#endif

bool recipe_follow(const struct recipe *recipe, const struct thread_state *state,
		   uint64_t frame_address, uint64_t *value)
{
	uint64_t address;

	switch (recipe->kind) {
	case RECIPE_SAVED:
		return stack_word(state, frame_address + recipe->offset, value);
	case RECIPE_REGISTER:
		*value = state->registers[recipe->base] + recipe->offset;
		return true;
	case RECIPE_EXPRESSION:
		return evaluate(recipe, state, frame_address, value);
	default:
		return evaluate(recipe, state, frame_address, &address) &&
		       stack_word(state, address, value);
	}
}
