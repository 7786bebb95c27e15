/*
 * Asks about ELF files, which only a confined process reads: see base/sandbox.h. Each answer is
 * checked. If a file makes that process die or hang, the call fails, and the next has a new one.
 */
#pragma once

#include "base/sandbox.h"
#include "symbols/inlines.h"
#include "symbols/parser/layout.h"
#include "symbols/symtab.h"
#include "symbols/unwind/rule.h"

/* A zeroed one is ready, and its job may be adjusted first. It is for one thread at a time. */
struct parser {
	struct sandbox sandbox;
	struct buffer reply;
	uint64_t last_id;
	struct served_files *served; /* only in the child */
};

struct parsed_file {
	uint64_t id; /* that no other file of this parser's has */
	int fd;      /* borrowed */
	/* Debug files are sought near these. `root` may be NULL, as for elf_file_open(). */
	const char *root, *path;
};

/* Where names go. Whatever `known` holds is left out, and the rest is noted there. */
struct name_sink {
	struct symtab *symbols;
	struct symtab *nameless; /* functions that only the unwind table knows */
	struct inlines *inlines;
	struct map *known; /* or NULL */
};

enum symbol_choice {
	ALL_SYMBOLS,
	SYMBOLS_WITH_SOURCE, /* all, and where each is defined, unless they are very many */
	ONLY_VARIABLES,      /* that are writable, and large enough for a lock */
};

/* Its texts last until the parser's next call. */
struct source_place {
	const char *file;
	uint32_t line;
	const char *inlined; /* the inlined function that it is in, or NULL */
};

struct elf_file;

/* Runs in the child. A NUL follows the question. */
typedef int elf_query(struct elf_file *file, struct bytes question, struct buffer *answer,
		      struct error *err);

/* Calls start the process too, but a fork costs least while ktr is small and has one thread. */
int parser_start(struct parser *parser, struct error *err);
void parser_close(struct parser *parser);

/* These fail with the code ENOEXEC for what is no ELF file, and ETIMEDOUT after a hang. */

int parser_layout(struct parser *parser, const struct parsed_file *file,
		  struct image_layout *layout, struct error *err);
/* The rule, which may be NULL, holds from `address` to `*end`. It lasts as long as `pool`. */
int parser_rule(struct parser *parser, const struct parsed_file *file,
		const struct machine *machine, uint64_t address, struct intern *pool,
		const struct rule **rule, uint64_t *end, struct error *err);
/* The functions that hold the addresses. DWARF adds their sources, and what was inlined there. */
int parser_names(struct parser *parser, const struct parsed_file *file, const uint64_t *addresses,
		 size_t count, bool with_dwarf, const struct name_sink *sink, struct error *err);
int parser_symbols(struct parser *parser, const struct parsed_file *file, enum symbol_choice choice,
		   const struct name_sink *sink, struct error *err);
/* The address's line, then each line where that was inlined. Returns how many. */
int parser_places(struct parser *parser, const struct parsed_file *file, uint64_t address,
		  struct source_place places[MOST_INLINED + 1], struct error *err);
/* Replaces `answer` with the query's. That, and the text of an error, are for the caller to check.
 */
int parser_query(struct parser *parser, const struct parsed_file *file, elf_query *query,
		 struct bytes question, struct buffer *answer, struct error *err);
/* Frees what the process holds for it. */
void parser_forget(struct parser *parser, uint64_t id);
