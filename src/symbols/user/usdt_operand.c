#include "symbols/user/usdt_operand.h"

#include <ctype.h>

#define LONGEST_OPERAND 512
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

/* A sum of numbers and at most one symbol. */
struct expression {
	uint64_t value;
	bool has_symbol;
};

/* False if no symbol has the name, or if static ones in different places do. */
static bool find_symbol(struct elf_file *file, struct bytes name, uint64_t *address)
{
	struct elf_symbols symbols = elf_file_symbols(file);
	bool is_found = false;

	for (size_t i = 0; i < symbols.count; i++) {
		if (!bytes_equal(name, symbols.items[i].name))
			continue;
		if (is_found && *address != symbols.items[i].address)
			return false;
		*address = symbols.items[i].address;
		is_found = true;
	}
	return is_found;
}

/* "-8", "counter", "16+table", or nothing. */
static bool parse_expression(struct elf_file *file, const char *text, struct expression *out)
{
	*out = (struct expression){0};
	while (*text) {
		bool is_negative = *text == '-';
		uint64_t term = 0;
		char *end;

		text += is_negative || *text == '+';
		size_t length = strspn(text, SYMBOL_CHARACTERS);

		if (isdigit((uint8_t)*text)) {
			term = strtoull(text, &end, 0);
			if (end != text + length)
				return false;
		} else if (!length || is_negative || out->has_symbol ||
			   !(out->has_symbol =
				     find_symbol(file, (struct bytes){text, length}, &term))) {
			return false;
		}
		out->value += is_negative ? -term : term;
		text += length;
	}
	return true;
}

/* A symbol's address is a constant only in a file that is loaded where it was linked. */
static bool parse_constant(struct elf_file *file, const char *text, int64_t *value)
{
	struct expression sum;
	bool is_valid = parse_expression(file, text, &sum);

	*value = (int64_t)sum.value;
	return is_valid && (!sum.has_symbol || elf_file_header(file)->e_type == ET_EXEC);
}

static struct place constant_place(struct elf_file *file, const char *text)
{
	struct place place = {.kind = PLACE_CONSTANT};

	return *text && parse_constant(file, text, &place.offset) ? place : (struct place){0};
}

static struct place memory_place(struct elf_file *file, const char *base, const char *offset)
{
	struct place place = {base, PLACE_MEMORY};

	return base && parse_constant(file, offset, &place.offset) ? place : (struct place){0};
}

/* The kernel has one name for all widths of a register, and none for %ah and its like. */
static const char *x86_register(const char *text)
{
	static const char *const names[][4] = {
		{"ax", "rax", "eax", "al"},      {"bx", "rbx", "ebx", "bl"},
		{"cx", "rcx", "ecx", "cl"},      {"dx", "rdx", "edx", "dl"},
		{"si", "rsi", "esi", "sil"},     {"di", "rdi", "edi", "dil"},
		{"bp", "rbp", "ebp", "bpl"},     {"sp", "rsp", "esp", "spl"},
		{"r8", "r8d", "r8w", "r8b"},     {"r9", "r9d", "r9w", "r9b"},
		{"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
		{"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
		{"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
	};

	for (size_t i = 0; *text == '%' && i < COUNT_OF(names); i++)
		for (size_t width = 0; width < COUNT_OF(names[i]); width++)
			if (!strcmp(text + 1, names[i][width]))
				return names[i][0];
	return NULL;
}

/* The kernel finds a variable by its distance from the probe, as if both were offsets in the file.
 */
static struct place variable_place(struct elf_file *file, const struct usdt_note *note,
				   const char *text)
{
	struct expression sum;
	uint64_t offset;

	if (!parse_expression(file, text, &sum) || !sum.has_symbol ||
	    !elf_file_offset_of(file, note->address, &offset))
		return (struct place){0};
	return (struct place){NULL, PLACE_VARIABLE, (int64_t)(sum.value - note->address + offset)};
}

/* "%edi", "$5", "-8(%rbp)", "counter(%rip)" or "counter". The kernel cannot add an index. */
static struct place x86_place(struct elf_file *file, const struct usdt_note *note, char *text)
{
	char *base = strchr(text, '(');

	if (*text == '%')
		return (struct place){x86_register(text)};
	if (*text == '$')
		return constant_place(file, text + 1);
	if (base && ends_with(base, ")")) {
		base[strlen(base) - 1] = '\0';
		*base++ = '\0';
	}
	if (!base || !strcmp(base, "%rip"))
		return variable_place(file, note, text);
	return memory_place(file, x86_register(base), text);
}

static const char *arm64_register(const char *text)
{
	static const char *const names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
					    "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
					    "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
					    "x24", "x25", "x26", "x27", "x28", "x29", "x30"};

	for (size_t i = 0; (*text == 'x' || *text == 'w') && i < COUNT_OF(names); i++)
		if (!strcmp(text + 1, names[i] + 1))
			return names[i];
	return strcmp(text, "sp") ? NULL : "sp";
}

/* "x0", "5", "[x1]" or "[sp, 16]". A number may have a # before it. */
static struct place arm64_place(struct elf_file *file, char *text)
{
	if (!strcmp(text, "xzr") || !strcmp(text, "wzr"))
		return constant_place(file, "0");
	if (isalpha((uint8_t)*text))
		return (struct place){arm64_register(text)};
	if (*text != '[' || !ends_with(text, "]"))
		return constant_place(file, text + (*text == '#'));
	text[strlen(text) - 1] = '\0';

	char *offset = strchrnul(text, ',');

	if (*offset)
		*offset++ = '\0';
	offset += strspn(offset, " #");
	return isalpha((uint8_t)*offset) ? (struct place){0}
					 : memory_place(file, arm64_register(text + 1), offset);
}

/* "SIZE@PLACE". A negative size means a signed value, and an f after it a float. */
static struct value parse_operand(struct elf_file *file, const struct usdt_note *note, char *text)
{
	const GElf_Ehdr *header = elf_file_header(file);
	char *place = text;
	long size = header->e_ident[EI_CLASS] == ELFCLASS64 ? -8 : -4;

	if (strchr(text, '@')) {
		size = strtol(text, &place, 10);
		if (*place++ != '@' || size < -8 || !is_integer_size(labs(size)))
			return (struct value){0};
	}
	struct value value = {NULL, size < 0 ? VALUE_SIGNED : VALUE_UNSIGNED, labs(size)};

	if (header->e_machine == EM_X86_64 || header->e_machine == EM_386)
		value.place = x86_place(file, note, place);
	else if (header->e_machine == EM_AARCH64)
		value.place = arm64_place(file, place);
	return value;
}

/* Spaces divide operands, except within brackets. */
static size_t operand_length(const char *text)
{
	size_t length = 0;

	for (bool is_inside = false; text[length] && (is_inside || text[length] != ' '); length++)
		if (strchr("[]()", text[length]))
			is_inside = strchr("[(", text[length]);
	return length;
}

void usdt_read_operands(struct elf_file *file, const struct usdt_note *note,
			struct usdt_operands *operands)
{
	const char *at = note->operands;

	*operands = (struct usdt_operands){0};
	while (*(at += strspn(at, " ")) && operands->count < MOST_ARGUMENTS) {
		size_t length = operand_length(at);
		char text[LONGEST_OPERAND];

		bytes_copy(text, sizeof(text), (struct bytes){at, length});
		if (length < sizeof(text))
			operands->items[operands->count] = parse_operand(file, note, text);
		operands->count++;
		at += length;
	}
}
