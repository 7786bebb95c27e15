/* Disassembly, by the objdump that $OBJDUMP names or else the one on the PATH. */
#pragma once

#include "base/buffer.h"

/* Appends what objdump says of that range of the open file. */
int objdump_run(int fd, uint64_t start, uint64_t end, struct buffer *listing, struct error *err);
/* Takes lines off a listing up to the next instruction. False when none is left. */
bool objdump_next(struct bytes *listing, uint64_t *address, struct bytes *text);
