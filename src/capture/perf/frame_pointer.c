#include "capture/perf/frame_pointer.h"

#include <sys/uio.h>

#include "base/util.h"

#define LONGEST_FUNCTION 16384
#define LONGEST_PROLOGUE 64
#define MOST_GUESSES 4
#define MOV_SP_TO_FP "\x48\x89\xe5"
#define PUSH_FP 0x55
/* A compiler may put an instruction or two between the push and the move. */
#define FURTHEST_PUSH 12

/* The index after the last such pair, or 0. */
static size_t find_prologue(const uint8_t *code, size_t size)
{
	for (size_t end = size; end > 3; end--) {
		size_t move = end - 3, reach = MIN(move, FURTHEST_PUSH);

		if (!memcmp(code + move, MOV_SP_TO_FP, 3) &&
		    memchr(code + move - reach, PUSH_FP, reach))
			return end;
	}
	return 0;
}

/* What `sub $N, %rsp` sets aside. Frames of earlier calls lie there, and would mislead a search. */
static uint32_t size_of_locals(const uint8_t *code, size_t size)
{
	for (size_t i = 0; i + 4 <= MIN(size, LONGEST_PROLOGUE); i++) {
		if (!memcmp(code + i, "\x48\x83\xec", 3))
			return code[i + 3];
		if (!memcmp(code + i, "\x48\x83\xc4\x80", 4))
			return 128;
		if (!memcmp(code + i, "\x48\x81\xec", 3) && i + 7 <= size)
			return load_uint((const char *)code + i + 3, 4, false);
	}
	return 0;
}

bool frame_pointer_guess(const struct machine *machine, pid_t thread,
			 const struct mappings *mappings, const struct thread_state *state,
			 struct frame_guess *guess)
{
	uint64_t pc = state->registers[machine_pc(machine)];
	const struct mapping *mapping = mappings_find(mappings, pc);
	uint8_t code[LONGEST_FUNCTION];

	if (machine != &machine_x86_64 || !mapping)
		return false;
	size_t size = MIN(pc - mapping->start, sizeof(code)), body;
	struct iovec to = {code, size}, from = {(void *)(uintptr_t)(pc - size), size};

	if (process_vm_readv(thread, &to, 1, &from, 1, 0) != (ssize_t)size ||
	    !(body = find_prologue(code, size)))
		return false;
	*guess = (struct frame_guess){*state, mappings,
				      state->registers[machine->sp] +
					      size_of_locals(code + body, size - body),
				      MOST_GUESSES};
	return true;
}

/* The frame pointer points just below a return address. */
bool frame_pointer_next(struct frame_guess *guess, uint64_t *value)
{
	uint64_t word;

	while (guess->left && stack_word(&guess->state, guess->next + sizeof(word), &word)) {
		*value = guess->next;
		guess->next += sizeof(word);
		if (mappings_find(guess->mappings, word)) {
			guess->left--;
			return true;
		}
	}
	return false;
}
