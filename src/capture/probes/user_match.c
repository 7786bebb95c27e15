#include "capture/probes/user_match.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/suggest.h"
#include "capture/probes/spec.h"
#include "symbols/user/code.h"
#include "symbols/user/demangle.h"
#include "symbols/user/imports.h"
#include "symbols/user/source_lines.h"
#include "symbols/user/usdt.h"

/* A closer match hides all looser ones. */
enum closeness {
	MATCH_NONE,
	MATCH_LAST_PART,
	MATCH_GLOB,
	MATCH_WHOLE,
};

struct pattern {
	const char *name;
	const char *version; /* NULL for any */
};

/* Cuts ".isra.0" and the like off the end. Go's names hold dots of their own. */
static void cut_clone_suffix(char *name)
{
	static const char *const suffixes[] = {".isra.", ".constprop.", ".part.",  ".lto_priv.",
					       ".llvm.", ".__uniq.",    ".clone.", ".specialized."};

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
}

static enum closeness compare_name(const char *pattern, const char *name)
{
	if (!strcmp(pattern, name))
		return MATCH_WHOLE;
	if (!fnmatch(pattern, name, FNM_NOESCAPE))
		return MATCH_GLOB;
	for (const char *at = name; (at = strstr(at, "::"));)
		if (!fnmatch(pattern, at += 2, FNM_NOESCAPE))
			return MATCH_LAST_PART;
	return MATCH_NONE;
}

static enum closeness compare_symbol(const struct pattern *pattern, const struct elf_symbol *symbol)
{
	if (pattern->version && strcmp(pattern->version, symbol->version) != 0)
		return MATCH_NONE;
	if (!strcmp(pattern->name, symbol->name))
		return MATCH_WHOLE;
	if (starts_with(pattern->name, "_Z") && !fnmatch(pattern->name, symbol->name, 0))
		return MATCH_GLOB;

	AUTO(free) char *name = demangle_short(symbol->name);

	if (!name)
		return MATCH_NONE;
	enum closeness clone = compare_name(pattern->name, name);

	cut_clone_suffix(name);

	AUTO(free) char *generic = strip_template_arguments(name);
	enum closeness instance = compare_name(pattern->name, name);
	enum closeness template = generic ? compare_name(pattern->name, generic) : MATCH_NONE;

	/* The "::" inside template arguments do not divide the name. */
	if (template == MATCH_NONE && !strchr(pattern->name, '<') && generic &&
	    strcmp(generic, name) != 0 && MAX(clone, instance) == MATCH_LAST_PART)
		return MATCH_NONE;
	return MAX(clone, MAX(instance, template));
}

char *function_name(const struct elf_symbol *symbol)
{
	AUTO(free) char *name = demangle_short(symbol->name);
	char *versioned;

	if (!name || !symbol->is_old_version)
		return take(name);
	return asprintf(&versioned, "%s@%s", name, symbol->version) < 0 ? NULL : versioned;
}

void matches_free(struct matches *matches)
{
	array_each (match, matches)
		free(match->name);
	array_free(matches);
}

static bool is_callable(struct elf_file *file, const struct elf_symbol *symbol)
{
	return symbol->kind != ELF_SYMBOL_DATA && !is_cold_part(symbol->name) &&
	       elf_file_is_code(file, symbol->address);
}

static bool add_match(struct matches *matches, const struct elf_symbol *symbol)
{
	if (matches->count && matches->items[matches->count - 1].symbol->address == symbol->address)
		return true;
	struct match *match = array_push(matches);

	if (match)
		*match = (struct match){symbol, function_name(symbol)};
	return match && match->name;
}

static const char *last_part(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon ? colon + 1 : name;
}

static int suggest_functions(struct elf_file *file, const char *pattern, struct error *err)
{
	struct elf_symbols symbols = elf_file_symbols(file);
	struct suggest suggest = {.wanted = pattern};

	for (size_t i = 0; i < symbols.count; i++) {
		const struct elf_symbol *symbol = &symbols.items[i];
		AUTO(free) char *name = is_callable(file, symbol) ? function_name(symbol) : NULL;

		if (name)
			suggest_offer_as(&suggest, strchr(pattern, ':') ? name : last_part(name),
					 name);
	}
	return suggest_hint(&suggest, err);
}

static int explain_no_match(struct elf_file *file, const char *pattern, struct error *err)
{
	CLEANUP(strings_free) struct strings imports = {0};
	CLEANUP(usdt_notes_free) struct usdt_notes notes = {0};
	const char *path = elf_file_path(file);

	if (usdt_find(file, pattern, &notes) && notes.count)
		return fail(err, "%s in %s is no function, but a USDT probe\nWrite BINARY:%%%s.",
			    pattern, path, pattern);
	if (has_inlined_function(file, last_part(pattern)) || has_inlined_function(file, pattern))
		return fail(
			err,
			"%s was inlined everywhere in %s, so there is no call to probe\n"
			"Probe one of its lines, as in BINARY:FILE.c:LINE, or mark it noinline.",
			pattern, path);
	if (imports_list(file, &imports) && strings_contain(&imports, pattern))
		return fail(err,
			    "%s only calls %s, which is in a library\n"
			    "Probe it there, as in libc:%s; 'ldd' lists the libraries.",
			    path, pattern, pattern);
	(void)fail(err, "no function in %s matches %s", path, pattern);
	suggest_functions(file, pattern, err);
	if (!elf_find_section(elf_file_elf(file), ".symtab") && !elf_file_debug_elf(file))
		error_hint(err,
			   "It is stripped, so only what it exports has a name. Install its debug "
			   "package for the rest.");
	return error_hint(err, "'ktr list BINARY' shows what can be probed.");
}

int match_functions(struct elf_file *file, const char *pattern, struct matches *matches,
		    struct error *err)
{
	struct elf_symbols symbols = elf_file_symbols(file);
	const char *at = strchrnul(pattern, '@');
	AUTO(free) char *name = strndup(pattern, at - pattern);
	struct pattern wanted = {name, *at ? at + strspn(at, "@") : NULL};
	enum closeness best = MATCH_LAST_PART;

	if (!name)
		return fail_memory(err);
	for (size_t i = 0; i < symbols.count; i++) {
		const struct elf_symbol *symbol = &symbols.items[i];
		enum closeness closeness =
			is_callable(file, symbol) ? compare_symbol(&wanted, symbol) : MATCH_NONE;

		if (closeness > best) {
			matches_free(matches);
			best = closeness;
		}
		if (closeness == best && !add_match(matches, symbol))
			return fail_memory(err);
	}
	matches->by_glob = best != MATCH_WHOLE && is_glob(name);
	return matches->count ? 0 : explain_no_match(file, pattern, err);
}
