#include "capture/probes/user_resolve.h"

#include <inttypes.h>

#include "capture/probes/fields.h"
#include "capture/probes/user_exits.h"
#include "capture/probes/user_match.h"
#include "symbols/user/signature.h"
#include "symbols/user/source_lines.h"

struct resolver {
	struct sites *sites;
	const struct probe_spec *spec;
	const struct resolve_options *options;
	bool by_glob;
	struct elf_file *file;
	struct code code;
	struct exit_chooser exits;
};

static const char *place_of(struct resolver *resolver, uint64_t address)
{
	uint64_t offset = 0;

	elf_file_offset_of(resolver->file, address, &offset);
	return sites_text(resolver->sites, "0x%" PRIx64, offset);
}

static void add_places(struct resolver *resolver, const struct addresses *addresses,
		       struct strings *places)
{
	array_each (address, addresses)
		resolver->sites->out_of_memory |=
			!strings_add(places, place_of(resolver, *address));
}

/* `body` is NULL for a point that is no call. */
static struct site *new_site(struct resolver *resolver, const char *name, uint64_t address,
			     const struct function_body *body)
{
	const char *place = place_of(resolver, body ? body->entry : address);
	struct site *site = sites_add(resolver->sites, place, body);

	if (!site)
		return NULL;
	site->is_one_of_many = resolver->by_glob;
	site->note.address = address;
	site->note.function = sites_text(resolver->sites, "%s", name);
	elf_file_declaration(resolver->file, address, &site->note.file, &site->note.line);
	return site;
}

/* A glob passes over what cannot be probed. */
static int refuse(struct resolver *resolver, const char *name, const char *reason,
		  struct error *err)
{
	if (!resolver->by_glob)
		return fail(err, "cannot probe %s in %s: %s", name, elf_file_path(resolver->file),
			    reason);
	const char *remark = sites_text(resolver->sites, "%s is left out: %.*s", name,
					(int)strcspn(reason, "\n"), reason);

	return strings_add(&resolver->sites->left_out, remark) ? 0 : fail_memory(err);
}

static const char *pairing_field(struct resolver *resolver, const struct call_abi *abi)
{
	if (abi && abi->goroutine)
		return sites_text(resolver->sites, " " PROBE_FIELD_FIBER "=%%%s", abi->goroutine);
	return " " PROBE_FIELD_STACK "=$stack";
}

static void set_exits(struct resolver *resolver, struct site *site, const struct call_abi *abi,
		      const struct function_body *body)
{
	struct exit_choice choice = choose_exits(&resolver->exits, site->note.address, body);

	if (resolver->code.is_go && !abi)
		choice = (struct exit_choice){EXITS_NONE,
					      "only entries are recorded, since its stack may move "
					      "and no register is known to hold its goroutine"};
	site->hooks_return = choice.method == EXITS_BY_URETPROBE;
	if (choice.method == EXITS_BY_INSTRUCTION) {
		add_places(resolver, &body->returns, &site->returns);
		add_places(resolver, &body->tail_calls, &site->tail_calls);
	}
	site_add_remark(resolver->sites, site, choice.remark);
}

static void remark_on_compiler(struct resolver *resolver, struct site *site, bool is_clone)
{
	size_t copies =
		resolver->by_glob ? 0 : count_inlined_copies(resolver->file, site->note.address);

	if (copies)
		site_add_remark(
			resolver->sites, site,
			sites_text(resolver->sites,
				   "it is also inlined in %zu place%s, where calls are not seen",
				   copies, plural(copies)));
	if (is_clone && resolver->spec->argument_count)
		site_add_remark(
			resolver->sites, site,
			"the compiler made this copy, and may have dropped or moved arguments");
}

static int add_function(struct resolver *resolver, const char *name, uint64_t address,
			struct error *err)
{
	CLEANUP(function_body_free) struct function_body body = {0};
	const struct elf_symbol *symbol = elf_file_symbol_at(resolver->file, address);
	struct extent extent;
	struct signature signature = {0};

	if (symbol && symbol->is_thumb)
		return refuse(resolver, name,
			      "it is Thumb code, which the kernel's uprobes would corrupt\n"
			      "Build it with -marm.",
			      err);
	if (!code_function_at(&resolver->code, address, &extent) || extent.start != address)
		extent = (struct extent){address};
	if (!function_body_read(&resolver->code, extent, &body))
		return fail_memory(err);
	if (!body.entry)
		return refuse(resolver, name,
			      "the kernel cannot probe its first instruction\n"
			      "Probe a later one, as in BINARY:FUNCTION+OFFSET.",
			      err);

	struct site *site = new_site(resolver, name, address, &body);

	if (!site)
		return 0;
	const struct call_abi *abi = function_abi(&resolver->code, address);
	bool is_clone = symbol && !resolver->code.is_go && strchr(symbol->name, '.');
	bool is_typed = abi && signature_read(&resolver->code, address, abi, &signature);
	struct field_sources sources = {resolver->spec,
					abi,
					is_typed || is_clone ? &signature : NULL,
					true,
					pairing_field(resolver, abi),
					abi && abi->word_size < resolver->options->kernel_word_size,
					passes_counted_strings(&resolver->code, address, abi)};

	set_exits(resolver, site, abi, &body);
	remark_on_compiler(resolver, site, is_clone);
	if (site_set_fields(resolver->sites, site, &sources, err))
		return -1;
	site_add_remark(resolver->sites, site, sources.lacks_strings ? LACKS_STRINGS : NULL);
	return 0;
}

static bool starts_function(struct resolver *resolver, uint64_t address)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(resolver->file, address);
	struct extent extent;

	return elf_file_is_code(resolver->file, address) &&
	       code_function_at(&resolver->code, address, &extent) && extent.start == address &&
	       !(symbol ? is_cold_part(symbol->name) : code_holds_frame(&resolver->code, address));
}

/* The functions whose addresses an IFUNC's resolver loads. False when out of memory. */
static bool find_implementations(struct resolver *resolver, const struct elf_symbol *symbol,
				 struct addresses *found)
{
	struct instruction instruction;

	for (uint64_t at = 0; at < symbol->size; at += instruction.size) {
		if (!code_decode(&resolver->code, symbol->address + at, &instruction))
			break;
		if (instruction.pointer && !addresses_contain(found, instruction.pointer) &&
		    starts_function(resolver, instruction.pointer) &&
		    !array_add(found, instruction.pointer))
			return false;
	}
	return true;
}

static int add_ifunc(struct resolver *resolver, const struct match *match, struct error *err)
{
	struct addresses found = {0};
	size_t first = resolver->sites->all.count;
	int status = find_implementations(resolver, match->symbol, &found) ? 0 : fail_memory(err);

	/* With only one in sight, the other is elsewhere: in the vDSO, say. */
	if (!status && found.count < 2)
		status = refuse(
			resolver, match->name,
			"it is an IFUNC, whose implementation is chosen at load time from some "
			"that ktr cannot find\n"
			"Probe one by its own name (see 'ktr list BINARY'), or probe the caller.",
			err);
	for (size_t i = 0; !status && found.count >= 2 && i < found.count; i++)
		status = add_function(resolver, match->name, found.items[i], err);
	array_free(&found);
	if (resolver->sites->all.count > first && !resolver->by_glob)
		site_add_remark(
			resolver->sites, &resolver->sites->all.items[first],
			sites_text(resolver->sites,
				   "it is an IFUNC, so its %zu implementations are probed, which "
				   "other names may share",
				   resolver->sites->all.count - first));
	return status;
}

static int add_point(struct resolver *resolver, const char *name, uint64_t address,
		     struct error *err)
{
	const struct elf_symbol *symbol = elf_file_symbol_at(resolver->file, address);
	struct instruction instruction;

	if (symbol && symbol->is_thumb)
		return refuse(resolver, name,
			      "it is Thumb code, which the kernel's uprobes would corrupt", err);
	if (!resolver->options->force && code_decode(&resolver->code, address, &instruction) &&
	    instruction.is_unprobeable)
		return refuse(resolver, name,
			      "the kernel cannot probe the instruction there\nProbe one nearby.",
			      err);

	struct site *site = new_site(resolver, name, address, NULL);

	if (!site)
		return 0;
	if (resolver->spec->form == SPEC_LINE) {
		site->note.file = sites_text(resolver->sites, "%s", resolver->spec->name);
		site->note.line = resolver->spec->number;
	}
	return site_set_fields(resolver->sites, site, &(struct field_sources){resolver->spec}, err);
}

static int add_offset(struct resolver *resolver, const char *name, uint64_t address,
		      struct error *err)
{
	if (!elf_file_is_code(resolver->file, address))
		return refuse(resolver, name, "there is no code there", err);
	if (!resolver->options->force && !code_starts_instruction(&resolver->code, address))
		return refuse(resolver, name,
			      "no instruction is known to start there\n"
			      "A probe inside an instruction corrupts every process that runs it.\n"
			      "Check with 'objdump -d', and add --force if you are sure.",
			      err);
	return add_point(resolver, name, address, err);
}

/* As nm prints it; or an offset in the file, if only that makes sense. */
static uint64_t interpret_address(struct resolver *resolver, uint64_t number)
{
	uint64_t address;

	if (starts_function(resolver, number) ||
	    !elf_file_address_of(resolver->file, number, &address))
		return number;
	return starts_function(resolver, address) || !elf_file_is_code(resolver->file, number)
		       ? address
		       : number;
}

static int add_address(struct resolver *resolver, struct error *err)
{
	uint64_t address = interpret_address(resolver, resolver->spec->number);
	const struct elf_symbol *symbol = elf_file_symbol_at(resolver->file, address);
	AUTO(free) char *known = symbol ? function_name(symbol) : NULL;
	const char *name = resolver->spec->name;

	if (starts_function(resolver, address))
		return add_function(resolver, known ? known : name, address, err);
	if (known)
		name = sites_text(resolver->sites, "%s+0x%" PRIx64, known,
				  address - symbol->address);
	return add_offset(resolver, name, address, err);
}

static int add_line(struct resolver *resolver, struct error *err)
{
	const struct probe_spec *spec = resolver->spec;
	const char *name =
		sites_text(resolver->sites, "%s:%" PRIu64, basename(spec->name), spec->number);
	struct addresses found = {0};
	int status = find_source_line(resolver->file, spec->name, spec->number, &found, err);

	/* Where we can check the line table, we do. */
	for (size_t i = 0; !status && i < found.count; i++)
		status = can_decode(resolver->code.machine)
				 ? add_offset(resolver, name, found.items[i], err)
				 : add_point(resolver, name, found.items[i], err);
	array_free(&found);
	return status;
}

static int add_match(struct resolver *resolver, const struct match *match, struct error *err)
{
	uint64_t offset = resolver->spec->number;
	const char *name = match->name;

	if (!offset)
		return match->symbol->kind == ELF_SYMBOL_IFUNC
			       ? add_ifunc(resolver, match, err)
			       : add_function(resolver, name, match->symbol->address, err);
	name = sites_text(resolver->sites, "%s+0x%" PRIx64, name, offset);
	if (match->symbol->size && offset >= match->symbol->size)
		return refuse(resolver, name, "that is past the end of the function", err);
	return add_offset(resolver, name, match->symbol->address + offset, err);
}

static int add_matches(struct resolver *resolver, struct error *err)
{
	CLEANUP(matches_free) struct matches matches = {0};

	if (match_functions(resolver->file, resolver->spec->name, &matches, err) ||
	    check_match_count(resolver->spec, matches.count, resolver->options->force, err))
		return -1;
	resolver->by_glob = matches.by_glob && matches.count > 1;
	array_each (match, &matches)
		if (add_match(resolver, match, err))
			return -1;
	return 0;
}

int resolve_functions(struct sites *sites, const struct probe_spec *spec, struct elf_file *file,
		      const struct resolve_options *options, struct error *err)
{
	struct resolver resolver = {sites, spec, options, .file = file};

	code_init(&resolver.code, file);
	resolver.exits = (struct exit_chooser){&resolver.code, options->survives_seccomp};

	int status = spec->form == SPEC_ADDRESS ? add_address(&resolver, err)
		     : spec->form == SPEC_LINE  ? add_line(&resolver, err)
						: add_matches(&resolver, err);

	code_free(&resolver.code);
	return status;
}
