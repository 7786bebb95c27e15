/*
 * Frees a name for a new file, by moving the existing one aside. A file that is being written is
 * never moved, and only one that ktr wrote is ever deleted.
 */
#pragma once

#include "base/buffer.h"

enum backup_style {
	BACKUP_SUFFIXED, /* NAME.old, NAME.old.1, ... */
	BACKUP_PREFIXED, /* old.NAME, old.1.NAME, ...: KCachegrind adds up all that begin with NAME
			  */
};

enum rotation {
	ROTATION_FAILED = -1, /* with errno */
	ROTATION_DONE,
	ROTATION_BUSY,
};

void add_backup_name(struct buffer *to, const char *name, enum backup_style style, unsigned number);
/* `number` is that of the backup, 0 unless the usual one had to stay. */
enum rotation rotate(int folder, const char *name, enum backup_style style, unsigned *number);
/* Whether ktr wrote it, and nobody is writing it. */
bool is_own_file(int folder, const char *name);
/* As renameat(), but fails with EEXIST in place of replacing a file. */
int rename_to_free_name(int folder, const char *from, const char *to);

/* For the files that ktr writes: the first while it does, and the second when one is whole. */
void mark_as_being_written(int fd, bool is_written);
void mark_as_written_by_ktr(int fd);
