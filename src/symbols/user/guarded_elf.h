/* An ELF file that someone else may have made. This process holds it open, and a sandbox parses it.
 */
#pragma once

#include "base/sandbox.h"
#include "symbols/user/elf_file.h"

struct guarded_elf {
	int fd;
	char *root; /* as for elf_file_open(); "" for none */
	char *path;
	unsigned machine; /* ELF's EM_ number */
	struct sandbox sandbox;
	struct elf_file *parsed; /* in the sandbox alone */
};

/* Runs in the sandbox. A NUL follows the question. */
typedef int elf_query(struct elf_file *file, struct bytes question, struct buffer *answer,
		      struct error *err);

struct guarded_elf *guarded_elf_open(const char *root, const char *path, struct error *err);
/* Reads `fd`, which it then owns, in place of the file at `path`: for one that was deleted. */
struct guarded_elf *guarded_elf_adopt(int fd, const char *root, const char *path,
				      struct error *err);
/* Replaces `answer` with the query's. That, and the text of an error, are untrusted. */
int guarded_elf_ask(struct guarded_elf *elf, elf_query *query, struct bytes question,
		    struct buffer *answer, struct error *err);
/* Ends the sandbox, which otherwise keeps what it has read for the next query. */
void guarded_elf_rest(struct guarded_elf *elf);
bool guarded_elf_is_same(const struct guarded_elf *a, const struct guarded_elf *b);
void guarded_elf_close(struct guarded_elf *elf);
DEFINE_AUTO(struct guarded_elf *, guarded_elf_close)
