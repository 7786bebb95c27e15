/* The analyses that can be run: those built in, and those loaded from shared objects. */
#pragma once

#include <ktr/plugin.h>

#include "base/array.h"
#include "base/error.h"

struct registered {
	const struct ktr_plugin *plugin;
	char *path; /* NULL if it is built in */
	void *library;
	bool is_named; /* by registry_fill_with() */
};

/* A zeroed one is empty. */
struct registry {
	ARRAY(struct registered) entries;
	ARRAY(struct registered)
	replaced; /* by a later one of the name, and perhaps still in use */
};

/* Unless that is done, adds those built in and in the plugin folder; a bad one is a warning. */
int registry_fill(struct registry *registry, const struct warnings *warnings, struct error *err);
/* The same, and then those in these files. */
int registry_fill_with(struct registry *registry, const struct strings *paths,
		       const struct warnings *warnings, struct error *err);
const struct ktr_plugin *registry_load(struct registry *registry, const char *path,
				       struct error *err);
const struct ktr_plugin *registry_find(const struct registry *registry, const char *name,
				       struct error *err);
/* The plugin that makes this SPAN, or NULL. `registry` may be NULL, here and below. */
const struct ktr_plugin *registry_producer_of(const struct registry *registry, const char *span);
/* Fails with a usage error unless it is a SPAN, of ktr's or of a plugin's. */
int registry_check_span(const struct registry *registry, const char *span, struct error *err);
void registry_free(struct registry *registry);

/* Each kind of span that a plugin makes. The name is NULL past the last. */
struct ktr_span_kind plugin_span_kind(const struct ktr_plugin *plugin, size_t index);

/* The built-in ones alone, in a fixed order; NULL past the last. */
const struct ktr_plugin *built_in_plugin(size_t index);
const struct ktr_plugin *built_in_plugin_named(const char *name);
