#include "symbols/user/code.h"

#include <dwarf.h>

/* A jump that goes farther ahead is taken for a tail call. */
#define LONGEST_SKIP 256

void code_init(struct code *code, struct elf_file *file)
{
	Elf *elf = elf_file_elf(file);

	*code = (struct code){
		.file = file,
		.machine = elf_file_header(file)->e_machine,
		.is_go = elf_find_section(elf, ".go.buildinfo") ||
			 elf_find_section(elf, ".gopclntab") ||
			 elf_find_section(elf, ".note.go.buildid"),
		.frames = dwarf_getcfi_elf(elf),
	};
}

void code_free(struct code *code)
{
	if (code->frames)
		dwarf_cfi_end(take(code->frames));
}

/* Takes as much as the segment has left, up to the size of the cache. */
static void fill_cache(struct code *code, uint64_t address)
{
	size_t size = sizeof(code->cache);

	while (size && !elf_file_read(code->file, address, code->cache, size))
		size = size > 2 * LONGEST_INSTRUCTION ? size / 2 : size - 1;
	code->cached = (struct extent){address, size};
}

struct bytes code_bytes(struct code *code, uint64_t address)
{
	if (!elf_file_is_code(code->file, address))
		return bytes_of("");
	if (!extent_holds(code->cached, address) ||
	    !extent_holds(code->cached, address + LONGEST_INSTRUCTION))
		fill_cache(code, address);

	size_t skipped = address - code->cached.start;

	return (struct bytes){code->cache + skipped, code->cached.size - skipped};
}

bool code_decode(struct code *code, uint64_t address, struct instruction *out)
{
	struct bytes bytes = code_bytes(code, address);

	return bytes.size && decode_instruction(code->machine, bytes, address, out);
}

/* 0 if the file has nothing there. */
static int64_t read_s32(const struct code *code, uint64_t address)
{
	bool big_endian = elf_file_header(code->file)->e_ident[EI_DATA] == ELFDATA2MSB;
	char bytes[4] = {0};

	elf_file_read(code->file, address, bytes, sizeof(bytes));
	return sign_extend(load_uint(bytes, 4, big_endian), 4);
}

/* The address of .eh_frame_hdr, if it has the layout that all linkers use; else 0. */
static uint64_t unwind_table(const struct code *code)
{
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4};
	uint8_t start[sizeof(usual)];
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf_file_elf(code->file), i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME &&
		    elf_file_read(code->file, segment.p_vaddr, start, sizeof(start)) &&
		    !memcmp(start, usual, sizeof(usual)))
			return segment.p_vaddr;
	return 0;
}

/* libdw gives the bounds of one row of an entry, but not those of the entry. */
bool code_unwind_entry_at(const struct code *code, uint64_t address, struct extent *function)
{
	uint64_t table = unwind_table(code), rows = table + 12;
	uint64_t low = 0, high = table ? (uint32_t)read_s32(code, table + 8) : 0;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (table + read_s32(code, rows + 8 * middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	uint64_t row = rows + 8 * (low - 1), entry = table + read_s32(code, row + 4);

	function->start = table + read_s32(code, row);
	function->size = (uint32_t)read_s32(code, entry + 12);
	return entry + 8 + read_s32(code, entry + 8) == function->start &&
	       extent_holds(*function, address);
}

bool code_function_at(struct code *code, uint64_t address, struct extent *function)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, address);

	if (!symbol)
		return code_unwind_entry_at(code, address, function);
	if (symbol->size || !code_unwind_entry_at(code, address, function) ||
	    function->start != address)
		*function = (struct extent){symbol->address, symbol->size};
	return symbol->kind != ELF_SYMBOL_DATA;
}

uint64_t code_end_of_flow(struct code *code, uint64_t start, uint64_t limit)
{
	struct instruction is;
	uint64_t at = start, farthest = start;

	while (at < limit && code_decode(code, at, &is)) {
		at += is.size;
		if (is.target < limit && (is.flow == FLOW_BRANCH ||
					  (is.flow == FLOW_JUMP && is.target <= at + LONGEST_SKIP)))
			farthest = MAX(farthest, is.target);
		if (is.flow >= FLOW_JUMP && at > farthest)
			break;
	}
	return MIN(at, limit);
}

/* From .eh_frame, or else .debug_frame. For the caller to free; NULL if neither has it. */
static Dwarf_Frame *frame_at(struct code *code, uint64_t address)
{
	Dwarf_Frame *frame;

	if (code->frames && !dwarf_cfi_addrframe(code->frames, address, &frame))
		return frame;
	Dwarf_CFI *debug_frames = dwarf_getcfi(elf_file_dwarf(code->file));

	return debug_frames && !dwarf_cfi_addrframe(debug_frames, address, &frame) ? frame : NULL;
}

bool code_holds_frame(struct code *code, uint64_t address)
{
	/* The stack pointer's DWARF number, and what a call pushes. */
	unsigned stack = code->machine == EM_X86_64 ? 7 : code->machine == EM_386 ? 4 : 31;
	unsigned pushed = code->machine == EM_X86_64 ? 8 : code->machine == EM_386 ? 4 : 0;
	AUTO(free) Dwarf_Frame *frame = frame_at(code, address);
	Dwarf_Op *rule;
	size_t length;

	if (!frame || dwarf_frame_cfa(frame, &rule, &length) || !length)
		return false;
	return rule->atom != DW_OP_bregx || rule->number != stack || rule->number2 != pushed;
}

bool code_starts_instruction(struct code *code, uint64_t address)
{
	struct extent function;
	struct instruction instruction;

	if (!code_function_at(code, address, &function))
		return false;
	while (function.start < address && code_decode(code, function.start, &instruction))
		function.start += instruction.size;
	return function.start == address;
}
