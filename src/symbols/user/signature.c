#include "symbols/user/signature.h"

#include <dwarf.h>
#include <fnmatch.h>

#include "symbols/user/dwarf_type.h"

#define MOST_PARAMETERS 64

struct function {
	Dwarf_Die die, unit;
	uint64_t address;
	const struct elf_symbol *symbol; /* or NULL */
	const struct call_abi *abi;
	Dwarf_Die parameters[MOST_PARAMETERS];
	size_t count;
	Dwarf_Die go_result; /* the first; zeroed if none */
};

/* Hands out registers and stack slots, as the calling convention does. */
struct placer {
	const struct call_abi *abi;
	bool knows_structs;
	size_t integers, floats, stack_words;
	bool is_lost; /* an argument took places that we cannot tell */
};

static bool is_c_family(Dwarf_Die *unit)
{
	static const int languages[] = {DW_LANG_C89,
					DW_LANG_C,
					DW_LANG_C99,
					DW_LANG_C11,
					DW_LANG_C_plus_plus,
					DW_LANG_C_plus_plus_03,
					DW_LANG_C_plus_plus_11,
					DW_LANG_C_plus_plus_14};

	for (size_t i = 0; i < COUNT_OF(languages); i++)
		if (dwarf_srclang(unit) == languages[i])
			return true;
	return false;
}

static bool is_from_gcc(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));

	return producer && starts_with(producer, "GNU ");
}

/* Wrappers between Go's two conventions exist only where it has the one with registers. */
static bool go_uses_registers(struct elf_file *file)
{
	struct elf_symbols symbols = elf_file_symbols(file);

	for (size_t i = 0; i < symbols.count; i++)
		if (ends_with(symbols.items[i].name, ".abi0"))
			return true;
	return false;
}

const struct call_abi *function_abi(struct code *code, uint64_t function)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, function);
	Dwarf_Die unit;

	if (!code->is_go)
		return call_abi_of(code->machine);
	if (!symbol || ends_with(symbol->name, ".abi0"))
		return NULL;
	if (elf_file_unit_at(code->file, function, &unit) ? is_c_family(&unit)
							  : !strchr(symbol->name, '.'))
		return call_abi_of(code->machine);
	return go_uses_registers(code->file) ? call_abi_of_go(code->machine) : NULL;
}

static struct place place_integer(struct placer *placer)
{
	size_t registers = call_abi_register_count(placer->abi);

	return call_abi_place(placer->abi, placer->integers < registers
						   ? placer->integers++
						   : registers + placer->stack_words++);
}

/* The x86-64 rule: a small struct goes in registers if all of it fits, and else on the stack. */
static void place_struct(struct placer *placer, const struct type_shape *shape)
{
	size_t words = (shape->size + 7) / 8, integers = __builtin_popcount(shape->integer_words);

	if (words <= 2 && placer->integers + integers <= call_abi_register_count(placer->abi) &&
	    placer->floats + words - integers <= placer->abi->float_registers) {
		placer->integers += integers;
		placer->floats += words - integers;
	} else {
		placer->stack_words += words;
	}
}

static bool is_in_words(const struct type_shape *shape)
{
	return shape->class == TYPE_INTEGER || shape->class == TYPE_COUNTED_STRING;
}

/* Of a counted string, the place of one of its two words. */
static struct place place_next(struct placer *placer, const struct type_shape *shape)
{
	if (placer->is_lost)
		return (struct place){0};
	if (is_in_words(shape) && shape->size <= placer->abi->word_size)
		return place_integer(placer);
	if (shape->class == TYPE_FLOAT && placer->floats < placer->abi->float_registers)
		placer->floats++;
	else if (shape->class == TYPE_STRUCT && shape->is_plain && placer->knows_structs)
		place_struct(placer, shape);
	else
		placer->is_lost = true;
	return (struct place){0};
}

/* A result that does not fit in registers takes a hidden first argument, except on arm64. */
static void place_result(struct placer *placer, const struct type_shape *shape)
{
	if ((shape->class != TYPE_STRUCT && shape->class != TYPE_UNKNOWN) ||
	    placer->abi->machine == EM_AARCH64)
		return;
	if (placer->knows_structs && shape->size > 16)
		placer->integers++;
	else if (!placer->knows_structs || !shape->is_plain)
		placer->is_lost = true;
}

/* The location of a parameter at the function's first instruction. Returns its length. */
static size_t operations_at_entry(const struct function *function, Dwarf_Die *parameter,
				  Dwarf_Op **operations)
{
	Dwarf_Attribute attribute;
	size_t length;

	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, function->address, operations, &length, 1) != 1)
		return 0;
	return length;
}

/* The same, if it is a single operation. */
static const Dwarf_Op *location_at_entry(const struct function *function, Dwarf_Die *parameter)
{
	Dwarf_Op *operations;

	return operations_at_entry(function, parameter, &operations) == 1 ? operations : NULL;
}

static const struct machine_register *register_of(const struct function *function,
						  const Dwarf_Op *location)
{
	for (const struct machine_register *at = function->abi->arguments; location && at->name;
	     at++)
		if (location->atom == DW_OP_reg0 + at->dwarf_number)
			return at;
	return NULL;
}

/* A counted string comes in two pieces. Go leaves out one that it never uses, but passes it. */
static void place_pieces(const struct function *function, Dwarf_Die *parameter, struct value *value)
{
	const struct machine_register *words[2] = {0};
	Dwarf_Op *operations = NULL;
	size_t length = operations_at_entry(function, parameter, &operations), word = 0;

	for (size_t i = 0; i < length && word < COUNT_OF(words); i++) {
		if (operations[i].atom != DW_OP_piece)
			words[word] = register_of(function, &operations[i]);
		else if (operations[i].number == function->abi->word_size)
			word++;
		else
			return;
	}
	if (function->abi->goroutine && !words[0] && words[1] &&
	    words[1] > function->abi->arguments)
		words[0] = words[1] - 1;
	if (function->abi->goroutine && words[0] && !words[1] && word)
		words[1] = words[0] + 1;
	if (words[0] && words[1]) {
		value->place = (struct place){words[0]->name};
		value->length = (struct place){words[1]->name};
	}
}

static void place_by_location(const struct function *function, Dwarf_Die *parameter,
			      struct value *value)
{
	const struct machine_register *holder =
		register_of(function, location_at_entry(function, parameter));

	value->place = value->length = (struct place){0};
	if (value->kind == VALUE_COUNTED_STRING)
		place_pieces(function, parameter, value);
	else if (holder)
		value->place.base = holder->name;
}

/* Then every parameter has a home in the frame, which the prologue has yet to fill. */
static bool is_unoptimized(struct function *function)
{
	for (size_t i = 0; i < function->count; i++) {
		const Dwarf_Op *location = location_at_entry(function, &function->parameters[i]);

		if (!location || (location->atom != DW_OP_fbreg &&
				  (location->atom < DW_OP_breg0 || location->atom > DW_OP_breg31)))
			return false;
	}
	return function->count;
}

/*
 * A compiler may drop and split the arguments and result of a function whose callers it all knows.
 * gcc then renames it, except on i386; LLVM does not.
 */
static bool keeps_convention(struct function *function)
{
	const struct elf_symbol *symbol = function->symbol;

	if (!symbol ||
	    die_number(&function->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	if (!is_c_family(&function->unit))
		return dwarf_srclang(&function->unit) == DW_LANG_Rust &&
		       (symbol->is_global || is_unoptimized(function));
	if (strchr(symbol->name, '.'))
		return false;
	return symbol->is_global || is_unoptimized(function) ||
	       (is_from_gcc(&function->unit) && function->abi->machine != EM_386);
}

static void collect_parameters(struct function *function, Dwarf_Die *parent)
{
	die_each_child(child, parent)
	{
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_GNU_formal_parameter_pack && parent == &function->die)
			collect_parameters(function, &child);
		if (tag != DW_TAG_formal_parameter || function->count == MOST_PARAMETERS)
			continue;
		if (!die_has_flag(&child, DW_AT_variable_parameter))
			function->parameters[function->count++] = child;
		else if (!function->go_result.addr)
			function->go_result = child;
	}
}

/*
 * Whether the parameters are those of the source, all and in order. The out-of-line copy of an
 * inline function may lack some, and so may a constructor of a class with a virtual base.
 */
static bool lists_every_parameter(struct function *function)
{
	struct function origin = {0};
	Dwarf_Attribute attribute;
	Dwarf_Die declared;
	size_t matched = 0;

	if (!dwarf_formref_die(dwarf_attr(&function->die, DW_AT_abstract_origin, &attribute),
			       &origin.die))
		return true;
	collect_parameters(&origin, &origin.die);
	for (size_t i = 0; i < origin.count; i++) {
		const char *name = dwarf_diename(&origin.parameters[i]);

		if (matched < function->count &&
		    dwarf_formref_die(dwarf_attr(&function->parameters[matched],
						 DW_AT_abstract_origin, &attribute),
				      &declared) &&
		    declared.addr == origin.parameters[i].addr)
			matched++;
		else if (!name ||
			 (strcmp(name, "__in_chrg") != 0 && strcmp(name, "__vtt_parm") != 0))
			return false;
	}
	return matched == function->count;
}

static bool can_show(const struct function *function, const struct type_shape *shape,
		     const struct value *value)
{
	return value->name && value->place.base && is_in_words(shape) &&
	       shape->size <= function->abi->word_size &&
	       (shape->class != TYPE_COUNTED_STRING || value->length.base);
}

static void read_arguments(struct function *function, struct placer *placer,
			   struct signature *signature)
{
	/* LLVM's callers pass nothing for a parameter that the function never uses. */
	bool passes_unused = is_from_gcc(&function->unit);

	for (size_t i = 0; i < function->count && signature->count < MOST_ARGUMENTS; i++) {
		Dwarf_Die *parameter = &function->parameters[i];
		struct type_shape shape = type_shape_of(parameter);
		struct value value = {dwarf_diename(parameter), shape.kind, shape.size,
				      place_next(placer, &shape)};

		if (shape.class == TYPE_COUNTED_STRING)
			value.length = place_next(placer, &shape);
		if (!value.place.base ||
		    !(passes_unused || dwarf_hasattr(parameter, DW_AT_location)))
			place_by_location(function, parameter, &value);
		if (can_show(function, &shape, &value))
			signature->arguments[signature->count++] = value;
	}
}

bool passes_counted_strings(struct code *code, uint64_t function, const struct call_abi *abi)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, function);

	return (abi && abi->goroutine) ||
	       (symbol && (starts_with(symbol->name, "_R") ||
			   !fnmatch("_ZN*17h????????????????E*", symbol->name, 0)));
}

bool signature_read(struct code *code, uint64_t address, const struct call_abi *abi,
		    struct signature *signature)
{
	struct function function = {
		.address = address, .abi = abi, .symbol = elf_file_symbol_at(code->file, address)};

	*signature = (struct signature){0};
	if (!elf_file_function_at(code->file, address, &function.die) ||
	    !dwarf_diecu(&function.die, &function.unit, NULL, NULL) ||
	    dwarf_srclang(&function.unit) == DW_LANG_Mips_Assembler)
		return false;
	collect_parameters(&function, &function.die);

	bool is_conventional = !abi->goroutine && keeps_convention(&function);
	struct placer placer = {
		.abi = abi,
		.knows_structs = abi->machine == EM_X86_64 && is_c_family(&function.unit),
		.is_lost = !is_conventional || !lists_every_parameter(&function),
	};
	struct type_shape result =
		type_shape_of(function.go_result.addr ? &function.go_result : &function.die);

	place_result(&placer, &result);
	read_arguments(&function, &placer, signature);

	struct value value = {"", result.kind, result.size, {abi->result}, {abi->second_result}};

	if ((is_conventional || abi->goroutine) && can_show(&function, &result, &value))
		signature->result = value;
	return true;
}
