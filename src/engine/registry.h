/* The analyses that can be run: those built in, and those loaded from shared objects. */
#pragma once

#include <ktr/plugin.h>

#include "base/array.h"
#include "base/error.h"

struct registered {
	const struct ktr_plugin *plugin;
	char *path; /* NULL if it is built in */
	void *library;
};

/* A zeroed one is empty. */
struct registry {
	ARRAY(struct registered) entries;
};

/* Adds the built-in ones, and those in the plugin folder; a bad one there is a warning. */
int registry_fill(struct registry *registry, const struct warnings *warnings, struct error *err);
const struct ktr_plugin *registry_load(struct registry *registry, const char *path,
				       struct error *err);
const struct ktr_plugin *registry_find(const struct registry *registry, const char *name,
				       struct error *err);
void registry_free(struct registry *registry);

/* The built-in ones alone, in a fixed order; NULL past the last. */
const struct ktr_plugin *built_in_plugin(size_t index);
const struct ktr_plugin *built_in_plugin_named(const char *name);
