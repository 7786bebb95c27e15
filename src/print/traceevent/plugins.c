#include "print/traceevent/plugins.h"

#include <event-parse.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/trust.h"

static void add_file(struct tep_handle *tep, const char *folder, const char *name, void *context)
{
	struct plugin_files *files = context;
	char *path;

	if (asprintf(&path, "%s/%s", folder, name) >= 0 &&
	    !array_add(files, (struct plugin_file){path}))
		free(path);
}

static void list_files(struct plugin_files *files, bool own_only)
{
	struct tep_handle *tep = tep_alloc();

	if (!tep)
		return;
	if (own_only)
		tep_set_flag(tep, TEP_DISABLE_SYS_PLUGINS);
	tep_load_plugins_hook(tep, ".so", add_file, files);
	tep_free(tep);
}

/* The system's come first. */
void plugin_files_find(struct plugin_files *files)
{
	CLEANUP(plugin_files_free) struct plugin_files own = {0};

	list_files(&own, true);
	list_files(files, false);
	for (size_t i = files->count - MIN(own.count, files->count); i < files->count; i++)
		files->has_own = files->items[i].is_own = true;
}

static int check_file(const char *path, struct error *err)
{
	if (!getauxval(AT_BASE))
		return fail(err, "cannot load the plugin %s: this ktr is linked statically", path);
	return check_trusted_code(path, TEXT("cannot load the plugin %s", path), err);
}

size_t plugin_files_vet(struct plugin_files *files, const struct warnings *warnings)
{
	size_t usable = 0;
	struct error err;

	array_each (file, files) {
		file->is_left_out = check_file(file->path, &err);
		usable += !file->is_left_out;
		if (file->is_left_out && file->is_own)
			warn(warnings, "%s", err.message);
	}
	return usable;
}

void plugin_files_free(struct plugin_files *files)
{
	array_each (file, files)
		free(file->path);
	array_free(files);
}
