/* A program or library that a report opens by its name. */
#pragma once

#include "symbols/parser/parser.h"

/* A zeroed one is closed. */
struct binary_file {
	struct parser *parser;
	struct parsed_file file;
	struct image_layout layout;
	char *real_path;
};

/* Sets up a zeroed parser for such files. It may read split DWARF, and ask debuginfod. */
void parser_prepare_for_reports(struct parser *parser);

/* `root` is NULL, or the folder that `path` and debug files are under. It is borrowed. */
int binary_file_open(struct binary_file *binary, struct parser *parser, const char *root,
		     const char *path, struct error *err);
/* The same with an open file, which it takes over. */
int binary_file_adopt(struct binary_file *binary, struct parser *parser, int fd, const char *root,
		      const char *path, struct error *err);
void binary_file_close(struct binary_file *binary);

/* The function that starts at the address. `*size` is 0 if none does. It may have no name. */
int binary_file_function(const struct binary_file *binary, uint64_t address, struct buffer *name,
			 uint64_t *size, struct error *err);
