/*
 * What parser.c and its child say to each other. Numbers are varints, and strings end in NUL.
 * A request is a question, the file's id, root and path, and the question's own numbers. A reply
 * is a status, and then the answer.
 */
#pragma once

#include "base/cursor.h"
#include "base/sandbox.h"

#define LONGEST_NAME 65535
#define MOST_CODE_SEGMENTS 1024

enum question {
	ASK_LAYOUT,  /* the build id, a range for .rodata, and the ranges of code */
	ASK_RULE,    /* of ELF's machine and an address: the rule's end, and perhaps a rule */
	ASK_NAMES,   /* of whether to read DWARF, and addresses: findings */
	ASK_SYMBOLS, /* of an enum symbol_choice: findings */
	ASK_PLACES,  /* of an address: for each place its file, line and inlined function */
	/* Of an elf_query's address, which a fork keeps, and its question: an outcome, and the
	 * rest. */
	ASK_QUERY,
	ASK_FORGET,
};

enum status {
	STATUS_ANSWERED,
	STATUS_NEEDS_FILE, /* the request is to come again, with the descriptor */
	STATUS_NOT_ELF,
};

enum outcome {
	QUERY_ANSWERED,
	QUERY_FAILED, /* the rest is a message */
	QUERY_MISUSED,
};

enum finding {
	FOUND_SYMBOL,   /* start, size, 1 for code, name, file and line */
	FOUND_NAMELESS, /* start and size */
	FOUND_INLINED,  /* an address's index, a count, and for each its name, file and line */
};

struct elf_file;

/* The child's side, which only exists with HAVE_ELF. `context` is the struct parser. */
void serve_question(void *context, const struct sandbox_request *request, struct buffer *reply);

void answer_layout(struct elf_file *file, struct buffer *reply);
void answer_names(struct elf_file *file, struct cursor *question, struct buffer *reply);
void answer_symbols(struct elf_file *file, struct cursor *question, struct buffer *reply);
void answer_places(struct elf_file *file, struct cursor *question, struct buffer *reply);
