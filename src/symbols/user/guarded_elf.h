/* An ELF file that someone else may have made, held open, with a parser of its own. */
#pragma once

#include "symbols/parser/parser.h"
#include "symbols/user/elf_file.h"

struct guarded_elf {
	int fd;
	char *root; /* as for elf_file_open(); "" for none */
	char *path;
	unsigned machine; /* ELF's EM_ number */
	struct parser parser;
};

struct guarded_elf *guarded_elf_open(const char *root, const char *path, struct error *err);
/* Reads `fd`, which it then owns, in place of the file at `path`: for one that was deleted. */
struct guarded_elf *guarded_elf_adopt(int fd, const char *root, const char *path,
				      struct error *err);
/* As parser_query(). */
int guarded_elf_ask(struct guarded_elf *elf, elf_query *query, struct bytes question,
		    struct buffer *answer, struct error *err);
/* Ends the parser's process, which otherwise keeps what it has read for the next query. */
void guarded_elf_rest(struct guarded_elf *elf);
bool guarded_elf_is_same(const struct guarded_elf *a, const struct guarded_elf *b);
void guarded_elf_close(struct guarded_elf *elf);
DEFINE_AUTO(struct guarded_elf *, guarded_elf_close)
