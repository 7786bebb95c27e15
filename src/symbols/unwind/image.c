#include "symbols/unwind/image.h"

#include "symbols/unwind/cfi.h"
#include "symbols/unwind/inferred.h"

struct image {
	struct code code;
	const struct machine *machine;
	struct intern rules;
	Dwarf *dwarf; /* for .debug_frame, which is all that Go has */
	bool tried_debug_frame;
};

struct image *image_new(struct elf_file *file, const struct machine *machine)
{
	const GElf_Ehdr *header = elf_file_header(file);

	if (header->e_machine != machine->elf_machine || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	struct image *image = calloc(1, sizeof(*image));

	if (image) {
		code_init(&image->code, file);
		image->machine = machine;
	}
	return image;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	code_free(&image->code);
	dwarf_end(image->dwarf);
	intern_free(&image->rules);
	free(image);
}

static Dwarf_CFI *debug_frame(struct image *image)
{
	Elf *elf = elf_file_elf(image->code.file);

	if (!image->tried_debug_frame &&
	    (elf_find_section(elf, ".debug_frame") || elf_find_section(elf, ".zdebug_frame")))
		image->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	image->tried_debug_frame = true;
	return image->dwarf ? dwarf_getcfi(image->dwarf) : NULL;
}

const struct rule *image_rule(struct image *image, uint64_t address, uint64_t *end)
{
	const struct rule *rule =
		cfi_rule(image->code.frames, image->machine, address, end, &image->rules);

	if (rule)
		return rule;
	rule = cfi_rule(debug_frame(image), image->machine, address, end, &image->rules);
	/* Go switches stacks without saying so in its rules, but each frame has a frame pointer. */
	if (image->code.is_go)
		return rule && rule->frame_address.offset > 8 ? NULL : rule;
	if (rule)
		return rule;
	*end = address + 1;
	return infer_rule(&image->code, address, &image->rules);
}
