/* The unwind rules of an ELF file. Only with HAVE_ELF, and for the parser's process. */
#pragma once

#include "symbols/unwind/rule.h"
#include "symbols/user/elf_file.h"

struct image;

/* Borrows `file`. NULL unless that is for `machine`. */
struct image *image_new(struct elf_file *file, const struct machine *machine);
void image_free(struct image *image);

/* For one of the file's own addresses; NULL if there is none. The answer holds up to `*end`. */
const struct rule *image_rule(struct image *image, uint64_t address, uint64_t *end);
