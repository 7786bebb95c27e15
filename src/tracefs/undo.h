/* The entries of a journal file, one a line, with tabs between their parts. For journal.c. */
#pragma once

#include "tracefs/tracedir.h"

#define UNDO_INSTANCE "instance" /* NAME */
#define UNDO_EVENT "event"       /* FILE, GROUP/NAME */
#define UNDO_WRITE "write"       /* FILE, TEXT */
#define UNDO_ONLY_IF "only-if"   /* FILE, TEXT: skip the entry above unless FILE still holds TEXT */
#define UNDO_APPEND "append"     /* FILE, TEXT */
#define UNDO_OFF "off"           /* FILE: write 0, unless someone now uses the top level */

/*
 * Carries out the entries, and leaves in the file only those that failed. True if none did.
 * `is_top_borrowed` is by another ktr, which the kernel need not show.
 */
bool undo_entries(const struct tracedir *top, int journal_fd, bool is_top_borrowed,
		  const struct warnings *warnings);
