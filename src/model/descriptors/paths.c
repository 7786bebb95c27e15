#include "model/descriptors/paths.h"

/* Twice the kernel's limit for one name. */
#define LONGEST_PATH 8192

struct walk {
	char text[LONGEST_PATH];
	size_t length, doubtful;
};

static bool append(struct walk *walk, struct bytes part)
{
	if (part.size > sizeof(walk->text) - walk->length)
		return false;
	memcpy(walk->text + walk->length, part.data, part.size);
	walk->length += part.size;
	return true;
}

static bool step(struct walk *walk, struct bytes part, bool may_be_link)
{
	bool is_up = bytes_equal(part, "..");

	if (!part.size || bytes_equal(part, ".") || (is_up && !walk->length))
		return true;
	const char *slash = memrchr(walk->text, '/', walk->length);

	if (is_up && slash && walk->length > walk->doubtful) {
		walk->length = slash - walk->text;
		return true;
	}
	if (!append(walk, bytes_of("/")) || !append(walk, part))
		return false;
	if (is_up || may_be_link)
		walk->doubtful = walk->length;
	return true;
}

struct path path_join(struct arena *arena, struct path base, const char *name, bool has_links)
{
	struct walk walk;
	bool fits = true;

	walk.length = walk.doubtful = 0;
	if (*name != '/' && strcmp(base.text, "/") != 0) {
		fits = append(&walk, bytes_of(base.text));
		walk.doubtful = base.doubtful;
	}
	for (const char *at = name; fits && *at; at += *at == '/') {
		struct bytes part = {at, strcspn(at, "/")};

		fits = step(&walk, part, has_links);
		at += part.size;
	}
	if (!fits)
		return (struct path){arena_intern(arena, bytes_of(UNKNOWN_FILE))};
	return (struct path){arena_intern(arena, walk.length
							 ? (struct bytes){walk.text, walk.length}
							 : bytes_of("/")),
			     walk.doubtful};
}
