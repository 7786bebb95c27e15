#include "capture/probes/needed_places.h"

#include "base/patterns.h"
#include "symbols/user/function_body.h"
#include "symbols/user/imports.h"

/* The registers that a call keeps on x86-64, each with `mov %rdi,REG` and `pop REG`. */
static const struct {
	const char *name, *move, *pop;
} kept_registers[] = {
	{"bx", "\x48\x89\xfb", "\x5b"},      {"bp", "\x48\x89\xfd", "\x5d"},
	{"r12", "\x49\x89\xfc", "\x41\x5c"}, {"r13", "\x49\x89\xfd", "\x41\x5d"},
	{"r14", "\x49\x89\xfe", "\x41\x5e"}, {"r15", "\x49\x89\xff", "\x41\x5f"},
};

#define LARGEST_GUESS 65536
#define POP_FIRST_ARGUMENT "\x5f"

struct finder {
	struct code code;
	struct buffer *answer;
	struct addresses functions; /* their starts; it grows by those that they jump to */
	bool out_of_memory;
};

const char *kept_register_name(uint64_t detail)
{
	return detail < COUNT_OF(kept_registers) ? kept_registers[detail].name : "";
}

static void add_place(struct finder *finder, uint64_t address, uint64_t detail)
{
	uint64_t offset;

	if (!elf_file_offset_of(finder->code.file, address, &offset))
		return;
	buffer_put_varint(finder->answer, offset);
	buffer_put_varint(finder->answer, detail);
}

static void add_function(struct finder *finder, uint64_t start)
{
	if (!addresses_contain(&finder->functions, start))
		finder->out_of_memory |= !array_add(&finder->functions, start);
}

/* Such a function runs too often to probe, and is mostly chosen at load time. */
static bool returns_first_argument(struct elf_file *file, const struct instruction *jump)
{
	static const char *const names[] = {"memset*", "memcpy*", "memmove*", NULL};
	const struct elf_symbol *symbol =
		jump->target ? elf_file_name_at(file, jump->target) : NULL;
	const char *name = symbol       ? symbol->name
			   : jump->slot ? import_at_slot(file, jump->slot)
					: NULL;

	return name && matches_any(name, names);
}

/* A stripped musl has neither symbols nor unwind tables for what malloc() jumps to. */
static struct extent function_at(struct code *code, uint64_t address)
{
	struct extent function;

	if (code_function_at(code, address, &function) && function.size)
		return function;
	return (struct extent){address,
			       code_end_of_flow(code, address, address + LARGEST_GUESS) - address};
}

/* No uretprobe will do, since an exception that passes one ends the program. */
static void add_returns(struct finder *finder, struct extent function,
			const struct function_body *body)
{
	struct code *code = &finder->code;
	struct instruction is;

	array_each (address, &body->returns)
		add_place(finder, *address, 0);
	for (uint64_t at = function.start; extent_holds(function, at) && code_decode(code, at, &is);
	     at += is.size) {
		if ((is.flow != FLOW_JUMP && is.flow != FLOW_BRANCH) ||
		    extent_holds(function, is.target))
			continue;
		if (!returns_first_argument(code->file, &is)) {
			if (is.target)
				add_function(finder, function_at(code, is.target).start);
		} else if (addresses_contain(&body->tail_calls, at)) {
			add_place(finder, at, RESULT_IS_FIRST_ARGUMENT);
		}
	}
}

static bool is_spelt(const struct code *code, const struct instruction *is, const char *spelling)
{
	char bytes[LONGEST_INSTRUCTION];

	return is->size == strlen(spelling) &&
	       elf_file_read(code->file, is->address, bytes, is->size) &&
	       !memcmp(bytes, spelling, is->size);
}

/* Which of `kept_registers` gets the first argument before anything branches, or their count. */
static size_t find_keeper(struct code *code, struct extent function, struct instruction *is)
{
	struct instruction pop;

	if (code->machine != EM_X86_64 ||
	    !decode_instruction(EM_X86_64, bytes_of(POP_FIRST_ARGUMENT), 0, &pop))
		return COUNT_OF(kept_registers);
	for (uint64_t at = function.start;
	     extent_holds(function, at) && code_decode(code, at, is) && is->flow == FLOW_NEXT &&
	     is->result_register != pop.result_register;
	     at += is->size)
		for (size_t i = 0; i < COUNT_OF(kept_registers); i++)
			if (is_spelt(code, is, kept_registers[i].move))
				return i;
	return COUNT_OF(kept_registers);
}

/* A probe cannot remember an argument, but the function's own register may, up to its pop. */
static void add_stored(struct finder *finder, struct extent function)
{
	struct code *code = &finder->code;
	struct instruction move, is;
	size_t keeper = find_keeper(code, function, &move), before = finder->answer->size;

	if (keeper == COUNT_OF(kept_registers))
		return;
	for (uint64_t at = move.address + move.size;
	     extent_holds(function, at) && code_decode(code, at, &is); at += is.size) {
		if (is_spelt(code, &is, kept_registers[keeper].pop)) {
			add_place(finder, at, keeper);
		} else if (is.result_register == move.result_register) {
			finder->answer->size = before;
			return;
		}
	}
}

static void add_places(struct finder *finder, enum needed_place kind, uint64_t start)
{
	CLEANUP(function_body_free) struct function_body body = {0};
	struct extent function = function_at(&finder->code, start);

	if (function.start != start)
		function = (struct extent){start};
	finder->out_of_memory |= !function_body_read(&finder->code, function, &body);
	if (kind == NEEDED_ENTRY && body.entry)
		add_place(finder, body.entry, 0);
	else if (kind == NEEDED_RETURN && body.is_understood)
		add_returns(finder, function, &body);
	else if (kind == NEEDED_STORED && body.is_understood)
		add_stored(finder, function);
}

/* `names` are separated by '|', and end at '&'. */
static bool is_among(const char *name, const char *names)
{
	size_t length = strlen(name);

	for (const char *at = names;; at++) {
		if (!strncmp(at, name, length) && strchr("|&", at[length]))
			return true;
		at += strcspn(at, "|&");
		if (*at != '|')
			return false;
	}
}

static void find_functions(struct finder *finder, const char *names)
{
	struct elf_symbols symbols = elf_file_symbols(finder->code.file);
	const char *condition = strchr(names, '&');
	bool is_met = !condition;

	for (size_t i = 0; i < symbols.count; i++) {
		const struct elf_symbol *symbol = &symbols.items[i];

		if (symbol->kind != ELF_SYMBOL_FUNCTION || symbol->is_thumb)
			continue;
		is_met = is_met || is_among(symbol->name, condition + 1);
		if (is_among(symbol->name, names))
			add_function(finder, symbol->address);
	}
	if (!is_met)
		finder->functions.count = 0;
}

int find_needed_places(struct elf_file *file, struct bytes question, struct buffer *answer,
		       struct error *err)
{
	struct finder finder = {.answer = answer};

	code_init(&finder.code, file);
	find_functions(&finder, question.data + 1);
	/* Entries without their returns would give wrong sums. */
	bool is_blind = finder.functions.count && !can_decode(finder.code.machine);

	for (size_t i = 0; !is_blind && i < finder.functions.count; i++)
		add_places(&finder, *question.data - '0', finder.functions.items[i]);
	code_free(&finder.code);
	array_free(&finder.functions);
	if (is_blind)
		return fail(err, "this ktr cannot find the returns in its code");
	return finder.out_of_memory ? fail_memory(err) : 0;
}
