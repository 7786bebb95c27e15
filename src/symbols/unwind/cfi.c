#include "symbols/unwind/cfi.h"

#include <dwarf.h>

#include "base/util.h"

enum finding {
	FOUND,
	UNCHANGED,
	UNDEFINED,
	UNUSABLE,
};

static bool fits_offset(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool from_register(struct recipe *recipe, uint64_t base, uint64_t offset)
{
	recipe->kind = RECIPE_REGISTER;
	recipe->base = base;
	recipe->offset = offset;
	return base < MAX_REGISTERS && fits_offset(offset);
}

static bool from_expression(struct recipe *recipe, enum recipe_kind kind,
			    const Dwarf_Op *operations, size_t count, struct intern *rules)
{
	struct operation plain[UINT8_MAX];

	if (count > COUNT_OF(plain))
		return false;
	for (size_t i = 0; i < count; i++)
		plain[i] = (struct operation){operations[i].atom, operations[i].number};
	recipe->kind = kind;
	return recipe_keep_operations(recipe, plain, count, rules);
}

static bool find_frame_address(Dwarf_Frame *frame, struct recipe *recipe, struct intern *rules)
{
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_cfa(frame, &operations, &count) || !count)
		return false;
	if (count == 1 && operations->atom == DW_OP_bregx)
		return from_register(recipe, operations->number, operations->number2);
	return from_expression(recipe, RECIPE_EXPRESSION, operations, count, rules);
}

/* libdw spells out the simple rules in the caller's memory, and keeps real expressions itself. */
static enum finding find_register(Dwarf_Frame *frame, unsigned number, struct recipe *recipe,
				  struct intern *rules)
{
	Dwarf_Op simple[3], *operations;
	size_t count;
	bool ok;

	*recipe = (struct recipe){.target = number};
	if (dwarf_frame_register(frame, number, simple, &operations, &count))
		return UNUSABLE;
	if (!count)
		return operations ? UNDEFINED : UNCHANGED;
	bool is_value = operations[count - 1].atom == DW_OP_stack_value;

	if (operations != simple) {
		ok = from_expression(recipe,
				     is_value ? RECIPE_EXPRESSION : RECIPE_SAVED_AT_EXPRESSION,
				     operations, count - is_value, rules);
	} else if (simple[0].atom == DW_OP_regx) {
		ok = from_register(recipe, simple[0].number, 0);
	} else {
		uint64_t offset = count > 1 ? simple[1].number : 0;

		recipe->kind = RECIPE_SAVED;
		recipe->offset = offset;
		ok = !is_value && fits_offset(offset);
	}
	return ok ? FOUND : UNUSABLE;
}

static void find_record(struct rule *rule, const struct machine *machine)
{
	const struct recipe *frame = &rule->frame_address, *link = &rule->return_address;

	if (machine->call_pushes && (frame->kind != RECIPE_REGISTER || frame->base != machine->fp))
		return;
	for (unsigned i = 0; i < rule->restore_count; i++) {
		const struct recipe *saved = &rule->restores[i];

		if (saved->target == machine->fp && saved->kind == RECIPE_SAVED &&
		    link->kind == RECIPE_SAVED && link->offset == saved->offset + 8LL) {
			rule->has_record = true;
			rule->record_offset = saved->offset;
		}
	}
}

static bool fill(struct rule *rule, Dwarf_Frame *frame, const struct machine *machine,
		 struct intern *rules)
{
	int link = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);

	if (link < 0 || link >= MAX_REGISTERS ||
	    !find_frame_address(frame, &rule->frame_address, rules))
		return false;
	enum finding finding = find_register(frame, link, &rule->return_address, rules);

	if (finding == UNCHANGED)
		from_register(&rule->return_address, link, 0);
	rule->is_outermost = finding == UNDEFINED;
	for (unsigned number = 0; number < machine_pc(machine); number++)
		if (number != machine->sp &&
		    find_register(frame, number, &rule->restores[rule->restore_count], rules) ==
			    FOUND)
			rule->restore_count++;
	find_record(rule, machine);
	return finding != UNUSABLE;
}

const struct rule *cfi_rule(Dwarf_CFI *cfi, const struct machine *machine, uint64_t address,
			    uint64_t *end, struct intern *rules)
{
	AUTO(free) Dwarf_Frame *frame = NULL;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return NULL;
	AUTO(free) struct rule *rule = rule_new();

	/* Its start is of no use: libdw has it wrong after DW_CFA_restore_state. */
	dwarf_frame_info(frame, NULL, end, NULL);
	return rule && fill(rule, frame, machine, rules) ? rule_keep(rule, rules) : NULL;
}
