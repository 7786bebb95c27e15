/* What each process has mapped, replayed from ktr:mmap, ktr:fork and ktr:comm. */
#pragma once

#include "file/meta.h"
#include "symbols/unwind/mappings.h"

/* A zeroed one is empty. */
struct spaces {
	struct map by_tgid; /* to struct mappings */
	struct map tgids;   /* a thread to its process, held in the pointer */
};

bool spaces_wants(const struct format *format);
/* These are false when out of memory. */
bool spaces_note(struct spaces *spaces, const struct format *format, const struct record *record);
bool spaces_set_tgid(struct spaces *spaces, int32_t pid, int32_t tgid);
/* The mappings of a thread's process, or NULL. */
const struct mappings *spaces_find(const struct spaces *spaces, const struct meta *meta,
				   int32_t pid);
void spaces_free(struct spaces *spaces);
