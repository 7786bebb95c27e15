#include "capture/probes/user_sites.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "capture/probes/fields.h"
#include "capture/probes/user_exits.h"
#include "capture/probes/user_match.h"
#include "symbols/user/signature.h"
#include "symbols/user/source_lines.h"

struct resolver {
	struct sites *sites;
	const struct probe_spec *spec;
	bool force;
	bool by_glob;
	struct elf_file *file;
	struct code code;
	struct exit_chooser exits;
};

/*
 * By our descriptor, not the path: that may hold spaces, lie in a container, or by now name a
 * rebuilt file, in which these offsets would ruin other instructions.
 */
static const char *place_of(struct resolver *resolver, uint64_t address)
{
	uint64_t offset = 0;

	elf_file_offset_of(resolver->file, address, &offset);
	return sites_text(resolver->sites, "/proc/self/fd/%d:0x%" PRIx64,
			  elf_file_fd(resolver->file), offset);
}

static void add_places(struct resolver *resolver, const struct addresses *addresses,
		       struct strings *places)
{
	array_each (address, addresses)
		resolver->sites->out_of_memory |=
			!strings_add(places, place_of(resolver, *address));
}

static void add_remark(struct resolver *resolver, struct site *site, const char *remark)
{
	if (remark)
		site->remark = sites_text(resolver->sites, "%s%s%s", site->remark ?: "",
					  site->remark ? "; " : "", remark);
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
	site->note.is_user = true;
	site->note.address = address;
	site->note.function = sites_text(resolver->sites, "%s", name);
	site->note.object = elf_file_path(resolver->file);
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
	add_remark(resolver, site, choice.remark);
}

static void remark_on_compiler(struct resolver *resolver, struct site *site, bool is_clone)
{
	size_t copies =
		resolver->by_glob ? 0 : count_inlined_copies(resolver->file, site->note.address);

	if (copies)
		add_remark(resolver, site,
			   sites_text(resolver->sites,
				      "it is also inlined in %zu place%s, where calls are not seen",
				      copies, plural(copies)));
	if (is_clone && resolver->spec->argument_count)
		add_remark(resolver, site,
			   "the compiler made this copy, and may have dropped or moved arguments");
}

static bool has_short_pointers(const struct call_abi *abi)
{
	struct utsname system;
	const struct call_abi *kernel = uname(&system) ? NULL : call_abi_of_kernel(system.machine);

	return abi && kernel && abi->word_size < kernel->word_size;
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
					has_short_pointers(abi)};

	set_exits(resolver, site, abi, &body);
	remark_on_compiler(resolver, site, is_clone);
	if (site_set_fields(resolver->sites, site, &sources, err))
		return -1;
	if (sources.lacks_strings)
		add_remark(
			resolver, site,
			"a string is recorded as its address, since a 64-bit kernel cannot follow a 32-bit pointer on the stack");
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
		add_remark(
			resolver, &resolver->sites->all.items[first],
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
	if (!resolver->force && code_decode(&resolver->code, address, &instruction) &&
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
	if (!resolver->force && !code_starts_instruction(&resolver->code, address))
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
	    check_match_count(resolver->spec, matches.count, resolver->force, err))
		return -1;
	resolver->by_glob = matches.by_glob && matches.count > 1;
	array_each (match, &matches)
		if (add_match(resolver, match, err))
			return -1;
	return 0;
}

static int resolve(struct resolver *resolver, struct error *err)
{
	unsigned type = elf_file_header(resolver->file)->e_type;

	if (type != ET_EXEC && type != ET_DYN)
		return fail(err, "%s is not a linked program or library",
			    elf_file_path(resolver->file));
	code_init(&resolver->code, resolver->file);
	resolver->exits.code = &resolver->code;

	int status = resolver->spec->form == SPEC_ADDRESS ? add_address(resolver, err)
		     : resolver->spec->form == SPEC_LINE  ? add_line(resolver, err)
							  : add_matches(resolver, err);

	code_free(&resolver->code);
	return status;
}

/* Takes `*found`, unless the sites have that file open already. NULL when out of memory. */
static struct elf_file *keep_open(struct sites *sites, struct elf_file **found)
{
	array_each (binary, &sites->binaries)
		if (is_same_file(*binary, *found))
			return *binary;
	return array_add(&sites->binaries, *found) ? take(*found) : NULL;
}

int add_user_sites(struct sites *sites, const struct probe_spec *spec,
		   const struct binary_search *search, bool force, struct error *err)
{
	CLEANUP(elf_files_free) struct elf_files found = {0};

	if (find_binary(spec->object, search, &found, err))
		return -1;
	array_each (binary, &found) {
		struct resolver resolver = {sites, spec, force, .file = keep_open(sites, binary)};

		if (resolver.file ? resolve(&resolver, err) : fail_memory(err))
			return -1;
	}
	return 0;
}
