#include "capture/probes/kernel_sites.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/suggest.h"
#include "capture/probes/btf.h"
#include "capture/probes/fields.h"
#include "capture/probes/kernel_functions.h"
#include "tracefs/modules.h"

#define LARGEST_FUNCTION (256 << 10)
#define MOST_CANDIDATES_SHOWN 12
#define SHOW_ADDRESSES "To tell them apart by address, set the sysctl kernel.kptr_restrict to 1."

struct resolver {
	struct sites *sites;
	const struct tracedir *top;
	bool force;
	const struct call_abi *abi;
	struct kernel_functions functions;
	struct btf btf;
	const struct probe_spec *spec;
	char module[128]; /* of the spec, as the kernel spells it */
};

struct candidates {
	const struct kernel_function **items;
	size_t count;
	size_t capacity;
};

static void candidates_free(struct candidates *candidates)
{
	array_free(candidates);
}

static bool has_namesake(const struct resolver *resolver, const struct kernel_function *function,
			 bool in_its_module)
{
	array_each (other, &resolver->functions.all)
		if (other != function && *other->name == *function->name &&
		    !strcmp(other->name, function->name) &&
		    (!in_its_module || !strcmp(other->module, function->module)))
			return true;
	return false;
}

/* By name where that is enough, as it is even when addresses are hidden. NULL if nothing is. */
static const char *place_of(struct resolver *resolver, const struct kernel_function *function,
			    uint64_t offset)
{
	const char *module = function->module;

	if (!has_namesake(resolver, function, *module))
		return sites_text(resolver->sites, "%s%s%s+%" PRIu64, module, *module ? ":" : "",
				  function->name, offset);
	return function->address
		       ? sites_text(resolver->sites, "0x%" PRIx64, function->address + offset)
		       : NULL;
}

/* BTF has one entry for a name, and describes the source, which a clone no longer follows. */
static bool find_signature(struct resolver *resolver, const struct kernel_function *function,
			   struct signature *signature)
{
	*signature = (struct signature){0};
	if (strchr(function->name, '.'))
		return true;
	return resolver->abi && !*function->module && !has_namesake(resolver, function, false) &&
	       btf_signature(&resolver->btf, function->name, resolver->abi, signature);
}

static int add_function(struct resolver *resolver, const struct kernel_function *function,
			uint64_t offset, bool is_one_of_many, struct error *err)
{
	struct sites *sites = resolver->sites;
	const char *place = place_of(resolver, function, offset);
	struct signature signature;

	if (!place)
		return fail(
			err,
			"several kernel functions are named %s, and their addresses are hidden\n" SHOW_ADDRESSES,
			function->name);

	struct site *site = sites_add(sites, place, !offset);

	if (!site)
		return 0;
	site->is_one_of_many = is_one_of_many;
	site->hooks_return = !offset;
	site->note.address = function->address ? function->address + offset : 0;
	site->note.object = sites_text(sites, "%s", function->module);
	site->note.function = offset ? sites_text(sites, "%s+0x%" PRIx64, function->name, offset)
				     : sites_text(sites, "%s", function->name);
	if (strchr(function->name, '.') && resolver->spec->argument_count)
		site->remark =
			"the compiler made this copy, and may have dropped or moved arguments";

	struct field_sources sources = {resolver->spec, resolver->abi, .is_call = !offset};

	if (!offset && find_signature(resolver, function, &signature))
		sources.signature = &signature;
	return site_set_fields(sites, site, &sources, err);
}

static int add_address(struct resolver *resolver, struct error *err)
{
	uint64_t address = resolver->spec->number;
	const struct kernel_function *function =
		kernel_function_before(&resolver->functions, address);

	if (!function || address - function->address > LARGEST_FUNCTION)
		return fail(err,
			    "no kernel function is known at %s\n"
			    "/proc/kallsyms has the addresses, unless kernel.kptr_restrict is 2.",
			    resolver->spec->name);
	return add_function(resolver, function, address - function->address, false, err);
}

static bool is_in_module(const struct resolver *resolver, const struct kernel_function *function)
{
	return !*resolver->module ||
	       !fnmatch(resolver->module, *function->module ? function->module : "vmlinux", 0);
}

/* "f" also means the copies that the compiler made of it, such as "f.isra.0". */
static bool is_named(const struct kernel_function *function, const char *name)
{
	return starts_with(function->name, name) && strchr(".", function->name[strlen(name)]);
}

static bool find_candidates(struct resolver *resolver, struct candidates *found)
{
	const struct probe_spec *spec = resolver->spec;
	bool by_glob = is_glob(spec->name);

	array_each (function, &resolver->functions.all) {
		bool matches = by_glob ? !fnmatch(spec->name, function->name, 0) &&
						 kernel_function_is_traceable(&resolver->functions,
									      resolver->top,
									      function->name)
				       : is_named(function, spec->name);
		bool is_alias = matches && found->count && function->address &&
				found->items[found->count - 1]->address == function->address;

		if (matches && !is_alias && is_in_module(resolver, function) &&
		    !array_add(found, function))
			return false;
	}
	return true;
}

static int explain_no_match(struct resolver *resolver, struct error *err)
{
	const struct probe_spec *spec = resolver->spec;
	struct suggest suggest = {.wanted = spec->name};
	bool has_module = false;

	if (strchr(spec->object, '/'))
		return fail_usage(err, "%s is a file, not a kernel module\nUse a uprobe for it.",
				  spec->object);
	array_each (function, &resolver->functions.all) {
		if (is_in_module(resolver, function)) {
			has_module = true;
			suggest_offer(&suggest, function->name);
		}
	}
	if (!has_module)
		return fail(err,
			    "no module named %s is loaded or installed\n"
			    "If it is going to come from insmod, add --force.",
			    spec->object);
	(void)fail(err, "no function in %s matches %s", *spec->object ? spec->object : "the kernel",
		   spec->name);
	suggest_hint(&suggest, err);
	return error_hint(err,
			  "It may be inlined. If its module is not loaded, name it: MODULE:FUNC.\n"
			  "'ktr list functions GLOB' shows what can be probed.");
}

/* A function's neighbour is the best clue that kallsyms has to its source file. */
static int explain_ambiguity(struct resolver *resolver, const struct candidates *found,
			     struct error *err)
{
	const char *name = resolver->spec->name;

	(void)fail(err, "%s is ambiguous: %zu kernel functions have that name", name, found->count);
	if (!found->items[0]->address)
		return error_hint(err, SHOW_ADDRESSES);
	for (size_t i = 0; i < MIN(found->count, MOST_CANDIDATES_SHOWN); i++) {
		const struct kernel_function *function = found->items[i];

		error_hint(err, "  0x%" PRIx64 "  %s:%s, after %s", function->address,
			   *function->module ? function->module : "vmlinux", function->name,
			   function > resolver->functions.all.items ? function[-1].name
								    : "nothing");
	}
	return error_hint(err, "Probe one by its address, or all of them with the glob '[%c]%s'.",
			  *name, name + 1);
}

static bool is_ambiguous(const struct candidates *found)
{
	array_each (function, found)
		for (__auto_type other = found->items; other < function; other++)
			if (!strcmp((*other)->name, (*function)->name))
				return true;
	return false;
}

/* The kernel places the probe as the module comes, before any of its code runs. */
static int add_awaited(struct resolver *resolver, struct error *err)
{
	const struct probe_spec *spec = resolver->spec;
	struct sites *sites = resolver->sites;
	size_t first = sites->all.count;

	if (is_glob(spec->name))
		return fail(err,
			    "the module %s is not loaded, so nothing can match %s yet\n"
			    "Name each function, or use: -p function_graph -l '%s:mod:%s'",
			    resolver->module, spec->name, spec->name, resolver->module);
	if (add_function(resolver, &(struct kernel_function){0, spec->name, resolver->module},
			 spec->number, false, err))
		return -1;
	if (sites->all.count > first) {
		sites->all.items[first].is_awaited = true;
		site_add_remark(sites, &sites->all.items[first],
				"its module is not loaded, so the probe waits for that");
	}
	return 0;
}

static int add_matches(struct resolver *resolver, struct error *err)
{
	CLEANUP(candidates_free) struct candidates found = {0};
	const struct probe_spec *spec = resolver->spec;

	bytes_copy(resolver->module, sizeof(resolver->module), bytes_of(spec->object));
	module_respell(resolver->module);
	if (!find_candidates(resolver, &found))
		return fail_memory(err);
	if (!found.count && module_is_absent(resolver->module) &&
	    (resolver->force || module_is_installed(resolver->module)))
		return add_awaited(resolver, err);
	if (!found.count)
		return explain_no_match(resolver, err);
	if (!is_glob(spec->name) && is_ambiguous(&found))
		return explain_ambiguity(resolver, &found, err);
	if (check_match_count(spec, found.count, resolver->force, err))
		return -1;
	array_each (function, &found)
		if (add_function(resolver, *function, spec->number, found.count > 1, err))
			return -1;
	return 0;
}

static int add_spec(struct resolver *resolver, const char *text, struct error *err)
{
	CLEANUP(probe_spec_free) struct probe_spec spec = {0};
	size_t first = resolver->sites->all.count;
	int status = probe_spec_parse(&spec, text, false, err);

	resolver->spec = &spec;
	if (!status)
		status = spec.form == SPEC_ADDRESS ? add_address(resolver, err)
						   : add_matches(resolver, err);
	resolver->spec = NULL;
	sites_attribute(resolver->sites, first, text);
	return status;
}

int add_kernel_sites(struct sites *sites, const struct strings *specs, const struct tracedir *top,
		     bool force, struct error *err)
{
	struct resolver resolver = {sites, top, force};
	struct utsname system;
	int status = kernel_functions_read(&resolver.functions, err);

	if (!uname(&system))
		resolver.abi = call_abi_of_kernel(system.machine);
	btf_load(&resolver.btf, KERNEL_BTF);
	for (size_t i = 0; !status && i < specs->count; i++)
		status = add_spec(&resolver, specs->items[i], err);
	btf_free(&resolver.btf);
	kernel_functions_free(&resolver.functions);
	return status;
}

static bool has_function_of(const struct kernel_functions *functions, const struct site *site)
{
	struct bytes name = {site->note.function, strcspn(site->note.function, "+")};

	array_each (function, &functions->all)
		if (bytes_equal(name, function->name) &&
		    !strcmp(function->module, site->note.object))
			return true;
	return false;
}

void warn_of_awaited_sites(const struct warnings *warnings, const struct sites *sites)
{
	CLEANUP(kernel_functions_free) struct kernel_functions functions = {0};
	struct error ignored;

	array_each (site, &sites->all) {
		if (!site->is_awaited || module_is_absent(site->note.object) ||
		    (!functions.all.count && kernel_functions_read(&functions, &ignored)))
			continue;
		if (!has_function_of(&functions, site))
			warn(warnings, "the module %s has come, and has no function %s",
			     site->note.object, site->note.function);
	}
}
