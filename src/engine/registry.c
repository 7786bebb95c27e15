#include "engine/registry.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/trust.h"
#include "config.h"
#include "model/pair_spec.h"
#include "model/spans.h"

/* The linker's bounds of the section that KTR_PLUGIN adds to. */
extern const struct ktr_plugin *const first_built_in[] __asm__("__start_ktr_plugins");
extern const struct ktr_plugin *const end_of_built_ins[] __asm__("__stop_ktr_plugins");

const struct ktr_plugin *built_in_plugin(size_t index)
{
	size_t bytes = (uintptr_t)end_of_built_ins - (uintptr_t)first_built_in;

	return index < bytes / sizeof(*first_built_in) ? first_built_in[index] : NULL;
}

const struct ktr_plugin *built_in_plugin_named(const char *name)
{
	const struct ktr_plugin *plugin;

	for (size_t i = 0; (plugin = built_in_plugin(i)) && strcmp(plugin->name, name) != 0; i++)
		;
	return plugin;
}

const struct ktr_plugin *registry_find(const struct registry *registry, const char *name,
				       struct error *err)
{
	struct suggest suggest = {.wanted = name};

	array_each (entry, &registry->entries) {
		if (!strcmp(entry->plugin->name, name))
			return entry->plugin;
		suggest_offer(&suggest, entry->plugin->name);
	}
	fail_usage(err, "there is no analysis '%s'", name);
	suggest_hint(&suggest, err);
	error_hint(err, "'ktr list plugins' lists them, and --plugin FILE.so loads one.");
	return NULL;
}

struct ktr_span_kind plugin_span_kind(const struct ktr_plugin *plugin, size_t index)
{
	return plugin->spans ? plugin->spans[index]
			     : (struct ktr_span_kind){index ? NULL : plugin->span};
}

const struct ktr_plugin *registry_producer_of(const struct registry *registry, const char *span)
{
	struct bytes kind = {span, strcspn(span, ":")};
	const char *name;

	if (!registry || is_pair_spec(span))
		return NULL;
	array_each (entry, &registry->entries)
		for (size_t i = 0; (name = plugin_span_kind(entry->plugin, i).name); i++)
			if (bytes_equal(kind, name))
				return entry->plugin;
	return NULL;
}

static void hint_at_spans(const struct registry *registry, struct error *err)
{
	CLEANUP(buffer_free) struct buffer built_in = {0};
	const char *name;

	array_each (entry, &registry->entries) {
		for (size_t i = 0; (name = plugin_span_kind(entry->plugin, i).name); i++) {
			if (entry->path)
				error_hint(err, "The plugin %s adds %s[:NAME].",
					   entry->plugin->name, name);
			else
				buffer_printf(&built_in, "%s%s", built_in.size ? ", " : "", name);
		}
	}
	if (built_in.size)
		error_hint(err, "These take a [:NAME] too: %s.", buffer_text(&built_in));
}

int registry_check_span(const struct registry *registry, const char *span, struct error *err)
{
	if (registry_producer_of(registry, span) || !spans_check(span, err))
		return 0;
	if (registry)
		hint_at_spans(registry, err);
	return -1;
}

static int check_own_span(const struct registry *registry, const struct ktr_plugin *plugin,
			  const char *span, const char *path, struct error *err)
{
	const struct ktr_plugin *other = registry_producer_of(registry, span);
	struct error ignored;

	if (!plugin->produce || !*span || strpbrk(span, ":.@> "))
		return fail(err, "the plugin in %s needs `produce`, and a plain word, for its span",
			    path);
	if (!spans_check(span, &ignored) || !strcmp(span, "pair") || !strcmp(span, "thread") ||
	    (other && strcmp(other->name, plugin->name) != 0))
		return fail(err, "the plugin in %s calls its span '%s', which is taken", path,
			    span);
	return 0;
}

static int check_plugin(const struct ktr_plugin *plugin, const char *path, struct error *err)
{
	if (!plugin)
		return fail(err, "%s is not a ktr plugin: it has no KTR_PLUGIN", path);
	if (plugin->abi != KTR_ABI)
		return fail(err,
			    "%s was built for plugin ABI %u, and this ktr has ABI %u\n"
			    "Rebuild it against this ktr's <ktr/plugin.h>.",
			    path, plugin->abi, KTR_ABI);
	if (plugin->size < offsetof(struct ktr_plugin, finish) + sizeof(plugin->finish) ||
	    !plugin->name || !plugin->summary || !plugin->start || !plugin->finish)
		return fail(err, "the plugin in %s lacks a name, a summary, a start or a finish",
			    path);
	if (built_in_plugin_named(plugin->name))
		return fail(err, "the plugin in %s has the name of the built-in '%s'", path,
			    plugin->name);
	return 0;
}

/* One given by name replaces an installed one. */
static bool enter(struct registry *registry, struct registered added)
{
	array_each (entry, &registry->entries) {
		if (strcmp(entry->plugin->name, added.plugin->name) != 0)
			continue;
		if (!array_add(&registry->replaced, *entry))
			return false;
		*entry = added;
		return true;
	}
	return array_add(&registry->entries, added);
}

/* Its struct may be of an earlier release and shorter, so ktr reads a copy of the full size. */
static const struct ktr_plugin *add(struct registry *registry, const struct ktr_plugin *found,
				    const char *path, void *library, struct error *err)
{
	AUTO(free) struct ktr_plugin *plugin = calloc(1, sizeof(*plugin));
	AUTO(free) char *kept_path = strdup(path);

	if (plugin)
		memcpy(plugin, found, MIN(found->size, sizeof(*plugin)));
	for (size_t i = 0; plugin && plugin_span_kind(plugin, i).name; i++)
		if (check_own_span(registry, plugin, plugin_span_kind(plugin, i).name, path, err))
			return NULL;
	if (!plugin || !kept_path ||
	    !enter(registry, (struct registered){plugin, kept_path, library})) {
		fail_memory(err);
		return NULL;
	}
	kept_path = NULL;
	return take(plugin);
}

const struct ktr_plugin *registry_load(struct registry *registry, const char *path,
				       struct error *err)
{
	/* Root runs only what root alone could have put there. */
	if (check_trusted_code(path, TEXT("cannot load the plugin %s", path), err))
		return NULL;
	/* Without a slash, dlopen would search where the environment says. */
	AUTO(free) char *full = realpath(path, NULL);

	if (!full) {
		fail_errno(err, "cannot load the plugin %s", path);
		return NULL;
	}
	if (!getauxval(AT_BASE)) {
		fail(err,
		     "cannot load the plugin %s: this ktr is linked statically\n"
		     "Read the trace with one that is not, on any machine.",
		     path);
		return NULL;
	}
	/* Lazily, so that one for another ABI is told so, and not that it lacks a symbol. */
	void *library = dlopen(full, RTLD_LAZY | RTLD_LOCAL);
	const struct ktr_plugin *plugin = library ? dlsym(library, "ktr_plugin") : NULL;
	bool is_sound = library && !check_plugin(plugin, path, err);

	if (is_sound) {
		dlclose(library);
		library = dlopen(full, RTLD_NOW | RTLD_LOCAL);
		plugin = library ? dlsym(library, "ktr_plugin") : NULL;
	}
	if (!library)
		fail(err, "cannot load the plugin %s: %s", path, dlerror());
	else if (is_sound && plugin && (plugin = add(registry, plugin, full, library, err)))
		return plugin;
	if (library)
		dlclose(library);
	return NULL;
}

static void load_installed(struct registry *registry, const struct warnings *warnings)
{
	struct error err;
	glob_t found;

	if (glob(KTR_PLUGIN_DIR "/*.so", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!registry_load(registry, found.gl_pathv[i], &err))
			warn(warnings, "%s", err.message);
	globfree(&found);
}

int registry_fill(struct registry *registry, const struct warnings *warnings, struct error *err)
{
	if (registry->entries.count)
		return 0;
	for (size_t i = 0; built_in_plugin(i); i++)
		if (!array_add(&registry->entries, (struct registered){built_in_plugin(i)}))
			return fail_memory(err);
	load_installed(registry, warnings);
	return 0;
}

int registry_fill_with(struct registry *registry, const struct strings *paths,
		       const struct warnings *warnings, struct error *err)
{
	if (registry_fill(registry, warnings, err))
		return -1;
	array_each (path, paths) {
		const struct ktr_plugin *plugin = registry_load(registry, *path, err);

		if (!plugin)
			return -1;
		array_each (entry, &registry->entries)
			entry->is_named |= entry->plugin == plugin;
	}
	return 0;
}

static void unload(struct registered *entry)
{
	if (!entry->library)
		return;
	free(entry->path);
	free((void *)entry->plugin);
	dlclose(entry->library);
}

void registry_free(struct registry *registry)
{
	array_each (entry, &registry->entries)
		unload(entry);
	array_each (entry, &registry->replaced)
		unload(entry);
	array_free(&registry->entries);
	array_free(&registry->replaced);
}
