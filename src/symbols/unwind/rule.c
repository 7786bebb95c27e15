#include "symbols/unwind/rule.h"

#include "config.h"

#if HAVE_ELF
#include <dwarf.h>
#include <elfutils/libdw.h>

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

static bool apply(struct operands *operands, const Dwarf_Op *operation,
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
	const Dwarf_Op *operations = recipe->operations;
	struct operands operands = {0};

	for (unsigned i = 0; i < recipe->operation_count; i++)
		if (!apply(&operands, &operations[i], state, frame_address))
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
