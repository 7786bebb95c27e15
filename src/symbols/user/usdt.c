#include "symbols/user/usdt.h"

#include <fnmatch.h>

#include "base/cursor.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

/* A tool that moves a linked file leaves the notes alone. They say where this section was. */
static uint64_t address_of_base(Elf *elf, uint64_t as_linked)
{
	Elf_Scn *section = elf_find_section(elf, ".stapsdt.base");
	GElf_Shdr header;

	return as_linked && section && gelf_getshdr(section, &header) ? header.sh_addr : as_linked;
}

static bool parse_note(struct elf_file *file, struct bytes bytes, struct usdt_note *note)
{
	const unsigned char *ident = elf_file_header(file)->e_ident;
	struct cursor in = cursor_over(bytes, ident[EI_DATA] == ELFDATA2MSB);
	size_t word = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	uint64_t address = cursor_uint(&in, word), base = cursor_uint(&in, word);
	uint64_t semaphore = cursor_uint(&in, word);
	uint64_t moved = address_of_base(elf_file_elf(file), base) - base;

	note->address = address + moved;
	note->semaphore = semaphore ? semaphore + moved : 0;
	note->provider = cursor_string(&in);
	note->name = cursor_string(&in);
	note->operands = in.left ? cursor_string(&in) : "";
	/* The linker keeps the notes of code that it has dropped. */
	return !in.failed && address && elf_file_is_code(file, note->address);
}

static bool matches(const char *pattern, const struct usdt_note *note)
{
	const char *colon = strchr(pattern, ':');
	AUTO(free) char *provider = colon ? strndup(pattern, colon - pattern) : NULL;

	return (!colon || (provider && !fnmatch(provider, note->provider, 0))) &&
	       !fnmatch(colon ? colon + 1 : pattern, note->name, 0);
}

static int by_probe(const struct usdt_note *a, const struct usdt_note *b)
{
	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static int by_probe_and_address(const void *left, const void *right)
{
	const struct usdt_note *a = left, *b = right;

	return by_probe(a, b) ?: COMPARE(a->address, b->address);
}

bool usdt_find(struct elf_file *file, const char *pattern, struct usdt_notes *found)
{
	Elf_Data *data = elf_getdata(elf_find_section(elf_file_elf(file), ".note.stapsdt"), NULL);
	size_t owner, start;
	GElf_Nhdr header;

	for (size_t at = 0;
	     data && data->d_buf && (at = gelf_getnote(data, at, &header, &owner, &start));) {
		const char *bytes = data->d_buf;
		struct usdt_note note;

		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) &&
		    parse_note(file, (struct bytes){bytes + start, header.n_descsz}, &note) &&
		    matches(pattern, &note) && !array_add(found, note))
			return false;
	}
	array_sort(found, by_probe_and_address);
	return true;
}

bool usdt_is_same_probe(const struct usdt_note *a, const struct usdt_note *b)
{
	return !by_probe(a, b);
}

void usdt_notes_free(struct usdt_notes *notes)
{
	array_free(notes);
}
