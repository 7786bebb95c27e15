/* Candidates for BINARY:FUNC. */
#include <glob.h>
#include <sys/stat.h>

#include "base/programs.h"
#include "capture/probes/probes.h"
#include "cli/complete/complete.h"

/* The shell has not expanded the word yet. */
static const char *expand_home(struct buffer *path, const char *text, size_t length)
{
	const char *home = getenv("HOME");
	bool is_home = home && starts_with(text, "~/");

	buffer_printf(path, "%s%.*s", is_home ? home : "", (int)length - is_home, text + is_home);
	return buffer_text(path);
}

/* Offers folders, programs and libraries, with what must follow each. */
static void offer_paths(struct completion *completion, const char *folder)
{
	CLEANUP(buffer_free) struct buffer stem = {0}, pattern = {0};
	const char *part = completion->part;
	glob_t found;

	buffer_add_text(&stem, folder);
	for (const char *at = expand_home(&stem, part, strlen(part)); *at; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_add_char(&pattern, '*');
	if (glob(buffer_text(&pattern), GLOB_NOSORT, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		CLEANUP(buffer_free) struct buffer candidate = {0};
		const char *path = found.gl_pathv[i];
		struct stat status;

		if (stat(path, &status) || strlen(path) < stem.size ||
		    !(status.st_mode & S_IXUSR || strstr(path, ".so")))
			continue;
		buffer_printf(&candidate, "%s%s%c", part, path + stem.size,
			      S_ISDIR(status.st_mode) ? '/' : ':');
		offer(completion, buffer_text(&candidate), NULL);
	}
	globfree(&found);
}

static void offer_binaries(struct completion *completion)
{
	CLEANUP(strings_free) struct strings folders = {0};

	offer_paths(completion, "");
	if (strchr(completion->part, '/'))
		return;
	offer(completion, "libc:", NULL);
	if (*completion->part)
		path_folders(&folders);
	array_each (folder, &folders) {
		CLEANUP(buffer_free) struct buffer with_slash = {0};

		buffer_printf(&with_slash, "%s/", *folder);
		offer_paths(completion, buffer_text(&with_slash));
	}
}

static void offer_functions_of(struct completion *completion, const char *binary)
{
	CLEANUP(strings_free) struct strings names = {0};
	struct error ignored;

	list_user_names(binary, &names, &ignored);
	array_each (name, &names)
		offer(completion, *name, NULL);
}

void offer_user_probes(struct completion *completion)
{
	CLEANUP(buffer_free) struct buffer binary = {0};
	const char *colon = strchr(completion->part, ':');

	if (!colon) {
		offer_binaries(completion);
		return;
	}
	expand_home(&binary, completion->part, colon - completion->part);
	completion->part = colon + 1;
	offer_functions_of(completion, buffer_text(&binary));
}
