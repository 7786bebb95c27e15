/* Linkers lay their stubs out in many ways, but each jumps through a slot that a relocation names.
 */
#include "symbols/user/elf_private.h"

#include "base/buffer.h"
#include "symbols/user/demangle.h"
#include "symbols/user/imports.h"

#define X86_STUB 16
#define X86_SHORT_STUB 8
#define LONGEST_ARM64_STUB 24
#define ARM64_BTI_C 0xd503245f

struct stubs {
	struct elf_file *file;
	struct map imports;
	uint64_t got; /* what 32-bit x86 code has in %ebx */
	uint64_t address;
	struct bytes code;
};

static uint32_t word_at(const struct stubs *stubs, size_t at)
{
	return load_uint(stubs->code.data + at, 4, false);
}

/* These give the slot if a stub's jump is at `at`, and that stub's place in the section. */
static uint64_t x86_slot(const struct stubs *stubs, size_t at, struct elf_symbol *stub)
{
	const uint8_t *jump = (const uint8_t *)stubs->code.data + at;

	if (at + 6 > stubs->code.size || jump[0] != 0xff || (jump[1] != 0x25 && jump[1] != 0xa3))
		return 0;
	uint32_t operand = word_at(stubs, at + 2);

	stub->address = at % X86_SHORT_STUB ? at - at % X86_STUB : at;
	stub->size = X86_STUB;
	if (stubs->file->header.e_machine == EM_386)
		return jump[1] == 0x25 ? operand : (uint32_t)(stubs->got + operand);
	return stubs->address + at + 6 + sign_extend(operand, 4);
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static uint64_t arm64_slot(const struct stubs *stubs, size_t at, struct elf_symbol *stub)
{
	if (at % 4 || at + 8 > stubs->code.size)
		return 0;
	uint32_t adrp = word_at(stubs, at), ldr = word_at(stubs, at + 4);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	pages = (pages ^ 1U << 20) - (1U << 20);
	stub->address = at && word_at(stubs, at - 4) == ARM64_BTI_C ? at - 4 : at;
	stub->size = LONGEST_ARM64_STUB;
	return (((stubs->address + at) >> 12) + pages) * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static const char *stub_name(struct elf_file *file, const char *import)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	AUTO(free) char *plain = demangle_short(import);

	buffer_printf(&name, "%s@plt", plain ? plain : import);
	return name.failed ? NULL : intern(&file->names, buffer_bytes(&name));
}

static void add_stubs(const struct stubs *stubs)
{
	struct elf_file *file = stubs->file;
	bool is_arm64 = file->header.e_machine == EM_AARCH64;

	for (size_t at = 0; at < stubs->code.size; at++) {
		struct elf_symbol stub = {.version = "", .is_global = true};
		uint64_t slot = (is_arm64 ? arm64_slot : x86_slot)(stubs, at, &stub);
		const char *import = slot ? map_get(&stubs->imports, slot) : NULL;

		if (!import || !(stub.name = stub_name(file, import)))
			continue;
		stub.size = MIN(stub.size, stubs->code.size - stub.address);
		stub.address += stubs->address;
		(void)array_add(&file->unsized, stub);
	}
}

void elf_add_plt_stubs(struct elf_file *file)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	Elf *elf = file->main.elf;
	unsigned machine = file->header.e_machine;
	struct stubs stubs = {file};
	GElf_Shdr header;

	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return;
	if (gelf_getshdr(elf_find_section(elf, ".got.plt") ?: elf_find_section(elf, ".got"),
			 &header))
		stubs.got = header.sh_addr;
	imports_by_slot(file, &stubs.imports);
	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		Elf_Scn *section = elf_find_section(elf, sections[i]);
		const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

		if (!data || !data->d_buf || !gelf_getshdr(section, &header))
			continue;
		stubs.address = header.sh_addr;
		stubs.code = (struct bytes){data->d_buf, data->d_size};
		add_stubs(&stubs);
	}
	map_free(&stubs.imports);
}
