/* The machine code of an ELF file: its instructions, and where its functions begin and end. */
#pragma once

#include "symbols/user/elf_file.h"
#include "symbols/user/instruction.h"

struct extent {
	uint64_t start;
	uint64_t size;
};

struct code {
	struct elf_file *file; /* borrowed */
	unsigned machine;
	bool is_go;
	Dwarf_CFI *frames;
	struct extent cached;
	char cache[4096];
};

void code_init(struct code *code, struct elf_file *file);
void code_free(struct code *code);

/* At least an instruction's worth, if there is code there. They last until the next call. */
struct bytes code_bytes(struct code *code, uint64_t address);
/* False if the address holds no valid instruction, or this machine's cannot be decoded. */
bool code_decode(struct code *code, uint64_t address, struct instruction *out);
/* By its symbol or, in a stripped file, its unwind entry. The size is 0 if neither gives it. */
bool code_function_at(struct code *code, uint64_t address, struct extent *function);
bool code_unwind_entry_at(const struct code *code, uint64_t address, struct extent *function);
/* Where the code ends that control runs and branches through from `start`; `limit` at most. */
uint64_t code_end_of_flow(struct code *code, uint64_t start, uint64_t limit);
/* Whether the function has something on the stack there, so that a jump is no tail call. */
bool code_holds_frame(struct code *code, uint64_t address);
/* Whether decoding from the start of its function arrives at the address. */
bool code_starts_instruction(struct code *code, uint64_t address);

static inline bool extent_holds(struct extent extent, uint64_t address)
{
	return address - extent.start < extent.size;
}

/* A compiler moves a function's unlikely blocks to such a symbol, which is never called. */
static inline bool is_cold_part(const char *symbol)
{
	return ends_with(symbol, ".cold") || strstr(symbol, ".cold.");
}
