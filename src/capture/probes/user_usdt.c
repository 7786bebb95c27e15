#include "capture/probes/user_resolve.h"

#include <inttypes.h>

#include "base/suggest.h"
#include "capture/probes/fields.h"
#include "symbols/user/code.h"

struct resolver {
	struct sites *sites;
	const struct probe_spec *spec;
	const struct resolve_options *options;
	struct code code;
	bool is_of_many;
	const struct usdt_note *previous; /* the last that became a site */
};

static int explain_no_match(struct elf_file *file, const char *pattern, struct error *err)
{
	CLEANUP(usdt_notes_free) struct usdt_notes all = {0};
	struct suggest suggest = {.wanted = strchr(pattern, ':') ? strchr(pattern, ':') + 1
								 : pattern};

	if (!usdt_find(file, "*", &all))
		return fail_memory(err);
	if (!all.count)
		return fail(err,
			    "%s has no USDT probes\n"
			    "They may be in a library, or need an option of the build, such as "
			    "--enable-dtrace.",
			    elf_file_path(file));
	(void)fail(err, "no USDT probe in %s matches %%%s", elf_file_path(file), pattern);
	array_each (note, &all)
		suggest_offer_as(&suggest, note->name, TEXT("%%%s:%s", note->provider, note->name));
	suggest_hint(&suggest, err);
	return error_hint(err, "'ktr list BINARY %%' shows them.");
}

/* NULL if it can be probed. */
static const char *find_obstacle(struct resolver *resolver, const struct usdt_note *note)
{
	struct code *code = &resolver->code;
	const struct elf_symbol *symbol = elf_file_symbol_at(code->file, note->address);
	struct instruction instruction;
	uint64_t offset;

	if (note->semaphore && !elf_file_offset_of(code->file, note->semaphore, &offset))
		return "its semaphore is not in the file, so the kernel cannot turn it on";
	if (code->machine == EM_ARM && (!symbol || symbol->is_thumb))
		return "it may be in Thumb code, which the kernel's uprobes would corrupt";
	if (!resolver->options->force && can_decode(code->machine) &&
	    !(code_decode(code, note->address, &instruction) && instruction.is_padding))
		return "its note points to no no-op, so a probe could corrupt the program";
	return NULL;
}

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld has that
 * page end the RELRO segment too, which is writable until the loader is done.
 */
static bool is_mapped_twice(struct elf_file *file, uint64_t semaphore)
{
	uint64_t offset, page = getpagesize();
	GElf_Phdr segment;

	if (!semaphore || !elf_file_offset_of(file, semaphore, &offset))
		return false;
	for (int i = 0; gelf_getphdr(elf_file_elf(file), i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && segment.p_filesz &&
		    segment.p_offset + segment.p_filesz <= offset &&
		    (segment.p_offset + segment.p_filesz - 1) / page == offset / page)
			return true;
	return false;
}

static const char *place_of(struct resolver *resolver, const struct usdt_note *note)
{
	struct elf_file *file = resolver->code.file;
	uint64_t offset = 0, semaphore;

	elf_file_offset_of(file, note->address, &offset);
	if (note->semaphore && elf_file_offset_of(file, note->semaphore, &semaphore))
		return sites_text(resolver->sites, "0x%" PRIx64 "(0x%" PRIx64 ")", offset,
				  semaphore);
	return sites_text(resolver->sites, "0x%" PRIx64, offset);
}

static int set_fields(struct resolver *resolver, struct site *site, const struct usdt_note *note,
		      struct error *err)
{
	struct elf_file *file = resolver->code.file;
	struct usdt_operands operands;
	struct field_sources sources = {
		resolver->spec,
		.has_short_pointers = elf_file_header(file)->e_ident[EI_CLASS] == ELFCLASS32 &&
				      resolver->options->kernel_word_size == 8,
		.operands = &operands};

	usdt_read_operands(file, note, &operands);
	if (site_set_fields(resolver->sites, site, &sources, err))
		return -1;
	site_add_remark(resolver->sites, site, sources.lacks_strings ? LACKS_STRINGS : NULL);
	for (size_t i = 0; i < operands.count; i++)
		if (sources.lacks_operands & 1U << i)
			site_add_remark(
				resolver->sites, site,
				TEXT("arg%zu is left out where the kernel cannot fetch it", i + 1));
	return 0;
}

static int add_note(struct resolver *resolver, const struct usdt_note *note, struct error *err)
{
	struct sites *sites = resolver->sites;
	const char *name = sites_text(sites, "%s:%s", note->provider, note->name);
	const char *obstacle = find_obstacle(resolver, note);

	if (obstacle && !resolver->is_of_many)
		return fail(err, "cannot probe %s in %s: %s", name,
			    elf_file_path(resolver->code.file), obstacle);
	if (obstacle)
		return strings_add(&sites->left_out,
				   sites_text(sites, "%s is left out at 0x%" PRIx64 ": %s", name,
					      note->address, obstacle))
			       ? 0
			       : fail_memory(err);

	struct site *site = sites_add(sites, place_of(resolver, note), false);

	if (!site)
		return 0;
	site->note.address = note->address;
	site->note.function = name;
	site->stem = note->name;
	site->is_one_of_many = resolver->is_of_many;
	site->continues = resolver->previous && usdt_is_same_probe(resolver->previous, note);
	resolver->previous = note;
	if (is_mapped_twice(resolver->code.file, note->semaphore))
		site_add_remark(
			sites, site,
			"the kernel raises its semaphore only in processes that run already, "
			"since two segments share that page; for others, link with "
			"-z separate-loadable-segments");
	return set_fields(resolver, site, note, err);
}

int resolve_usdt(struct sites *sites, const struct probe_spec *spec, struct elf_file *file,
		 const struct resolve_options *options, struct error *err)
{
	CLEANUP(usdt_notes_free) struct usdt_notes notes = {0};
	struct resolver resolver = {sites, spec, options};

	if (!usdt_find(file, spec->name, &notes))
		return fail_memory(err);
	if (!notes.count)
		return explain_no_match(file, spec->name, err);
	resolver.is_of_many = !usdt_is_same_probe(&notes.items[0], &notes.items[notes.count - 1]);
	code_init(&resolver.code, file);

	int status =
		resolver.is_of_many ? check_match_count(spec, notes.count, options->force, err) : 0;

	for (size_t i = 0; !status && i < notes.count; i++)
		status = add_note(&resolver, &notes.items[i], err);
	code_free(&resolver.code);
	return status;
}
