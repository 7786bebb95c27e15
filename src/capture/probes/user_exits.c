#include "capture/probes/user_exits.h"

#include "symbols/user/return_address.h"

#define ENTRIES_ONLY "only entries are recorded, since "
#define URETPROBE_IS_UNSAFE "a return probe could crash the program"

static bool uretprobe_is_safe(struct exit_chooser *chooser, uint64_t function)
{
	struct code *code = chooser->code;
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, function);

	/* Without a name, it may be the cold part of a function, with no return address on top. */
	if (function == elf_file_header(code->file)->e_entry || code_holds_frame(code, function) ||
	    (symbol && needs_its_return_address(symbol->name)))
		return false;
	if (!chooser->survives_seccomp)
		return false;
	if (is_self_contained(code, function))
		return true;
	if (!chooser->is_plain_program)
		chooser->is_plain_program = is_plain_c_program(code) ? ANSWER_YES : ANSWER_NO;
	return chooser->is_plain_program == ANSWER_YES;
}

/* The kernel does not promise which of two probes on one instruction fires first. */
static bool exits_at_entry(const struct function_body *body)
{
	return addresses_contain(&body->returns, body->entry) ||
	       addresses_contain(&body->tail_calls, body->entry);
}

static struct exit_choice without_uretprobe(const struct code *code,
					    const struct function_body *body)
{
	if (!can_decode(code->machine))
		return (struct exit_choice){EXITS_NONE, ENTRIES_ONLY
					    "this ktr cannot decode this machine's code, "
					    "and " URETPROBE_IS_UNSAFE};
	if (!body->is_understood)
		return (struct exit_choice){
			EXITS_NONE,
			ENTRIES_ONLY "its code could not be decoded, and " URETPROBE_IS_UNSAFE};
	if (exits_at_entry(body) || (!body->returns.count && !body->tail_calls.count))
		return (struct exit_choice){EXITS_NONE, ENTRIES_ONLY
					    "it has no way out to probe, and " URETPROBE_IS_UNSAFE};
	if (body->tail_calls.count)
		return (struct exit_choice){
			EXITS_BY_INSTRUCTION,
			"a call that ends by jumping to another function is timed up to that jump, "
			"and has no result, since " URETPROBE_IS_UNSAFE};
	return (struct exit_choice){
		EXITS_BY_INSTRUCTION,
		"a call that leaves by a conditional jump or a table is counted as "
		"incomplete, since " URETPROBE_IS_UNSAFE};
}

/*
 * Probes on the return instructions leave the stack alone and nest to any depth, so they come
 * first. A uretprobe also sees the end of a tail call.
 */
struct exit_choice choose_exits(struct exit_chooser *chooser, uint64_t function,
				const struct function_body *body)
{
	if (body->loops_to_entry)
		return (struct exit_choice){
			EXITS_NONE, "it loops back to its first instruction, so each pass is "
				    "recorded as an entry, and nothing is timed"};
	if (body->is_understood && !body->has_hidden_exit && !body->tail_calls.count) {
		if (!body->returns.count)
			return (struct exit_choice){EXITS_NONE, ENTRIES_ONLY "it never returns"};
		if (!exits_at_entry(body))
			return (struct exit_choice){EXITS_BY_INSTRUCTION};
	}
	if (uretprobe_is_safe(chooser, function))
		return (struct exit_choice){EXITS_BY_URETPROBE};
	return without_uretprobe(chooser->code, body);
}
