/*
 * The programs and libraries that a perf.data names. One is sought when a stack first passes
 * through it, and is used only if it is the build that was recorded.
 */
#pragma once

#include "file/perf/header.h"
#include "symbols/addresses.h"
#include "symbols/parser/binary_file.h"

enum binary_state {
	BINARY_UNSOUGHT,
	BINARY_FOUND,
	BINARY_ABSENT,
	BINARY_OTHER_BUILD,
	BINARY_UNPROVEN, /* the recording has no build id, and the file may have changed */
	BINARY_UNREADABLE,
};

struct perf_binary {
	uint32_t id;
	uint32_t jit_of; /* the process, for code that comes from no file */
	const char *path;
	struct build_id build_id;
	uint64_t inode, generation;
	enum binary_state state;
	struct binary_file copy; /* may be closed again, and then is sought anew */
	struct image_layout layout;
	struct map places;     /* an offset in it to struct place */
	struct addresses seen; /* of those places */
	struct mappings ruled; /* ranges of addresses, whose `object` is an index into `rules` */
	ARRAY(const struct rule *) rules;
	bool defeats_parser;
	uint64_t hits;
};

/* Start one with `header`. When memory runs out, `failed` is set and stays set. */
struct perf_binaries {
	const struct perf_header *header;
	const struct machine *machine; /* NULL if no rules are wanted */
	struct map inodes; /* a path in `strings` to its one inode, or 0 if it has had several */
	ARRAY(struct perf_binary *) all; /* by id, from 1 */
	struct map by_identity;
	struct intern strings, rule_pool;
	struct parser parser;
	size_t open_count;
	bool has_started, failed;
};

/* Takes every mapping before any is added. */
void perf_binaries_survey(struct perf_binaries *binaries, const struct mapped_file *file);
/* False when out of memory. */
bool perf_binaries_map(struct perf_binaries *binaries, const struct mapped_file *file,
		       struct mapping *mapping);
/* NULL if nothing is mapped at the address. */
const struct place *perf_binaries_locate(struct perf_binaries *binaries,
					 const struct mappings *mappings, uint64_t address);
/* Adds them to the metadata, with the names of the places that were located, and tells of gaps. */
bool perf_binaries_describe(struct perf_binaries *binaries, bool wants_variables);
void perf_binaries_free(struct perf_binaries *binaries);

/* copies.c: where the recorded code is now. */

/* Opens `copy`, if the state that it returns is BINARY_FOUND. */
enum binary_state perf_find_copy(struct perf_binaries *binaries, struct perf_binary *binary);
/* By its name and release. */
bool is_this_machine(const struct meta *meta);
