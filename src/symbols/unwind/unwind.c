#include "symbols/unwind/unwind.h"

#define RECORD_SIZE 16 /* the caller's frame pointer, then the return address */

struct walk {
	const struct machine *machine;
	const struct address_space *space;
	struct thread_state *state;
	struct user_stack *stack;
	/* A frame record does not say where its frame ends, unless calls push. */
	bool sp_is_unknown;
};

/* Adds a frame. NULL if it is not code, or one too many. */
static const struct place *enter(const struct address_space *space, struct user_stack *stack,
				 uint64_t pc, bool is_return)
{
	if (stack->depth == MAX_USER_FRAMES)
		return NULL;
	const struct place *place = space->locate(space->context, pc - is_return);

	/* A signal handler returns to the start of a trampoline, which never called it. */
	if (place && is_return && place->rule && place->rule->is_signal)
		place = space->locate(space->context, pc);
	if (place || !stack->depth) {
		stack->addresses[stack->depth] = place ? place->address : pc;
		stack->objects[stack->depth++] = place ? place->object : 0;
	}
	return place;
}

static bool find_frame_address(const struct walk *walk, const struct rule *rule, uint64_t *address)
{
	if (!walk->sp_is_unknown)
		return recipe_follow(&rule->frame_address, walk->state, 0, address);
	*address = walk->state->registers[walk->machine->fp] - rule->record_offset;
	return rule->has_record;
}

/* The steps leave the registers alone when they fail. */
static bool step_by_rule(struct walk *walk, const struct rule *rule)
{
	const struct machine *machine = walk->machine;
	uint64_t *registers = walk->state->registers, restored[MAX_REGISTERS], frame_address, pc;

	if (!find_frame_address(walk, rule, &frame_address) ||
	    !recipe_follow(&rule->return_address, walk->state, frame_address, &pc))
		return false;
	pc &= machine->code_mask;
	if (rule->is_inferred && !walk->space->locate(walk->space->context, pc - 1))
		return false;
	if (!rule->is_signal &&
	    (frame_address < registers[machine->sp] ||
	     (frame_address == registers[machine->sp] && pc == registers[machine_pc(machine)])))
		return false;
	/* In an epilogue, a slot that was already popped lies outside the copy. */
	for (unsigned i = 0; i < rule->restore_count; i++)
		if (!recipe_follow(&rule->restores[i], walk->state, frame_address, &restored[i]))
			restored[i] = registers[rule->restores[i].target];
	for (unsigned i = 0; i < rule->restore_count; i++)
		registers[rule->restores[i].target] = restored[i];
	registers[machine->sp] = frame_address;
	registers[machine_pc(machine)] = pc;
	walk->sp_is_unknown = false;
	return true;
}

static bool step_by_record(struct walk *walk)
{
	const struct machine *machine = walk->machine;
	uint64_t *registers = walk->state->registers, record = registers[machine->fp], next, pc;

	if (record < registers[machine->sp] || !stack_word(walk->state, record, &next) ||
	    !stack_word(walk->state, record + 8, &pc))
		return false;
	registers[machine->fp] = next;
	registers[machine->sp] = record + RECORD_SIZE;
	registers[machine_pc(machine)] = pc & machine->code_mask;
	walk->sp_is_unknown = !machine->call_pushes;
	return true;
}

/* An interpreter's hand-made code may defeat inference, and keep a frame pointer. */
static bool step(struct walk *walk, const struct rule *rule)
{
	if (rule && step_by_rule(walk, rule))
		return true;
	return (!rule || rule->is_inferred) && step_by_record(walk);
}

/*
 * Retraces the kernel's walk from the first frame record. Gives the index in the chain of the
 * return address in `wanted`, or 0 if the walk did not come by there.
 */
static size_t index_in_chain(const struct walk *walk, uint64_t record, uint64_t wanted,
			     struct chain chain)
{
	for (size_t index = 1; index < chain.count; index++) {
		uint64_t link;

		if (record == wanted)
			return index;
		if (!stack_word(walk->state, record + 8, &link) ||
		    (link ^ chain.addresses[index]) & walk->machine->code_mask ||
		    !stack_word(walk->state, record, &record))
			break;
	}
	return 0;
}

/* Past a function without a frame record, the chain would skip its caller and look plausible. */
static bool finish_by_chain(const struct walk *walk, const struct place *place,
			    uint64_t first_record, struct chain chain)
{
	uint64_t record = walk->state->registers[walk->machine->fp];
	size_t index = index_in_chain(walk, first_record, record, chain);

	if (!index)
		return false;
	while (place && index < chain.count && (!place->rule || place->rule->has_record))
		place = enter(walk->space, walk->stack,
			      chain.addresses[index++] & walk->machine->code_mask, true);
	return place && place->rule && place->rule->is_outermost;
}

/* True if it reaches the outermost frame. */
static bool walk_frames(struct walk *walk, struct chain chain)
{
	const uint64_t *pc = &walk->state->registers[machine_pc(walk->machine)];
	const uint64_t *fp = &walk->state->registers[walk->machine->fp];
	uint64_t first_record = *fp;

	for (bool is_return = false;;) {
		const struct place *place = enter(walk->space, walk->stack, *pc, is_return);

		if (!place)
			return false;
		const struct rule *rule = place->rule;

		if (rule ? rule->is_outermost : is_return && !*fp)
			return true;
		if (!step(walk, rule))
			return finish_by_chain(walk, place, first_record, chain);
		if (!*pc)
			return true;
		is_return = !rule || !rule->is_signal;
	}
}

void unwind_by_rules(const struct machine *machine, const struct address_space *space,
		     struct thread_state *state, struct chain chain, struct user_stack *stack)
{
	struct walk walk = {.machine = machine, .space = space, .state = state, .stack = stack};

	stack->depth = 0;
	stack->is_cut = !walk_frames(&walk, chain);
}

void unwind_by_chain(const struct address_space *space, struct chain chain,
		     struct user_stack *stack)
{
	stack->depth = 0;
	stack->is_cut = false;
	for (size_t i = 0; i < chain.count && chain.addresses[i] && !stack->is_cut; i++)
		stack->is_cut = !enter(space, stack, chain.addresses[i], i > 0);
}
