/* The binaries that the traced programs run, as far as that can be told before they do. */
#pragma once

#include "symbols/user/find_binary.h"

/*
 * Those that `processes` have mapped, and the programs that `command` names, each with its
 * libraries. `command` may be NULL. With neither, or `wants_libc`, the C library. False when out of
 * memory.
 */
bool list_program_files(char *const *command, const struct ids *processes, bool wants_libc,
			struct elf_files *files);
