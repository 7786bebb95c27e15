/* The probes that <sys/sdt.h> leaves in a program, each as a no-op and a note that describes it. */
#pragma once

#include "base/array.h"
#include "symbols/user/elf_file.h"

/* One place in the code. A probe has several if it is written more than once, or inlined. */
struct usdt_note {
	const char *provider, *name; /* these last as long as the file */
	const char *operands;        /* in assembly: "-4@%edi 8@16(%rsp)" */
	uint64_t address;
	uint64_t semaphore; /* a counter by which the program knows that it is traced; or 0 */
};

struct usdt_notes {
	struct usdt_note *items;
	size_t count;
	size_t capacity;
};

/*
 * Those that match "PROVIDER:NAME" or "NAME", in which globs may stand, in order of provider, name
 * and address. False when out of memory.
 */
bool usdt_find(struct elf_file *file, const char *pattern, struct usdt_notes *found);
bool usdt_is_same_probe(const struct usdt_note *a, const struct usdt_note *b);
void usdt_notes_free(struct usdt_notes *notes);
