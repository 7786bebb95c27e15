/* An ELF file's call frame information, turned into rules. Only with HAVE_ELF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/intern.h"
#include "symbols/unwind/rule.h"

/* NULL if `cfi` has no usable rule for the address. It holds up to `*end`, and lies in `rules`. */
const struct rule *cfi_rule(Dwarf_CFI *cfi, const struct machine *machine, uint64_t address,
			    uint64_t *end, struct intern *rules);
