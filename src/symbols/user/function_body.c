#include "symbols/user/function_body.h"

#define MOST_PARTS 8
#define LARGEST_FUNCTION (4 << 20)
#define LONGEST_STACK_CHECK 8 /* instructions */
#define LONGEST_DISPATCH 32

struct step {
	struct instruction is;
	bool is_reached, is_target;
};

struct reading {
	struct code *code;
	struct extent parts[MOST_PARTS]; /* the function, then its cold parts */
	size_t part_count;
	ARRAY(struct step) steps; /* in order of address */
	bool has_unseen_paths;    /* through a jump table or an exception handler */
	bool out_of_memory;
};

static bool is_inside(const struct reading *reading, uint64_t address)
{
	for (size_t i = 0; i < reading->part_count; i++)
		if (extent_holds(reading->parts[i], address))
			return true;
	return false;
}

static bool is_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static void add_cold_part(struct reading *reading, const struct instruction *jump)
{
	struct code *code = reading->code;
	struct extent part;

	if (reading->part_count == MOST_PARTS || !code_function_at(code, jump->target, &part))
		return;
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, jump->target);

	if (symbol ? is_cold_part(symbol->name) : code_holds_frame(code, jump->address))
		reading->parts[reading->part_count++] = part;
}

static bool decode_part(struct reading *reading, struct extent part)
{
	struct step step = {0};
	uint64_t at = part.start;

	if (!part.size || part.size > LARGEST_FUNCTION)
		return false;
	for (; extent_holds(part, at); at += step.is.size) {
		if (!code_decode(reading->code, at, &step.is))
			return false;
		if (!array_add(&reading->steps, step)) {
			reading->out_of_memory = true;
			return false;
		}
		if (is_jump(&step.is) && step.is.target && !is_inside(reading, step.is.target))
			add_cold_part(reading, &step.is);
		if (step.is.flow == FLOW_CALL || (step.is.flow == FLOW_JUMP && !step.is.target))
			reading->has_unseen_paths = true;
	}
	return at == part.start + part.size;
}

static int by_address(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return COMPARE(a->is.address, b->is.address);
}

static struct step *step_at(const struct reading *reading, uint64_t address)
{
	struct step key = {.is.address = address};

	return reading->steps.count ? bsearch(&key, reading->steps.items, reading->steps.count,
					      sizeof(key), by_address)
				    : NULL;
}

static struct step *step_after(const struct reading *reading, const struct step *step)
{
	return step_at(reading, step->is.address + step->is.size);
}

/* False if a jump lands inside what we took for an instruction: then we misread the code. */
static bool mark_targets(struct reading *reading)
{
	array_each (step, &reading->steps) {
		if (!is_jump(&step->is) || !is_inside(reading, step->is.target))
			continue;
		struct step *target = step_at(reading, step->is.target);

		if (!target)
			return false;
		target->is_target = true;
	}
	return true;
}

/* Hand-written code may hold tables, and a probe on a byte that looks like a return ruins one. */
static void mark_reached(struct reading *reading)
{
	struct addresses pending = {0};
	bool ok = array_add(&pending, reading->parts[0].start);

	while (ok && pending.count) {
		struct step *step = step_at(reading, pending.items[--pending.count]);

		for (; ok && step && !step->is_reached; step = step_after(reading, step)) {
			step->is_reached = true;
			ok = !is_jump(&step->is) || array_add(&pending, step->is.target);
			if (step->is.flow >= FLOW_JUMP)
				break;
		}
	}
	reading->out_of_memory |= !ok;
	array_free(&pending);
}

static bool decode_all(struct reading *reading)
{
	for (size_t i = 0; i < reading->part_count; i++)
		if (!decode_part(reading, reading->parts[i]))
			return false;
	array_sort(&reading->steps, by_address);
	mark_reached(reading);
	return mark_targets(reading);
}

/* Whether the block at `address` ends by starting the function again. */
static bool restarts(const struct reading *reading, uint64_t address)
{
	const struct step *step = step_at(reading, address);

	while (step && step->is.flow <= FLOW_CALL)
		step = step_after(reading, step);
	return step && step->is.flow == FLOW_JUMP && step->is.target == reading->parts[0].start;
}

/* A Go function whose stack is too small grows it and starts again, so a call begins after that. */
static uint64_t skip_stack_check(const struct reading *reading)
{
	uint64_t entry = reading->parts[0].start;
	const struct step *step = step_at(reading, entry);

	for (int i = 0; step && i < LONGEST_STACK_CHECK; i++, step = step_after(reading, step)) {
		if (step->is.flow == FLOW_BRANCH && restarts(reading, step->is.target))
			entry = step->is.address + step->is.size;
		else if (step->is.flow != FLOW_NEXT)
			break;
	}
	return entry;
}

static uint64_t first_probeable(const struct reading *reading, uint64_t address)
{
	struct instruction instruction;

	if (!can_decode(reading->code->machine))
		return address;
	while (code_decode(reading->code, address, &instruction)) {
		if (!instruction.is_unprobeable)
			return address;
		const struct step *next = step_at(reading, address += instruction.size);

		if (!instruction.is_inert || !next || next->is_target)
			break;
	}
	return 0;
}

/* What last set the register of an indirect jump, if that is shortly before it; or else the jump.
 */
static const struct instruction *target_source(const struct reading *reading,
					       const struct step *jump)
{
	for (int i = 1; i <= LONGEST_DISPATCH && i <= jump - reading->steps.items; i++) {
		if (!jump->is.jump_register || jump[-i].is.flow == FLOW_CALL ||
		    jump[-i].is.flow >= FLOW_JUMP)
			break;
		if (jump[-i].is.result_register == jump->is.jump_register)
			return &jump[-i].is;
	}
	return &jump->is;
}

/* Only a switch computes its target. Go has no indirect tail calls. */
static bool is_dispatch(const struct reading *reading, const struct step *jump)
{
	return !jump->is.target &&
	       (reading->code->is_go || target_source(reading, jump)->adds_registers);
}

/* The table may hold functions, or labels of this one. */
static bool jumps_by_table(const struct reading *reading, const struct step *jump)
{
	return !jump->is.target && target_source(reading, jump)->is_indexed;
}

/* Compilers leave padding after a call that never returns. */
static bool runs_off_the_end(const struct reading *reading, const struct step *step)
{
	if (!step->is_reached || step->is.flow >= FLOW_JUMP || step_after(reading, step))
		return false;
	while (step > reading->steps.items && step->is.is_padding)
		step--;
	return step->is.flow != FLOW_CALL;
}

static void note_jump(struct reading *reading, const struct step *step, struct function_body *body)
{
	const struct instruction *jump = &step->is;
	uint64_t start = reading->parts[0].start;
	bool repeats_entry =
		jump->target == body->entry || (jump->target == start && !reading->code->is_go);

	if (repeats_entry && (jump->flow == FLOW_BRANCH || reading->code->is_go))
		body->loops_to_entry = true;
	else if ((is_inside(reading, jump->target) && !repeats_entry) ||
		 is_dispatch(reading, step) || code_holds_frame(reading->code, jump->address))
		return;
	else if (jump->flow == FLOW_BRANCH || jumps_by_table(reading, step) || jump->is_unprobeable)
		body->has_hidden_exit = true;
	else
		reading->out_of_memory |= !array_add(&body->tail_calls, jump->address);
}

static void find_exits(struct reading *reading, struct function_body *body)
{
	array_each (step, &reading->steps) {
		if (!step->is_reached && !reading->has_unseen_paths)
			continue;
		if (runs_off_the_end(reading, step) ||
		    (step->is.flow == FLOW_RETURN && step->is.is_unprobeable))
			body->has_hidden_exit = true;
		else if (step->is.flow == FLOW_RETURN)
			reading->out_of_memory |= !array_add(&body->returns, step->is.address);
		else if (is_jump(&step->is))
			note_jump(reading, step, body);
	}
}

/* For a function without a size, or one that holds more than code. */
static bool jumps_to_start(struct code *code, uint64_t start, uint64_t entry)
{
	uint64_t end = code_end_of_flow(code, start, start + LARGEST_FUNCTION);
	struct instruction is;

	for (uint64_t at = start; at < end && code_decode(code, at, &is); at += is.size)
		if (is_jump(&is) && is.target >= start && is.target <= entry)
			return true;
	return false;
}

bool function_body_read(struct code *code, struct extent function, struct function_body *body)
{
	struct reading reading = {.code = code, .parts = {function}, .part_count = 1};

	*body = (struct function_body){.is_understood = decode_all(&reading)};
	if (!body->is_understood)
		reading.steps.count = 0;
	body->entry = first_probeable(&reading,
				      code->is_go ? skip_stack_check(&reading) : function.start);
	if (body->entry)
		find_exits(&reading, body);
	if (body->entry && !body->is_understood && !code->is_go)
		body->loops_to_entry = jumps_to_start(code, function.start, body->entry);
	array_free(&reading.steps);
	return !reading.out_of_memory;
}

void function_body_free(struct function_body *body)
{
	array_free(&body->returns);
	array_free(&body->tail_calls);
}
