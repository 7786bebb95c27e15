/* libtraceevent's plugins, in the places where it looks for them. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct plugin_file {
	char *path;
	bool is_own; /* it is the user's, and not from the system's folder */
	bool is_left_out;
};

struct plugin_files {
	struct plugin_file *items; /* in the order of loading: a later one overrides */
	size_t count;
	size_t capacity;
	bool has_own;
};

/* Nothing is loaded. */
void plugin_files_find(struct plugin_files *files);
/* For root, leaves out those that another user could have changed. Returns how many are left. */
size_t plugin_files_vet(struct plugin_files *files, const struct warnings *warnings);
void plugin_files_free(struct plugin_files *files);
