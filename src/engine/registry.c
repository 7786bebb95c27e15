#include "engine/registry.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/trust.h"
#include "config.h"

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
static int add(struct registry *registry, struct registered added, struct error *err)
{
	if (!added.path || !array_add(&registry->entries, added)) {
		free(added.path);
		return fail_memory(err);
	}
	array_each (entry, &registry->entries)
		if (!strcmp(entry->plugin->name, added.plugin->name))
			entry->plugin = added.plugin;
	return 0;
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
	else if (is_sound && plugin &&
		 !add(registry, (struct registered){plugin, take(full), library}, err))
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
	for (size_t i = 0; built_in_plugin(i); i++)
		if (!array_add(&registry->entries, (struct registered){built_in_plugin(i)}))
			return fail_memory(err);
	load_installed(registry, warnings);
	return 0;
}

void registry_free(struct registry *registry)
{
	array_each (entry, &registry->entries) {
		free(entry->path);
		if (entry->library)
			dlclose(entry->library);
	}
	array_free(&registry->entries);
}
