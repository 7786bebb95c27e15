#include "symbols/unwind/image.h"

#include "config.h"

#if HAVE_ELF
#include <gelf.h>
#include <stdio.h>

#include "base/util.h"
#include "symbols/unwind/cfi.h"
#include "symbols/user/elf_file.h"

struct image {
	struct image_layout layout;
	Elf *elf;
	const struct machine *machine;
	struct intern rules;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf; /* for .debug_frame, which is all that Go has */
	bool is_go;
	bool tried_eh_frame, tried_debug_frame;
};

static bool read_segments(Elf *elf, struct image_layout *layout)
{
	uint64_t writable = UINT64_MAX, protected_end = 0;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		struct code_segment segment = {header.p_offset, header.p_filesz, header.p_vaddr};

		if (header.p_type == PT_GNU_RELRO)
			protected_end = header.p_vaddr + header.p_memsz;
		if (header.p_type != PT_LOAD)
			continue;
		if (header.p_flags & PF_W)
			writable = MIN(writable, header.p_vaddr);
		if (header.p_flags & PF_X && !array_add(&layout->code, segment))
			return false;
	}
	layout->variables = MAX(writable, protected_end);
	return true;
}

static void read_build_id(Elf *elf, struct image_layout *layout)
{
	struct bytes id = elf_build_id(elf);

	for (size_t i = 0; i < id.size && i < sizeof(layout->build_id) / 2; i++)
		snprintf(layout->build_id + 2 * i, 3, "%02x", (uint8_t)id.data[i]);
}

struct image *image_open(int fd, const struct machine *machine)
{
	struct image *image = calloc(1, sizeof(*image));
	GElf_Ehdr header;

	if (!image)
		return NULL;
	elf_version(EV_CURRENT);
	image->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!image->elf || !gelf_getehdr(image->elf, &header) ||
	    !read_segments(image->elf, &image->layout)) {
		image_close(image);
		return NULL;
	}
	read_build_id(image->elf, &image->layout);
	image->is_go = elf_find_section(image->elf, ".note.go.buildid");
	if (machine && header.e_machine == machine->elf_machine &&
	    header.e_ident[EI_CLASS] == ELFCLASS64)
		image->machine = machine;
	return image;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	if (image->eh_frame)
		dwarf_cfi_end(image->eh_frame);
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	intern_free(&image->rules);
	array_free(&image->layout.code);
	free(image);
}

const struct image_layout *image_layout(const struct image *image)
{
	return &image->layout;
}

static Dwarf_CFI *eh_frame(struct image *image)
{
	if (!image->tried_eh_frame)
		image->eh_frame = dwarf_getcfi_elf(image->elf);
	image->tried_eh_frame = true;
	return image->eh_frame;
}

static Dwarf_CFI *debug_frame(struct image *image)
{
	if (!image->tried_debug_frame && (elf_find_section(image->elf, ".debug_frame") ||
					  elf_find_section(image->elf, ".zdebug_frame")))
		image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	image->tried_debug_frame = true;
	return image->dwarf ? dwarf_getcfi(image->dwarf) : NULL;
}

const struct rule *image_rule(struct image *image, uint64_t address)
{
	if (!image->machine)
		return NULL;
	const struct rule *rule = cfi_rule(eh_frame(image), image->machine, address, &image->rules);

	if (rule)
		return rule;
	rule = cfi_rule(debug_frame(image), image->machine, address, &image->rules);
	/* Go switches stacks without saying so in its rules, but each frame has a frame pointer. */
	return rule && image->is_go && rule->frame_address.offset > 8 ? NULL : rule;
}
#else
struct image *image_open(int fd, const struct machine *machine)
{
	return NULL;
}

void image_close(struct image *image)
{
}

const struct image_layout *image_layout(const struct image *image)
{
	return NULL;
}

const struct rule *image_rule(struct image *image, uint64_t address)
{
	return NULL;
}
#endif
